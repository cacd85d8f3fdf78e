"""Starting `claude -p` for one run."""

import functools
import glob
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.bench.agents import runtime_arm
from ctxstats.bench.agents.arm_files import read_plugin, read_servers
from ctxstats.bench.agents.claude_login import (
    in_own_folder,
    login_settings,
    login_status,
    login_survives_a_move,
)
from ctxstats.bench.agents.client import Launch, about
from ctxstats.bench.agents.job import Job
from ctxstats.bench.agents.progress import Progress
from ctxstats.bench.agents.streams import see_claude
from ctxstats.bench.agents.surroundings import filled_in, own_variables, users_environment
from ctxstats.bench.client_settings import check_hooks, merged, read_json
from ctxstats.bench.suite import Arm
from ctxstats.clients.claude import hook_support
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.paths import claude_config_dirs
from ctxstats.hooks.install import hook_entries, script_files
from ctxstats.runtime.parts import SERVER

# Not --strict-mcp-config: it would also drop the servers of the arm's plugin, without a word.
_OPTIONS = (
    *("--print", "--output-format", "stream-json", "--verbose", "--include-hook-events"),
    *("--setting-sources", "project", "--permission-mode", "dontAsk"),
)
_ONLY_ANSWERING = (
    "--tools=",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "DISABLE_AUTOUPDATER": "1",
}
_MEMORY_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
_TALLY = "hooks-of-the-recorder"

see = see_claude


def version() -> str:
    return ".".join(map(str, _version_of(_program())))


def check(arm: Arm) -> None:
    with about("plugin_dir"):
        if arm.plugin_dir:
            read_plugin(Path(arm.plugin_dir))
    with about("mcp_config"):
        if SERVER in read_servers(arm.mcp_config) and arm.runtime:
            raise UserError(f'The runtime\'s own server is called "{SERVER}". Rename this one.')
    with about("settings"):
        if arm.settings:
            _check_settings(Path(arm.settings))


def prepare(job: Job) -> Launch:
    program, arm = _program(), job.arm
    # No daemon starts: the spool is taken once the run is over.
    script_files.install_recorder(job.paths, launch=["true"])
    command = [program, *_OPTIONS, f"--model={job.model}"]
    command.append(f"--settings={_written(job, 'settings.json', _settings(job))}")
    if tools := [*job.allowed_tools, *_servers(arm), *runtime_arm.allowed_tools(job)]:
        command += ["--allowedTools", *tools]
    if job.system_prompt:
        write_private(job.scratch / "system.md", job.system_prompt.encode())
        command += [*_ONLY_ANSWERING, f"--system-prompt-file={job.scratch / 'system.md'}"]
    if arm.guidance:
        write_private(job.scratch / "guidance.md", arm.guidance.encode())
        command.append(f"--append-system-prompt-file={job.scratch / 'guidance.md'}")
    if arm.plugin_dir:
        command.append(f"--plugin-dir={arm.plugin_dir}")
    if servers := filled_in(read_servers(arm.mcp_config), job) | runtime_arm.servers(job):
        command.append(f"--mcp-config={_written(job, 'mcp.json', {'mcpServers': servers})}")
    if job.max_cost is not None:
        command.append(f"--max-budget-usd={max(job.max_cost, 1e-6):.6f}")
    if job.resume:
        command.append(f"--resume={job.resume}")
    return Launch(command, _environment(job, program))


def logs(job: Job, sessions: list[str]) -> list[Path]:
    if (own := job.scratch / "claude/projects").is_dir():
        return [own]
    theirs = claude_config_dirs()[0] / "projects"
    found = (log for each in sessions for log in theirs.glob(f"*/{glob.escape(each)}.jsonl"))
    return list({log.parent for log in found})


def plugin_ran(job: Job, attempts: list[Progress]) -> bool | None:
    """Whether one of the arm's hooks ran, or one of its tools, skills or agents was called."""
    events = [*runtime_arm.hook_events(job), *_arms_settings(job).get("hooks", ())]
    prefixes = [f"{server}__" for server in _servers(job.arm)]
    if job.arm.plugin_dir:
        plugin = read_plugin(Path(job.arm.plugin_dir))
        events += plugin.hook_events
        prefixes += [f"{plugin.name}:"] if plugin.has_skills else []
    # The client has stopped printing by the time of SessionEnd.
    if not (events := [event for event in events if event != "SessionEnd"]) and not prefixes:
        return None
    tally = job.scratch / _TALLY
    ours = Counter(tally.read_text().split() if tally.exists() else ())
    theirs = sum((each.hook_runs for each in attempts), Counter[str]()) - ours
    called = (name for each in attempts for name in each.called)
    return any(map(theirs.get, events)) or any(n.startswith(tuple(prefixes)) for n in called)


def _program() -> str:
    if program := hook_support.find_program():
        return program
    raise UserError("Claude Code is not installed, or `claude` is not on the PATH.")


@functools.cache
def _version_of(program: str) -> hook_support.Version:
    if found := hook_support.installed_version():
        return found
    raise UserError(f"`{program} --version` gave no version. Install Claude Code again.")


def _check_settings(file: Path) -> None:
    """One bad value voids the whole file. The client shows that it took it by our marker."""
    settings = read_json(file)
    check_hooks(settings, str(file))
    marked = msgspec.json.encode(settings | {"apiKeyHelper": "true"})
    env = {name: value for name, value in users_environment().items() if name in ("PATH", "HOME")}
    if '"loggedIn": false' in login_status(_program(), marked, env).output:
        raise UserError(
            f"Claude Code would ignore all of {file}, because a value in it is not valid. "
            f"`claude --settings {shlex.quote(str(file))}` names it."
        )


def _settings(job: Job) -> dict[str, Any]:
    command, tally = script_files.hook_command(job.paths), shlex.quote(str(job.scratch / _TALLY))
    # The client reports every hook's run but not whose it was, so ours count themselves.
    hooks = {
        event: [{"hooks": [handler | {"command": f"echo {event} >>{tally}; {command}"}]}]
        for event, handler in hook_entries.handlers(command, _version_of(_program())).items()
    }
    above = {*job.folder.parents, *job.folder.resolve().parents}
    excluded = sorted(
        f"{glob.escape(str(f).rstrip('/'))}/{n}" for f in above for n in _MEMORY_FILES
    )
    ours = login_settings() | {"hooks": hooks, "claudeMdExcludes": excluded}
    if job.system_prompt:
        ours |= {"hooks": {}, "disableAllHooks": True}
    ours = merged(ours, runtime_arm.settings(job, _version_of(_program())))
    # Settings win over the environment, and the arm's variables must win over both.
    return merged(merged(ours, _arms_settings(job)), {"env": filled_in(job.arm.env, job)})


def _arms_settings(job: Job) -> dict[str, Any]:
    return filled_in(read_json(Path(job.arm.settings)), job) if job.arm.settings else {}


def _servers(arm: Arm) -> list[str]:
    """The arm's MCP servers, as their tools' names begin."""
    names = list(read_servers(arm.mcp_config))
    if arm.plugin_dir:
        plugin = read_plugin(Path(arm.plugin_dir))
        names += [f"plugin_{plugin.name}_{server}" for server in plugin.servers]
    return [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}" for name in names]


def _environment(job: Job, program: str) -> dict[str, str]:
    env = users_environment()
    if login_survives_a_move(program, env):
        env |= in_own_folder(job.scratch / "claude")
    else:
        env["CLAUDE_CODE_PLUGIN_CACHE_DIR"] = str(job.scratch / "plugins")
    return env | _VARIABLES | own_variables(job)


def _written(job: Job, name: str, content: dict[str, Any]) -> Path:
    write_private(job.scratch / name, msgspec.json.encode(content))
    return job.scratch / name

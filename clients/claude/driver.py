"""Running `claude -p` for a benchmark, and reading what it prints."""

import functools
import glob
import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...core.errors import UserError
from ...core.files import write_private
from ...core.server_names import spelled_in_tools
from ...core.userfiles import deep_merge
from ...events.jsonl import as_object
from ..driver_interface import (
    Additions,
    ClientJob,
    ExternalFailure,
    Launch,
    RunProgress,
    classify_failure,
    decode_output,
    fill_in,
)
from . import hook_support, login, managed_settings
from .config_files import check_hooks, read_strict_json
from .inventory import plugin_at
from .locations import claude_config_dirs

SESSION_VARIABLES = (
    r"CLAUDECODE|AI_AGENT|CLAUDE_(PID|PROJECT_DIR|ENV_FILE|EFFORT|SESSION_ID|PLUGIN_\w+)"
    r"|CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|TASK_LIST_ID|SIMPLE|SAFE_MODE|TMPDIR"
    r"|SESSION_(ID|ATTENDED)|(CHILD|MESSAGING|STARTER|PERSONS|PLUGIN)_\w+)"
)

# Not --strict-mcp-config: it would also drop the servers of the arm's plugin, without a word.
_OPTIONS = (
    *("--print", "--output-format", "stream-json", "--verbose", "--include-hook-events"),
    *("--setting-sources", "project", "--permission-mode", "dontAsk"),
)
_NO_TOOLS = "--tools= --strict-mcp-config --disable-slash-commands --no-session-persistence"
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "DISABLE_AUTOUPDATER": "1",
}
_MEMORY_FILES = ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
_RECORDER_RUNS = "hooks-of-the-recorder"
"""The file in which our own hooks note each of their runs."""

_HOOK_REFUSED = 2


def version() -> str:
    return _version_of(hook_support.required_program())


def check_plugin(folder: Path) -> None:
    if problem := plugin_at(folder).extension.problem:
        raise UserError(f"The plugin in {folder} is broken: {problem}.")


def check_settings(file: Path) -> None:
    """Refuse a file that the client would ignore: one bad value voids all of it."""
    settings = read_strict_json(file)
    check_hooks(settings, str(file))
    # The client counts as logged in by this key only if it accepted the file.
    marked = msgspec.json.encode(settings | {"apiKeyHelper": "true"})
    env = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME")}
    if (
        '"loggedIn": false'
        in login.auth_status(hook_support.required_program(), marked, env).output
    ):
        raise UserError(
            f"Claude Code would ignore all of {file}, because a value in it is not valid. "
            f"`claude --settings {shlex.quote(str(file))}` names it."
        )


def prepare(job: ClientJob, additions: Additions) -> Launch:
    program = hook_support.required_program()
    command = [program, *_OPTIONS, f"--model={job.model}"]
    command.append(f"--settings={_write(job, 'settings.json', _settings(job, additions))}")
    if tools := [*job.allowed_tools, *_server_prefixes(job), *additions.allowed_tools]:
        command += ["--allowedTools", *tools]
    if job.system_prompt:
        file = _write(job, "system.md", job.system_prompt)
        command += [*_NO_TOOLS.split(), f"--system-prompt-file={file}"]
    if job.guidance:
        command.append(f"--append-system-prompt-file={_write(job, 'guidance.md', job.guidance)}")
    if job.plugin_dir:
        command.append(f"--plugin-dir={job.plugin_dir}")
    if servers := job.servers | additions.servers:
        command.append(f"--mcp-config={_write(job, 'mcp.json', {'mcpServers': servers})}")
    if job.max_cost is not None:
        command.append(f"--max-budget-usd={max(job.max_cost, 1e-6):.6f}")
    if job.resume:
        command.append(f"--resume={job.resume}")
    return Launch(command, _environment(job, program))


def logs(job: ClientJob, sessions: list[str]) -> list[Path]:
    if (own := job.scratch / "claude/projects").is_dir():
        return [own]
    theirs = claude_config_dirs()[0] / "projects"
    found = (log for each in sessions for log in theirs.glob(f"*/{glob.escape(each)}.jsonl"))
    return list({log.parent for log in found})


def plugin_ran(
    job: ClientJob, attempts: list[RunProgress], runtime_events: list[str]
) -> bool | None:
    """Return whether one of the arm's hooks ran, or its tools, skills or agents were called."""
    events = [*runtime_events, *_arm_settings(job).get("hooks", ())]
    prefixes = [f"{server}__" for server in _server_prefixes(job)]
    if job.plugin_dir:
        plugin = plugin_at(Path(job.plugin_dir)).extension
        events += [hook.event for hook in plugin.hooks]
        prefixes += [f"{plugin.name}:"] if plugin.skills or plugin.agents else []
    # The client has stopped printing by the time of SessionEnd.
    if not (events := [event for event in events if event != "SessionEnd"]) and not prefixes:
        return None
    runs = job.scratch / _RECORDER_RUNS
    ours = Counter(runs.read_text().split() if runs.exists() else ())
    theirs = sum((each.hook_runs for each in attempts), Counter[str]()) - ours
    called = (name for each in attempts for name in each.called)
    return any(map(theirs.get, events)) or any(n.startswith(tuple(prefixes)) for n in called)


@functools.cache
def _version_of(program: str) -> str:
    if found := hook_support.installed_version():
        return ".".join(map(str, found))
    raise UserError(f"`{program} --version` gave no version. Install Claude Code again.")


def _project_servers(folder: Path) -> set[str]:
    return set(as_object(managed_settings.read_values(folder / ".mcp.json").get("mcpServers")))


def _settings(job: ClientJob, additions: Additions) -> dict[str, Any]:
    runs = shlex.quote(str(job.scratch / _RECORDER_RUNS))
    # The client reports every hook's run but not whose it was, so ours count themselves.
    hooks = {
        event: [{"hooks": [{**hook, "command": f"echo {event} >>{runs}; {hook['command']}"}]}]
        for event, hook in additions.recorder_hooks.items()
    }
    above = {*job.folder.parents, *job.folder.resolve().parents}
    folders = [glob.escape(str(folder).rstrip("/")) for folder in above]
    excluded = sorted(f"{folder}/{name}" for folder in folders for name in _MEMORY_FILES)
    ours = login.login_settings() | {"hooks": hooks, "claudeMdExcludes": excluded}
    # The commit's own server hides one of its name further up.
    if servers := set().union(*map(_project_servers, above)) - _project_servers(job.folder):
        ours["disabledMcpjsonServers"] = sorted(servers)
    if job.system_prompt:
        ours |= {"hooks": {}, "disableAllHooks": True}
    # Settings win over the environment, and the arm's variables must win over both.
    for layer in (additions.settings, _arm_settings(job), {"env": job.arm_env}):
        ours = deep_merge(ours, layer, join_lists=True)
    return ours


def _arm_settings(job: ClientJob) -> dict[str, Any]:
    settings = read_strict_json(Path(job.settings_file)) if job.settings_file else {}
    return fill_in(settings, job.placeholders)


def _server_prefixes(job: ClientJob) -> list[str]:
    """Return how the names of the tools of each of the arm's MCP servers begin."""
    names = list(job.servers)
    if job.plugin_dir:
        names += plugin_at(Path(job.plugin_dir)).extension.servers
    return [f"mcp__{spelled_in_tools(name)}" for name in names]


def _write(job: ClientJob, name: str, content: str | dict[str, Any]) -> Path:
    data = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
    write_private(job.scratch / name, data)
    return job.scratch / name


def _environment(job: ClientJob, program: str) -> dict[str, str]:
    if login.works_in_own_folder(program, job.user_env):
        moved = login.own_folder_variables(job.scratch / "claude")
    else:
        moved = {"CLAUDE_CODE_PLUGIN_CACHE_DIR": str(job.scratch / "plugins")}
    return job.user_env | moved | _VARIABLES | job.run_env | job.arm_env


class _Block(Struct):
    type: str = ""
    name: str = ""
    input: dict[str, Any] = {}


class _Message(Struct):
    model: str = ""
    content: list[_Block] | str = ""


class _OutputLine(Struct):
    type: str
    subtype: str = ""
    session_id: str | None = None
    message: _Message | str | None = None
    error: Any = None
    error_status: int | None = None
    api_error_status: int | None = None
    is_error: bool = False
    result: str | None = None
    total_cost_usd: float | None = None
    errors: list[str] = []
    hook_event: str = ""
    exit_code: int | None = None


def read_output(data: bytes, progress: RunProgress) -> None:
    if not (line := decode_output(data, _OutputLine)):
        return
    if line.type == "result":
        _read_result(line, progress)
    elif line.type == "assistant" and isinstance(line.message, _Message):
        _read_reply(line.message, progress)
    elif line.subtype == "init":
        progress.session_id = line.session_id
    elif line.subtype == "api_retry" and line.error_status:
        message = f"API error {line.error_status}: {line.error}"
        progress.retry(classify_failure(message, line.error_status), message)
    elif line.subtype == "api_retry":
        failure = classify_failure(str(line.error)) or ExternalFailure.NETWORK
        progress.retry(failure, "The API did not answer.")
    elif line.subtype == "hook_started":
        progress.hook_runs[line.hook_event] += 1
    elif line.subtype == "hook_response" and line.exit_code not in (None, 0, _HOOK_REFUSED):
        progress.hook_runs[line.hook_event] -= 1


def _read_reply(message: _Message, progress: RunProgress) -> None:
    if message.model == "<synthetic>" or isinstance(message.content, str):
        return
    progress.reply()
    progress.model = message.model
    for block in message.content:
        if block.type == "tool_use":
            named = block.input.get("skill") or block.input.get("subagent_type")
            progress.called.update([block.name, str(named or block.name)])


def _read_result(line: _OutputLine, progress: RunProgress) -> None:
    progress.finished, progress.usd = True, line.total_cost_usd
    progress.out_of_budget = line.subtype == "error_max_budget_usd"
    if line.is_error:
        message = line.result or " ".join(line.errors) or line.subtype
        failure = classify_failure(message, line.api_error_status)
        progress.fail(None if progress.out_of_budget else failure, message)
    else:
        progress.answer = line.result or ""
        progress.fail(None, "")

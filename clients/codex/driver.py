"""Running `codex exec --json` for a benchmark, in a home of its own that shares only the login."""

import functools
import os
import re
from pathlib import Path
from typing import Any

import tomli_w
from msgspec import Struct

from ...core.errors import UserError
from ...core.files import write_private
from ...core.paths import make_private_folder
from ...core.processes import run_in_group
from ...core.userfiles import deep_merge, read_toml
from ...events.plain_text import word_set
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
from .app_server import find_program
from .locations import codex_home

SESSION_VARIABLES = r"CODEX_(THREAD_ID|SESSION_ID|TOOL_CALL_ID|SQLITE_HOME|CI|SANDBOX\w*)"

_LOGIN_KEYS = word_set(
    "model_provider model_providers openai_base_url chatgpt_base_url forced_login_method"
    " forced_chatgpt_workspace_id analytics"
)
# Linked, not copied: Codex renews its token in place, and the old one then stops working.
_LOGIN_FILES = ("auth.json", ".env")
_FIXED = {
    "approval_policy": "never",
    "check_for_update_on_startup": False,
    # These two come with the account, not from its folder.
    "features": {"plugins": False, "apps": False},
}
_SERVER_KEYS = {key: key for key in ("command", "args", "cwd", "url")} | {"headers": "http_headers"}
_SANDBOX_ERRORS = ("bwrap: ", "sandbox-exec: ")
_NO_SANDBOX = (
    "Codex's sandbox can't start here ({}). In a container, set "
    '`sandbox_mode = "danger-full-access"` in your config.toml for Codex.'
)


def version() -> str:
    return _version_of(_program())


def check_plugin(folder: Path) -> None:
    raise UserError(
        "Codex can't load a Claude Code plugin. Give its MCP server and its guidance instead."
    )


def check_settings(file: Path) -> None:
    _table(file)


def prepare(job: ClientJob, additions: Additions) -> Launch:
    home = job.scratch / "codex"
    make_private_folder(home)
    for name in _LOGIN_FILES:
        if (codex_home() / name).exists() and not os.path.lexists(home / name):
            (home / name).symlink_to(codex_home() / name)
    write_private(home / "config.toml", tomli_w.dumps(_config(job)).encode())
    resume = ["resume", job.resume] if job.resume else []
    command = [_program(), "exec", "--json", "--skip-git-repo-check", *resume, "-"]
    return Launch(command, job.user_env | {"CODEX_HOME": str(home)} | job.run_env | job.arm_env)


def logs(job: ClientJob, sessions: list[str]) -> list[Path]:
    return [job.scratch / "codex/sessions"] if sessions else []


def plugin_ran(
    job: ClientJob, attempts: list[RunProgress], runtime_events: list[str]
) -> bool | None:
    """Return whether a tool of one of the arm's servers was called."""
    servers = {*job.servers, *_table(job.settings_file).get("mcp_servers", ())}
    return any(each.called & servers for each in attempts) if servers else None


def _program() -> str:
    if program := find_program():
        return program
    raise UserError("Codex is not installed, or `codex` is not on the PATH.")


@functools.cache
def _version_of(program: str) -> str:
    output = run_in_group([program, "--version"], Path("/"), None, timeout=30).output
    if found := re.search(r"codex\S{0,40} (\d\S+)", output):
        return found[1]
    raise UserError(f"`{program} --version` gave no version. Install Codex again.")


def _table(file: str | Path | None) -> dict[str, Any]:
    return read_toml(Path(file), dict[str, Any]) if file else {}


def _config(job: ClientJob) -> dict[str, Any]:
    file = codex_home() / "config.toml"
    theirs = _table(file if file.exists() else None)
    config = {key: theirs[key] for key in theirs if key in _LOGIN_KEYS} | _FIXED
    # Its own default is read-only. Whoever turned the sandbox off may be where none can start.
    unconfined = theirs.get("sandbox_mode") == "danger-full-access"
    config["sandbox_mode"] = "danger-full-access" if unconfined else "workspace-write"
    config["sandbox_workspace_write"] = {"writable_roots": [str(job.plugin_data)]}
    skills = sorted((Path.home() / ".agents/skills").glob("*/**/SKILL.md"))
    config["skills"] = {"config": [{"path": str(skill), "enabled": False} for skill in skills]}
    config["mcp_servers"] = {name: _server(server, job) for name, server in job.servers.items()}
    arm_settings = fill_in(_table(job.settings_file), job.placeholders)
    config = deep_merge(config, arm_settings, join_lists=True)
    if job.guidance:
        before = config.get("developer_instructions", "")
        config["developer_instructions"] = f"{before}\n\n{job.guidance}".lstrip()
    return config | {"model": job.model}


def _server(server: dict[str, Any], job: ClientJob) -> dict[str, Any]:
    table = {ours: server[key] for key, ours in _SERVER_KEYS.items() if server.get(key)}
    if "command" in table:
        # Codex hands a server hardly any of its own environment.
        own = {name: str(value) for name, value in server.get("env", {}).items()}
        table["env"] = job.run_env | job.arm_env | own
    return table | {"default_tools_approval_mode": "approve", "required": True}


class _Item(Struct):
    type: str = ""
    text: str = ""
    server: str = ""
    aggregated_output: str = ""
    exit_code: int | None = None


class _Error(Struct):
    message: str = ""


class _OutputLine(Struct):
    type: str
    thread_id: str | None = None
    message: str = ""
    error: _Error | None = None
    item: _Item | None = None


def read_output(data: bytes, progress: RunProgress) -> None:
    if progress.must_stop or not (line := decode_output(data, _OutputLine)):
        return
    if line.type == "thread.started":
        progress.session_id = line.thread_id
    elif line.type == "error":
        progress.retry(classify_failure(line.message), line.message)
    elif line.type == "turn.failed" and line.error:
        progress.finished = True
        progress.fail(classify_failure(line.error.message), line.error.message)
    elif line.type == "turn.completed":
        progress.finished = True
        progress.reply()
    # An item of type `error` is a warning.
    elif line.item and line.item.type != "error":
        _read_item(line.item, progress)


def _read_item(item: _Item, progress: RunProgress) -> None:
    progress.reply()
    if item.type == "agent_message":
        progress.answer = item.text
    elif item.type == "mcp_tool_call":
        progress.called.add(item.server)
    elif item.exit_code and item.aggregated_output.startswith(_SANDBOX_ERRORS):
        # Codex would go on, at full price, with every command and edit failing.
        progress.must_stop = True
        message = _NO_SANDBOX.format(item.aggregated_output.splitlines()[0])
        progress.fail(ExternalFailure.CLIENT, message)

"""Starting `codex exec --json` for one run, in a home of its own that shares only the login."""

import functools
import os
import re
import shutil
from pathlib import Path
from typing import Any

import tomli_w
from ctxstats.bench.agents.arm_files import read_servers
from ctxstats.bench.agents.client import ArmError, Launch, about
from ctxstats.bench.agents.job import Job
from ctxstats.bench.agents.progress import Progress
from ctxstats.bench.agents.streams import see_codex
from ctxstats.bench.agents.surroundings import filled_in, own_variables, users_environment
from ctxstats.bench.client_settings import merged
from ctxstats.bench.suite import Arm
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.paths import make_private_folder
from ctxstats.core.processes import run_in_group
from ctxstats.core.userfiles import read_toml

_LOGIN_KEYS = (
    "model_provider",
    "model_providers",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "analytics",
)
# Linked, not copied: Codex renews its token in place, and the old one then stops working.
_LOGIN_FILES = ("auth.json", ".env")
_FIXED = {
    "approval_policy": "never",
    "check_for_update_on_startup": False,
    # These two come with the account, not from its folder.
    "features": {"plugins": False, "apps": False},
}
_SERVER_KEYS = {
    "command": "command",
    "args": "args",
    "cwd": "cwd",
    "url": "url",
    "headers": "http_headers",
}

see = see_codex


def version() -> str:
    return _version_of(_program())


def check(arm: Arm) -> None:
    if arm.plugin_dir:
        raise ArmError(
            "plugin_dir",
            "Codex can't load a Claude Code plugin. Give its MCP server and its guidance instead.",
        )
    if arm.runtime:
        raise ArmError("runtime", "The runtime works only in Claude Code.")
    with about("mcp_config"):
        read_servers(arm.mcp_config)
    with about("settings"):
        _table(arm.settings)


def prepare(job: Job) -> Launch:
    home = job.scratch / "codex"
    make_private_folder(home)
    for name in _LOGIN_FILES:
        if (_users_home() / name).exists() and not os.path.lexists(home / name):
            (home / name).symlink_to(_users_home() / name)
    write_private(home / "config.toml", tomli_w.dumps(_config(job)).encode())
    resume = ["resume", job.resume] if job.resume else []
    command = [_program(), "exec", "--json", "--skip-git-repo-check", *resume, "-"]
    return Launch(command, users_environment() | {"CODEX_HOME": str(home)} | own_variables(job))


def logs(job: Job, sessions: list[str]) -> list[Path]:
    return [job.scratch / "codex/sessions"] if sessions else []


def plugin_ran(job: Job, attempts: list[Progress]) -> bool | None:
    """Whether a tool of one of the arm's servers was called."""
    servers = {*read_servers(job.arm.mcp_config), *_table(job.arm.settings).get("mcp_servers", ())}
    return any(each.called & servers for each in attempts) if servers else None


def _program() -> str:
    if program := shutil.which("codex"):
        return program
    raise UserError("Codex is not installed, or `codex` is not on the PATH.")


@functools.cache
def _version_of(program: str) -> str:
    output = run_in_group([program, "--version"], Path("/"), None, timeout=30).output
    if found := re.search(r"codex\S{0,40} (\d\S+)", output):
        return found[1]
    raise UserError(f"`{program} --version` gave no version. Install Codex again.")


def _users_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute()


def _table(file: str | Path | None) -> dict[str, Any]:
    return read_toml(Path(file), dict[str, Any]) if file else {}


def _config(job: Job) -> dict[str, Any]:
    file = _users_home() / "config.toml"
    theirs = _table(file if file.exists() else None)
    config = {key: theirs[key] for key in _LOGIN_KEYS if key in theirs} | _FIXED
    # Its own default is read-only. Whoever turned the sandbox off may be where none can start.
    unconfined = theirs.get("sandbox_mode") == "danger-full-access"
    config["sandbox_mode"] = "danger-full-access" if unconfined else "workspace-write"
    config["sandbox_workspace_write"] = {"writable_roots": [str(job.plugin_data)]}
    skills = sorted((Path.home() / ".agents/skills").glob("*/**/SKILL.md"))
    config["skills"] = {"config": [{"path": str(skill), "enabled": False} for skill in skills]}
    servers = filled_in(read_servers(job.arm.mcp_config), job)
    config["mcp_servers"] = {name: _server(server, job) for name, server in servers.items()}
    config = merged(config, filled_in(_table(job.arm.settings), job))
    if job.arm.guidance:
        before = config.get("developer_instructions", "")
        config["developer_instructions"] = f"{before}\n\n{job.arm.guidance}".lstrip()
    return config | {"model": job.model}


def _server(server: dict[str, Any], job: Job) -> dict[str, Any]:
    table = {ours: server[key] for key, ours in _SERVER_KEYS.items() if server.get(key)}
    if "command" in table:
        # Codex hands a server hardly any of its own environment.
        table["env"] = own_variables(job) | {k: str(v) for k, v in server.get("env", {}).items()}
    return table | {"default_tools_approval_mode": "approve", "required": True}

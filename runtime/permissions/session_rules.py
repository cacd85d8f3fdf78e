"""A session's permissions, for the hook server and for `runtime status`.

The long-running server sees neither the client's command line nor its environment. The process that
answers a session's start does, and records them in the database.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ...clients.claude import settings
from ...clients.claude.command_line import is_json
from ...hooks.install import health
from ..hook_context import HookContext
from ..storage.database import DATABASE_ERRORS
from ..workspace import Workspace
from . import known
from .callers import Caller
from .checker import Permissions
from .launch import Launch, find_client
from .other_hooks import blocking_hooks

_STORED_KEYS = (known.READ_SETTINGS | known.READ_DEFINITION_KEYS) - {"env", "hooks"}


def record_launch(hook: HookContext, folder: Path) -> None:
    """Store how the client was started. Call it only from a process that the client started.

    The record holds no prompt, environment variable or hook command.
    """
    _, launch = find_client(Path(os.path.realpath(folder)))
    launch = replace(
        launch,
        config_folder=str(settings.user_settings().parent),
        settings=tuple(_storable(given) for given in launch.settings),
        agents=tuple(_storable(given, is_agents=True) for given in launch.agents),
    )
    # Encode with json, since a folder's name need not be valid Unicode.
    text = json.dumps(msgspec.structs.asdict(launch), default=str)
    row = (hook.request.session, hook.now, text)
    with hook.workspace.db() as db:
        db.execute("INSERT OR REPLACE INTO launches VALUES (?, ?, ?)", row)


def session_permissions(hook: HookContext) -> Permissions | None:
    """Return the session's permissions, or None if its start, and so its flags, were missed."""
    launch = _load_launch(hook.workspace, "WHERE session = ?", hook.request.session)
    # Settings files are read afresh, so a new rule applies at once.
    return Permissions.load(hook.workspace, launch, _caller(hook)) if launch else None


def best_known_permissions(hook: HookContext) -> Permissions:
    """Return the session's permissions, or else those of its files, which will do for advice."""
    return session_permissions(hook) or Permissions.load(hook.workspace, caller=_caller(hook))


def _latest_launch(workspace: Workspace) -> Launch | None:
    with suppress(*DATABASE_ERRORS):
        if workspace.database.exists():
            return _load_launch(workspace, "ORDER BY at DESC LIMIT 1")
    return None


def _caller(hook: HookContext) -> Caller:
    request = hook.request
    return Caller(request.session, request.agent_type, request.mode, request.cwd)


def _load_launch(workspace: Workspace, clause: str, *values: str) -> Launch | None:
    with workspace.db() as db:
        row = db.execute(f"SELECT launch FROM launches {clause}", values).fetchone()
    stored = json.loads(row[0]) if row else {}
    # A record with other fields is another release's, and may lack a restriction.
    if stored.keys() != set(Launch.__struct_fields__):
        return None
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return Launch(Path(fields.pop("folder")), **fields)


def _storable(given: str, is_agents: bool = False) -> str:
    """Return a flag's value without what we must not keep: JSON can hold keys and prompts."""
    if not is_json(given):
        return given
    try:
        values = settings.parse(given)
        if is_agents:
            return json.dumps({name: _restrictions(each) for name, each in values.items()})
        return json.dumps(_restrictions(values))
    except ValueError:
        return "{"  # As unreadable as they were.


def _restrictions(given: object) -> dict[str, object]:
    values = msgspec.convert(given, dict[str, object])
    blocking = blocking_hooks(values.get("hooks"))
    groups = [{"matcher": each.matcher, "hooks": [{"if": each.condition}]} for each in blocking]
    kept = {key: value if key in _STORED_KEYS else None for key, value in values.items()}
    return kept | {"hooks": {"PreToolUse": groups}}


def explain_blocked_tools(workspace: Workspace) -> list[str]:
    """Return a sentence for each reason that blocks tools, now or in the latest session."""
    here = _tools_by_reason(Permissions.load(workspace))
    lines = [f"{_subject(tools)} blocked: {reason}." for reason, tools in here.items()]
    if health.obstacles(workspace.project):
        lines.append("While hooks are off, all the tools are blocked: they can't tell who calls.")
    if launch := _latest_launch(workspace):
        for reason, tools in _tools_by_reason(Permissions.load(workspace, launch)).items():
            if reason not in here:
                lines.append(f"{_subject(tools)} blocked in the latest session: {reason}.")
    return lines


def _tools_by_reason(permissions: Permissions) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for tool in known.COUNTERPARTS:
        for reason in permissions.reasons_blocking(tool):
            found.setdefault(reason, []).append(tool)
    return found


def _subject(tools: list[str]) -> str:
    if len(tools) == len(known.COUNTERPARTS):
        return "All the tools are"
    return " and ".join(tools) + (" is" if len(tools) == 1 else " are")

"""The names of Claude Desktop's files, and which of its folders can hold logs."""

import re

from ctxstats.core.paths import DESKTOP_FOLDERS

_AUDIT_LOG = "audit.jsonl"
_DEEPEST_SESSION = 4
"""As in `<account>/<organisation>/agent/local_<id>`."""

_NO_SESSIONS = {"outputs", "uploads", "skills-plugin", "cowork_plugins", "rpm", "spaces", "debug"}
_INSIDE = re.compile(f"/(?:{'|'.join(DESKTOP_FOLDERS)})(?:/|$)")


def is_session_record(name: str) -> bool:
    """Return whether a file of this name is the app's record of a session."""
    return name.startswith("local_") and name.endswith(".json")


def parts_inside(path: str) -> list[str] | None:
    """Return the path's parts below one of the `DESKTOP_FOLDERS`, or None if it is in neither."""
    found = _INSIDE.search(path)
    return found and list(filter(None, path[found.end() :].split("/")))


def can_hold_logs(parts: list[str]) -> bool:
    """Return whether to enter this folder. The others hold the user's files, and plugins."""
    if ".claude" in parts:
        return parts[parts.index(".claude") + 1 :][:1] in ([], ["projects"])
    is_in_a_session = any(part.startswith("local_") for part in parts[:-1])
    return len(parts) <= _DEEPEST_SESSION and not is_in_a_session and _NO_SESSIONS.isdisjoint(parts)


def is_app_log(name: str) -> bool:
    """Return whether to read this file, which is outside a session's `.claude`."""
    return name == _AUDIT_LOG or is_session_record(name)

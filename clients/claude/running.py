"""Reads what a running Claude Code shows of itself: its own status, and the commands it starts."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from ...events.types import ClientStatus
from .command_line import claude_arguments
from .locations import config_folder_of, process_file

if TYPE_CHECKING:
    from psutil import Process

_MAX_BYTES = 100_000
_STATUSES = {
    "busy": ClientStatus.BUSY,
    "idle": ClientStatus.IDLE,
    "shell": ClientStatus.BACKGROUND,
    "waiting": ClientStatus.ASKS_PERMISSION,
}
_WAITS = {"input needed": ClientStatus.ASKS_QUESTION, "dialog open": ClientStatus.DIALOG}


class _Entry(msgspec.Struct, rename="camel"):
    """The file in which a running client describes itself. It deletes that as it exits."""

    session_id: str
    pid_domain: str = ""
    status: Any = None
    waiting_for: str | None = None
    status_updated_at: float | None = None


def is_client(pid: int, arguments: list[str], session: str, log: str) -> bool:
    """Return whether this process runs the session, or did until it was killed."""
    # A killed client leaves its file behind, and its number may go to another program.
    if arguments and "claude" not in " ".join(arguments[:3]).lower():
        return False
    with suppress(OSError, ValueError):
        entry = _read_entry(pid, log)
        # In a container, the same number is another process.
        is_here = ":pid:[" not in entry.pid_domain or entry.pid_domain.endswith(
            os.readlink("/proc/self/ns/pid")
        )
        return is_here and entry.session_id == session
    return bool(arguments) and claude_arguments(arguments) is not None


def own_status(pid: int, session: str, log: str) -> tuple[ClientStatus, float | None]:
    """Return what the client says it is doing, and since when, if it says that.

    Raises ValueError if the file is being written.
    """
    with suppress(OSError, msgspec.ValidationError):
        entry = _read_entry(pid, log)
        if entry.session_id == session and (status := _STATUSES.get(str(entry.status))):
            if status is ClientStatus.ASKS_PERMISSION:
                status = _WAITS.get(entry.waiting_for or "", status)
            return status, entry.status_updated_at and entry.status_updated_at / 1000
    return ClientStatus.UNTOLD, None


def is_command(child: "Process", thread: str) -> bool:
    """Return whether a child of the client runs a command for an agent, and not a hook."""
    # The client has the shell save its last folder after each command.
    return any("pwd -P >|" in word for word in child.cmdline())


def _read_entry(pid: int, log: str) -> _Entry:
    config = config_folder_of(log)
    if config is None or not (file := process_file(config, pid)).is_file():
        raise FileNotFoundError(f"no file describes process {pid}")
    with file.open("rb") as opened:
        return msgspec.json.decode(opened.read(_MAX_BYTES), type=_Entry)

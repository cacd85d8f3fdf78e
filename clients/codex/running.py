"""Recognises a running Codex, and the commands that it starts. It publishes no status."""

import os
from typing import TYPE_CHECKING

from ...events.types import ClientStatus

if TYPE_CHECKING:
    from psutil import Process


def is_client(pid: int, arguments: list[str], session: str, log: str) -> bool:
    """Return whether this is the client, or the server that runs all its sessions."""
    return bool(arguments) and os.path.basename(arguments[0]).startswith("codex")


def own_status(pid: int, session: str, log: str) -> tuple[ClientStatus, float | None]:
    return ClientStatus.UNTOLD, None


def is_command(child: "Process", thread: str) -> bool:
    """Return whether a child of the client runs a command for this thread."""
    return child.environ().get("CODEX_THREAD_ID") == thread

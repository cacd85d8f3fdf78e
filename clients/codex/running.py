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


def runs_command(child: "Process", thread: str, *, quotes_it: bool) -> bool:
    """Return whether a child of the client runs a thread's command, given if it quotes that."""
    # Once the shell has replaced itself with a program, only the thread is left to go by.
    is_another = not quotes_it and child.cmdline()[1:2] in (["-c"], ["-lc"])
    return not is_another and child.environ().get("CODEX_THREAD_ID") == thread

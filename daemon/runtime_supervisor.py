"""Keeping the runtime's hook server running while the runtime is on.

The server is a separate process, so that no import or recomputation delays a hook's answer, and so
that the daemon loads none of its code.
"""

import logging
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..core.paths import Paths
from ..runtime.server_control import server_command

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 60
_STOP_SECONDS = 2


@contextmanager
def supervise_hook_server(paths: Paths) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_restart_loop, args=(paths, stopping), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _restart_loop(paths: Paths, stopping: threading.Event) -> None:
    """Run the server again and again, backing off while it keeps failing early."""
    pause = _CHECK_SECONDS
    while not stopping.is_set():
        began = time.monotonic()
        failed = paths.runtime_script.exists() and _run_once(paths, stopping)
        failed_early = failed and time.monotonic() - began < _MAX_PAUSE_SECONDS
        pause = min(pause * 2, _MAX_PAUSE_SECONDS) if failed_early else _CHECK_SECONDS
        stopping.wait(pause)


def _run_once(paths: Paths, stopping: threading.Event) -> bool:
    """Run the server until it exits or is told to stop, and return whether it failed."""
    try:
        with open(paths.log, "ab") as log:
            command, pipe = server_command(paths, "serve"), subprocess.PIPE
            # The server exits when its input closes, so it can't outlive a killed daemon.
            child = subprocess.Popen(command, stdin=pipe, stdout=log, stderr=log, cwd="/")
    except OSError as error:
        logger.warning("The runtime could not start: %s", error)
        return True
    while child.poll() is None and not stopping.wait(_CHECK_SECONDS):
        pass
    with suppress(subprocess.TimeoutExpired):
        child.communicate(timeout=_STOP_SECONDS)
    child.kill()
    if status := child.wait():
        logger.warning("The runtime ended with status %d", status)
    return bool(status)

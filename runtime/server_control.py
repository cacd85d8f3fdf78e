"""Start and wait for the hook server. The daemon imports this, so it stays light."""

import sys
import time
from contextlib import suppress

from ..core.paths import Paths
from ..hooks.hook_socket import has_listener

_START_SECONDS = 20
_COLD_START_SECONDS = 3


def server_command(paths: Paths, mode: str) -> list[str]:
    """Return the server's command line. `mode` is `alone` (answer one payload) or `serve`."""
    folders = [str(paths.state), str(paths.config_dir)]
    return [sys.executable, "-E", "-P", "-m", f"{__package__}.hook_server", mode, *folders]


def is_listening(paths: Paths) -> bool:
    return has_listener(paths.runtime_socket)


def wait_until_listening(paths: Paths, seconds: float = _START_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not (listens := is_listening(paths)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return listens


def wait_for_cold_start(paths: Paths) -> None:
    """Wait for the server only just after a launch, or a broken one would delay every session."""
    ages = []
    # The recorder's hook writes the first. The daemon writes the second, then deletes the first.
    for file in (paths.launch_stamp, paths.lock):
        with suppress(OSError):
            ages.append(abs(time.time() - file.stat().st_mtime))
    if ages:
        wait_until_listening(paths, _COLD_START_SECONDS - min(ages))

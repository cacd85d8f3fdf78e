"""Starting, stopping and checking on the daemon, from another process."""

import math
import os
import signal
import sys
import time
from contextlib import suppress

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import Connection, Hello
from ..store.lock import is_held_by, locking_daemon

_START_SECONDS = 30
_STOP_SECONDS = 5
_QUIET_SECONDS = 10


def launch_command(paths: Paths) -> list[str]:
    """Return the command that starts a daemon in the background, and exits at once."""
    places = [str(paths.state), str(paths.config_dir)]
    # -E and -P keep out the current project's Python settings and modules.
    return [sys.executable, "-E", "-P", "-m", "ctxstats.daemon", *places]


def status(paths: Paths, timeout: float = 3.0) -> Hello | None:
    """Return the running daemon's greeting, or None if none answers in time."""
    try:
        with Connection(paths, timeout) as connection:
            return connection.hello
    except OSError:
        return None


def start(paths: Paths) -> Hello:
    """Start a daemon if needed, and wait until one answers that is no older than this program."""
    import subprocess

    from ..core.config import load_config
    from ..store.database import needs_migration

    if (hello := status(paths)) and not hello.is_older_than_us():
        return hello
    # Check here what would stop the daemon, so that the user need not look in its log.
    paths.create()
    paths.create_socket_folder()
    load_config(paths)
    needs_migration(paths.database)  # Raises if the store is damaged or too new.

    deadline = math.inf
    while time.monotonic() < deadline:
        # A command that takes the lock just after the launch may hold it until the daemon gives up.
        must_launch = deadline == math.inf or is_held_by(paths, "command")
        _wait_for_long_work(paths)
        if must_launch:
            subprocess.run(launch_command(paths), stdin=subprocess.DEVNULL, check=False)
            deadline = time.monotonic() + _START_SECONDS
        if (hello := status(paths, timeout=1)) and not hello.is_older_than_us():
            return hello
        time.sleep(0.02)
    raise UserError(
        f"The daemon did not answer within {_START_SECONDS} s. See {paths.log}, or run "
        "`ctx-stats daemon run` to watch it start."
    )


def _wait_for_long_work(paths: Paths) -> None:
    """Wait, with no time limit, for an import with no daemon or for a migration."""
    announce_at = time.monotonic() + _QUIET_SECONDS
    while is_held_by(paths, "command", "starting"):
        if time.monotonic() > announce_at:
            print("ctx-stats: waiting for an import or an upgrade of the store.", file=sys.stderr)
            announce_at = math.inf
        time.sleep(0.02)


def stop(paths: Paths, only: int | None = None) -> bool:
    """Stop or else kill the daemon, and return whether there was one. `only` names its pid."""
    pid = locking_daemon(paths)
    if pid is None or only not in (None, pid):
        return False
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(pid, request)
            # One that was suspended can't act on the request until it runs.
            os.kill(pid, signal.SIGCONT)
        deadline = time.monotonic() + _STOP_SECONDS
        while (is_running := locking_daemon(paths) == pid) and time.monotonic() <= deadline:
            time.sleep(0.01)
        if not is_running:
            return True
    raise UserError(f"The daemon (pid {pid}) does not stop, even when killed.")

"""Finishing an upgrade that replaced the code without running `install`.

The scripts in the state folder name our modules, which a new release may have moved. Until they
are rewritten the recorder's hook still spools every event, but may fail to start the daemon, and
the runtime's hook lets calls through unanswered.

Any command runs this if `scripts_are_stale`. Several may at once, since each write is atomic and
only one daemon gets the writer's lock. Another copy of ctx-stats gets here on every command, so
what only the rewriting needs is imported late.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..core.errors import UserError
from ..core.paths import Paths
from ..hooks.install import script_files

_START_SECONDS = 5


def finish_upgrade() -> None:
    """Rewrite the scripts and replace the daemon, silently. A failure never stops the command."""
    with suppress(OSError, RuntimeError, ValueError, UserError):
        if paths := _paths_if_ours(Paths.from_environment()):
            _rewrite_scripts(paths)
            _replace_daemon(paths)


def _paths_if_ours(here: Paths) -> Paths | None:
    """Return the paths that the scripts were installed with, if they run this Python environment.

    Another copy of ctx-stats, such as a developer's, must not take the hooks over.
    """
    match script_files.installed_launch_command(here):
        case [python, *_, state, config] if _environment(python) == _environment(sys.executable):
            # A copy of a state folder holds a script that names the original.
            return Paths(Path(state), Path(config)) if here.state.samefile(state) else None
    return None


def _environment(python: str) -> tuple[str, str]:
    """Identify an environment. Virtual ones share an interpreter, and the system's a folder."""
    return os.path.realpath(os.path.dirname(python)), os.path.realpath(python)


def _rewrite_scripts(paths: Paths) -> None:
    """Rewrite each script that is installed. The recorder's comes last, as it marks all as done."""
    from ..daemon.control import launch_command
    from ..guard.installation import refresh_script

    refresh_script(paths)
    if paths.status_script.exists():
        script_files.install_status_line(paths)
    is_complete = not paths.runtime_script.exists() or _rewrite_runtime_scripts(paths)
    script_files.install_recorder(paths, launch_command(paths), mark_current=is_complete)


def _rewrite_runtime_scripts(paths: Paths) -> bool:
    """Rewrite them, or return False if the user must first correct the config or the switches."""
    from ..core.config import load_config
    from ..runtime import installation, switches

    try:
        installation.install_script(switches.load(paths).anywhere, paths, load_config(paths))
    except UserError:
        return False
    return True


def _replace_daemon(paths: Paths) -> None:
    """Start a daemon in place of an older one, or of one that the hooks failed to start."""
    from ..core.config import load_config
    from ..daemon import control
    from ..store.lock import locking_daemon

    running = control.status(paths)
    if running.is_older_than_us() if running else paths.launch_stamp.exists():
        if running:
            control.stop(paths, only=running.pid)
        paths.launch_stamp.unlink(missing_ok=True)  # It would hold back the hooks for a minute.
        load_config(paths)  # No daemon starts while that is invalid.
        subprocess.run(control.launch_command(paths), input=b"", capture_output=True, check=False)
        # Wait only until it holds the lock, and so not for a migration.
        deadline = time.monotonic() + _START_SECONDS
        while locking_daemon(paths) is None and time.monotonic() < deadline:
            time.sleep(0.02)

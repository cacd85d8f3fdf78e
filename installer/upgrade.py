"""Finishing an upgrade that replaced the code without running `install`.

The scripts in the state folder name our modules, which a new release may have moved. Until they
are rewritten the recorder's hook still spools every event, but may fail to start the daemon, and
the runtime's hook lets calls through unanswered.

The recorder's script names the build that wrote it. Every command compares that with its own
build, which takes one small read, so all else is imported only when they differ.
"""

import os
import sys
import time
from contextlib import suppress

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.version import build_id

_START_SECONDS = 5


def finish_upgrade() -> None:
    """Rewrite the installed scripts and replace the daemon, if an earlier build set them up.

    It prints nothing, and a failure does not stop the command: the next one tries again.
    """
    with suppress(OSError, RuntimeError, ValueError, UserError):  # RuntimeError: no home folder.
        script = Paths.from_environment().hook_script
        text = os.fsdecode(script.read_bytes())
        # Under sudo we would write files that the user's hooks can't read.
        if f" {build_id()}\n" in text or script.stat().st_uid != os.geteuid():
            return
        if paths := _paths_if_ours(text):
            _rewrite_scripts(paths)
            _replace_daemon(paths)


def _paths_if_ours(script: str) -> Paths | None:
    """Return the paths that the script was installed with, if it runs this Python environment.

    Another copy of ctx-stats, such as a developer's, must not take the hooks over. The paths come
    from the script since this command's environment may name another config folder.
    """
    from pathlib import Path

    from ctxstats.hooks.install.script_files import launch_command_in

    match launch_command_in(script):
        case [python, *_, state, config_dir] if _folder_of(python) == _folder_of(sys.executable):
            paths = Paths(Path(state), Path(config_dir))
            # A copy of a state folder holds a script that names the original.
            return paths if paths.state.samefile(Paths.from_environment().state) else None
    return None


def _folder_of(python: str) -> str:
    """Return the interpreter's real folder. The file itself links to a Python that others share."""
    return os.path.realpath(os.path.dirname(python))


def _rewrite_scripts(paths: Paths) -> None:
    """Rewrite each script that is installed. The recorder's comes last, as it marks all as done."""
    from ctxstats.daemon.control import launch_command
    from ctxstats.hooks.install import script_files

    if paths.status_script.exists():
        script_files.install_status_line(paths)
    is_complete = not paths.runtime_script.exists() or _rewrite_runtime_scripts(paths)
    script_files.install_recorder(paths, launch_command(paths), mark_current=is_complete)


def _rewrite_runtime_scripts(paths: Paths) -> bool:
    """Return False if that must wait until the user has corrected the config or the switches."""
    from ctxstats.core.config import load_config
    from ctxstats.runtime import installation, switches

    try:
        installation.install_script(switches.load(paths).anywhere, paths, load_config(paths))
    except UserError:
        return False
    return True


def _replace_daemon(paths: Paths) -> None:
    """Start a daemon in place of an older one, or of one that the hooks failed to start.

    It waits only until the new one holds the writer's lock, and so not for a migration.
    """
    import subprocess

    from ctxstats.core.config import load_config
    from ctxstats.daemon import control
    from ctxstats.store.lock import locking_daemon

    running = control.status(paths)
    if running.is_older_than_us() if running else paths.launch_stamp.exists():
        if running:
            control.stop(paths, only=running.pid)
        paths.launch_stamp.unlink(missing_ok=True)  # It would hold back the hooks for a minute.
        load_config(paths)  # No daemon starts while that is invalid.
        nowhere = subprocess.DEVNULL
        subprocess.call(control.launch_command(paths), stdin=nowhere, stderr=nowhere)
        deadline = time.monotonic() + _START_SECONDS
        while locking_daemon(paths) is None and time.monotonic() < deadline:
            time.sleep(0.02)

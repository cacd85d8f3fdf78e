"""Starts the daemon in the background: `python -m ctxstats.daemon STATE CONFIG_FOLDER`.

The client kills its hooks and their children when it exits, so this leaves the hook's session
before it imports anything heavy.
"""

import os
import sys

from ..core.checkout import find_checkout

# The only variables that the daemon inherits, besides those that locate a client's folders. A hook
# has the client's environment, which holds the user's API key and a project's own `env`.
_KEPT_NAMES = frozenset(("HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG"))
# For an alert's desktop notice.
_KEPT_NAMES |= {"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"}
_KEPT_PREFIXES = ("XDG_", "LC_")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_SECOND_STAGE = "--detached"


def detach(state: str, config_folder: str) -> None:
    """Leave the caller's session, and start the second stage with a clean environment."""
    if os.fork():
        os._exit(0)
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, 1024)
    kept = kept_variables()
    if state == config_folder:
        kept["CTX_STATS_HOME"] = state  # For an alert's command that calls us.
    os.chdir("/")
    # Clearing os.environ is not enough: the system still shows a process's first environment.
    python = [sys.executable, "-E", "-P", "-m", "ctxstats.daemon"]
    os.execve(sys.executable, [*python, _SECOND_STAGE, state, config_folder], kept)


def kept_variables() -> dict[str, str]:
    """Return the daemon's environment. It serves every project, so it runs no project's program."""
    from ..clients.registry import folder_variables
    from ..core.paths import absolute_folders

    names = _KEPT_NAMES.union(folder_variables())
    kept = {k: v for k, v in os.environ.items() if k in names or k.startswith(_KEPT_PREFIXES)}
    project = _project_folders()
    for name in _SEARCH_PATHS:
        folders = absolute_folders(os.environ.get(name, "").split(os.pathsep))
        if outside := [folder for folder in folders if not _is_inside(folder, project)]:
            kept[name] = os.pathsep.join(outside)
    return kept


def _project_folders() -> list[str]:
    """Return the folders of the hook's project, except any that holds the user's home folder."""
    # Codex names no project, but runs its hooks in it.
    if not (folder := os.environ.get("CLAUDE_PROJECT_DIR") or os.environ.get("PWD")):
        return []
    named = [folder, *(find_checkout(folder) or ())]
    folders = [*named, *map(os.path.realpath, named)]
    return [each for each in folders if not _is_inside(os.path.expanduser("~"), [each])]


def _is_inside(path: str, folders: list[str]) -> bool:
    starts = tuple(os.path.join(folder, "") for folder in folders)
    return any(f"{name}/".startswith(starts) for name in (path, os.path.realpath(path)))


def serve(state: str, config_folder: str) -> None:
    import logging
    from pathlib import Path

    from ..core.paths import Paths
    from ..store.log_file import log_to_file

    os.umask(0o077)
    paths = Paths(Path(state), Path(config_folder))
    with log_to_file(paths):
        try:
            from .service import run_daemon

            run_daemon(paths, take_over=False)
        except Exception:
            logging.exception("The daemon could not run")
            sys.exit(1)


if __name__ == "__main__":
    if sys.argv[1] == _SECOND_STAGE:
        serve(*sys.argv[2:])
    else:
        detach(*sys.argv[1:])

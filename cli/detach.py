"""Starts the daemon in the background: `python -m ctxstats.cli.detach STATE CONFIG_FOLDER`.

The client kills its hooks and their children when it exits, so this leaves the hook's session
before it imports anything heavy.
"""

import os
import sys

# The hook's environment is the client's, and holds the user's API key.
_KEPT_NAMES = frozenset(
    ("HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "TZ", "LANG", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
)
# For an alert's desktop notice.
_KEPT_NAMES |= {"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"}
_KEPT_PREFIXES = ("CTX_STATS_", "XDG_", "LC_", "LD_LIBRARY_PATH")
_SECOND_STAGE = "--detached"


def detach(state: str, config_folder: str) -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    os.chdir("/")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, 1024)
    kept = {k: v for k, v in os.environ.items() if k in _KEPT_NAMES or k.startswith(_KEPT_PREFIXES)}
    kept.pop("CTX_STATS_CLICKHOUSE_PASSWORD", None)  # It is for one command.
    # Clearing os.environ would not do: the system keeps a process's first environment on view.
    command = [sys.executable, "-E", "-P", "-m", __spec__.name, _SECOND_STAGE, state, config_folder]
    os.execve(sys.executable, command, kept)


def serve(state: str, config_folder: str) -> None:
    import logging
    from pathlib import Path

    from ..daemon.own_log import own_log
    from ..paths import Paths

    os.umask(0o077)
    paths = Paths(Path(state), Path(config_folder))
    with own_log(paths):
        try:
            from ..daemon.service import run_daemon
            from .followers import followers

            run_daemon(paths, followers(paths), take_over=False)
        except Exception:
            logging.exception("The daemon could not run")
            sys.exit(1)


if __name__ == "__main__":
    if sys.argv[1] == _SECOND_STAGE:
        serve(*sys.argv[2:])
    else:
        detach(*sys.argv[1:])

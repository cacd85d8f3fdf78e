"""Starts the guard's server, unless one runs: `python -m ctxstats.guard STATE CONFIG`."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from ..core.locks import FileLock
from ..core.paths import Paths
from ..daemon.__main__ import kept_variables
from ..hooks.hook_socket import has_listener
from .launching import launch_command
from .leases import revoke_all

_SECOND_STAGE = "--detached"
_START_SECONDS = 10


def launch(paths: Paths) -> int:
    """Start a server outside the hook's session and environment. Return 0 once one listens."""
    with FileLock.on_folder(paths.guard) as lock:
        # Of many hooks that run at once, the first starts it and the others then find it.
        if not lock.try_acquire(timeout=_START_SECONDS):
            return 1
        if not paths.guard_program.exists():
            from .installation import refresh_script

            refresh_script(paths)
        if has_listener(paths.guard_socket):
            return 0
        revoke_all(paths.guard)
        paths.create_socket_folder()
        paths.guard_socket.unlink(missing_ok=True)
        # It listens from now on, so that hooks queue up while the server's modules load.
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fsencode(paths.guard_socket))
            listener.listen(socket.SOMAXCONN)
            subprocess.Popen(
                [*launch_command(paths), _SECOND_STAGE, str(listener.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                env=kept_variables(),
                cwd="/",
                start_new_session=True,
            )
    return 0


def serve(paths: Paths, descriptor: int) -> int:
    import logging

    from ..store.log_file import log_to_file

    with log_to_file(paths), socket.socket(fileno=descriptor) as listener:
        try:
            from .server import GuardServer

            GuardServer(paths).run(listener)
        except Exception:
            logging.exception("The guard could not run")
            return 1
    return 0


def main(state: str, config_folder: str, stage: str = "", descriptor: str = "") -> int:
    os.umask(0o077)
    paths = Paths(Path(state), Path(config_folder))
    return serve(paths, int(descriptor)) if stage == _SECOND_STAGE else launch(paths)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

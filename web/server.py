"""Listens on loopback, and runs the app until the process ends."""

import errno
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from typing import Self

import uvicorn

from ..core.errors import UserError
from ..core.paths import Paths
from ..replay.levers import Setup
from .access import Access
from .app import create_app
from .replays import ReplayWorkers
from .visit import Site, fill

_HOST = "127.0.0.1"


class Server:
    """Holds its port from the start. Its threads never delay the exit, even with pages open."""

    def __init__(self, paths: Paths, port: int, setup: Setup, warn: Callable[[str], None]) -> None:
        self._socket = _listen(port)
        port, secret = self._socket.getsockname()[1], secrets.token_urlsafe(24)
        self.address = f"http://{_HOST}:{port}/{secret}/"
        self._replays = ReplayWorkers(paths, setup)
        config = uvicorn.Config(
            Access(create_app(Site(paths, warn, self._replays)), port, secret),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        run = uvicorn.Server(config).run
        self._thread = threading.Thread(target=run, args=[[self._socket]], daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._thread.is_alive():
            self._socket.close()

    def start(self) -> None:
        self._thread.start()

    def wait(self) -> None:
        """Prepare What if in the background, and block until Ctrl-C."""
        threading.Thread(target=self._replays.prepare, args=[time.time()], daemon=True).start()
        # A signal that another thread takes would not end a wait with no timeout.
        while self._thread.is_alive():
            self._thread.join(0.2)
        raise UserError("The web server stopped.", "Run `ctx-stats ui` again.")

    def forwarding_page(self) -> str:
        return fill("forward.html", target=self.address)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        cause = "Another program is using it" if error.errno == errno.EADDRINUSE else cause
        raise UserError(
            f"Can't listen on port {port}. {cause}.", "Choose another, or leave out --port."
        ) from error
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

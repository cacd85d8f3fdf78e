"""The socket on which the hooks of every call are answered. hooks/ask.py is its other end."""

import faulthandler
import gc
import logging
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.events.redaction import redact
from ctxstats.events.reports import AnyReport
from ctxstats.runtime import routing
from ctxstats.runtime.desk import Desk
from ctxstats.runtime.digests.drafting import draft
from ctxstats.runtime.dispatch import ROWS

logger = logging.getLogger(__name__)

_END = b"\0"
_LARGEST_REQUEST = 64_000_000
_TICK_SECONDS = 1
_SILENCE_SECONDS = 10
_STUCK_SECONDS = 30


class Server:
    """A thread for each question, so that one session's long log holds up no other's call."""

    def __init__(
        self, paths: Paths, desk: Desk, send: Callable[[Iterable[AnyReport]], None]
    ) -> None:
        self._paths, self._desk, self._send = paths, desk, send
        self._begun: dict[socket.socket, float] = {}

    def run(self, until_closed: int) -> None:
        """Also ends when the runtime is turned off, or the socket is taken away."""
        self._warm_up()
        address = self._paths.runtime_socket
        self._paths.create_socket_folder()
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fsencode(address))
            listener.listen(socket.SOMAXCONN)
            bound, watched = address.stat(), [listener.fileno(), until_closed]
            try:
                while self._paths.runtime_script.exists() and self._still_has(bound):
                    self._put_off_the_watchdog()
                    ready, _, _ = select.select(watched, [], [], _TICK_SECONDS)
                    if until_closed in ready:
                        break
                    if ready:
                        connection, _ = listener.accept()
                        threading.Thread(target=self._talk, args=(connection,), daemon=True).start()
            finally:
                faulthandler.cancel_dump_traceback_later()
                if self._still_has(bound):
                    address.unlink(missing_ok=True)

    def _warm_up(self) -> None:
        """Load and compile now what the first answers would have no time for."""
        for name in ("permissions", *(row.part for row in ROWS)):
            import_module(f".{name}", __package__)
        with suppress(UserError):
            self._desk.settings()
        routing.problems(self._paths)
        sample = "".join(f"ok {n}: token=ghp_{n}\nerror: step {n} failed\n" for n in range(99))
        draft("make", redact(sample))
        gc.freeze()

    def _still_has(self, bound: os.stat_result) -> bool:
        try:
            return os.path.samestat(bound, self._paths.runtime_socket.stat())
        except OSError:
            return False

    def _put_off_the_watchdog(self) -> None:
        """It ends this process even inside a runaway pattern, and the daemon starts another."""
        now = time.monotonic()
        waited = now - min(self._begun.copy().values(), default=now)
        faulthandler.dump_traceback_later(max(_STUCK_SECONDS - waited, 0.001), exit=True)

    def _talk(self, connection: socket.socket) -> None:
        self._begun[connection] = time.monotonic()
        try:
            # A hook that gave up has reported that itself.
            with connection, suppress(ConnectionError, TimeoutError):
                connection.settimeout(_SILENCE_SECONDS)
                self._answer(connection)
        except Exception:
            # The hook gets no answer, and reports that.
            logger.exception("The runtime could not answer")
        finally:
            del self._begun[connection]

    def _answer(self, connection: socket.socket) -> None:
        request = bytearray()
        ends = 0
        while ends < 2:
            more = connection.recv(1 << 18)
            request += more
            if not more or len(request) > _LARGEST_REQUEST:
                return
            ends += more.count(_END)
        folder, payload, *_ = bytes(request).split(_END)
        reply = self._desk.reply(os.fsdecode(folder), payload)
        connection.sendall(reply.printed + _END)
        # What never reached the client did not happen.
        if reply.reports and connection.recv(1):
            self._send(reply.reports)

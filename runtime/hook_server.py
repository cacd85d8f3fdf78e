"""The hook server: `python -m ctxstats.runtime.hook_server MODE STATE CONFIG_FOLDER`.

In mode `alone` it answers the one payload on standard input, so rare events need no daemon. In mode
`serve`, kept running by the daemon, it answers hooks/scripts/ask.py on a socket.
"""

import faulthandler
import gc
import logging
import os
import select
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..core.errors import UserError
from ..core.paths import Paths
from ..events.redaction import redact
from ..hooks.hook_socket import END, receive_request
from ..hooks.send_reports import send_reports
from ..store.log_file import log_to_file
from .dispatch import SUBSCRIPTIONS
from .hook_handler import HookHandler
from .server_control import wait_for_cold_start

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_WATCHDOG_SECONDS = 30


class HookServer:
    """Answers each connection in its own thread, so that a slow session delays no other."""

    def __init__(self, paths: Paths, handler: HookHandler) -> None:
        self._paths, self._handler = paths, handler
        self._started_at: dict[socket.socket, float] = {}

    def run(self, until_closed: int) -> None:
        """Serve until `until_closed` closes, the runtime is off or the socket is gone."""
        self._warm_up()
        address = self._paths.runtime_socket
        self._paths.create_socket_folder()
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fsencode(address))
            listener.listen(socket.SOMAXCONN)
            bound, watched = address.stat(), [listener.fileno(), until_closed]
            try:
                while self._paths.runtime_script.exists() and self._owns_socket(bound):
                    self._reset_watchdog()
                    ready, _, _ = select.select(watched, [], [], _POLL_SECONDS)
                    if until_closed in ready:
                        break
                    if ready:
                        client, _ = listener.accept()
                        threading.Thread(target=self._handle, args=(client,), daemon=True).start()
            finally:
                faulthandler.cancel_dump_traceback_later()
                if self._owns_socket(bound):
                    address.unlink(missing_ok=True)

    def _warm_up(self) -> None:
        """Import the parts and compile their patterns, which the first hooks couldn't wait for."""
        from .digests.hook import draft_digest
        from .routing.rule_book import load_rules

        for subscription in SUBSCRIPTIONS:
            subscription.load()
        with suppress(UserError):
            self._handler.settings()
        load_rules(self._paths)
        sample = "".join(f"ok {n}: token=ghp_{n}\nerror: step {n} failed\n" for n in range(99))
        draft_digest("make", redact(sample))
        gc.freeze()

    def _owns_socket(self, bound: os.stat_result) -> bool:
        try:
            return os.path.samestat(bound, self._paths.runtime_socket.stat())
        except OSError:
            return False

    def _reset_watchdog(self) -> None:
        """Set the timer that kills this process if a request gets stuck.

        It fires even inside a runaway regular expression, and the daemon then starts a new server.
        """
        now = time.monotonic()
        waited = now - min(self._started_at.copy().values(), default=now)
        faulthandler.dump_traceback_later(max(_WATCHDOG_SECONDS - waited, 0.001), exit=True)

    def _handle(self, connection: socket.socket) -> None:
        self._started_at[connection] = time.monotonic()
        try:
            # A hook that timed out reports that itself.
            with connection, suppress(ConnectionError, TimeoutError):
                self._answer(connection)
        except Exception:  # The hook gets no answer, and reports that.
            logger.exception("The runtime could not answer")
        finally:
            del self._started_at[connection]

    def _answer(self, connection: socket.socket) -> None:
        if not (request := receive_request(connection)):
            return
        reply = self._handler.reply(*request)
        connection.sendall(reply.output + END)
        # Send the reports only once the hook confirms that it passed the reply on.
        if reply.reports and connection.recv(1):
            send_reports(self._paths, reply.reports, sync=False)


def answer_alone(paths: Paths) -> None:
    folder = os.environ.get("CLAUDE_PROJECT_DIR", "")
    reply = HookHandler(paths).reply(folder, sys.stdin.buffer.read())
    # Print first, so that a full disk costs only the reports.
    sys.stdout.buffer.write(reply.output)
    sys.stdout.buffer.flush()
    send_reports(paths, reply.reports, sync=False)
    if reply.needs_server:
        wait_for_cold_start(paths)


def serve(paths: Paths) -> None:
    from ..settings.stamp import settings_stamp

    handler = HookHandler(paths, partial(settings_stamp, paths))
    HookServer(paths, handler).run(until_closed=sys.stdin.fileno())


def main(mode: str, state: str, config_folder: str) -> int:
    os.umask(0o077)
    paths = Paths(Path(state), Path(config_folder))
    with log_to_file(paths):
        try:
            {"alone": answer_alone, "serve": serve}[mode](paths)
        except Exception:
            logging.exception("The runtime could not answer")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""The guard's server, which answers hooks/scripts/guard.sh and renews the sessions' leases.

A hook starts it, and it exits once it is idle, out of date or no longer wanted.
"""

import faulthandler
import logging
import select
import socket
import threading
import time
from contextlib import suppress

from msgspec.structs import replace

from ..clients.claude.guard_protocol import encode_response, parse_request
from ..core.config import StoreSettings, load_config
from ..core.errors import UserError
from ..core.install_info import installed_at
from ..core.paths import Paths
from ..daemon.price_process import PriceProcess
from ..events.guard_messages import GuardResponse
from ..events.profile import Profiles
from ..events.types import MAIN
from ..hooks.hook_socket import END, receive_request
from ..settings.loading import PriceSources, Settings
from ..settings.stamp import settings_stamp
from ..store.lock import is_in_place
from . import caps, messages
from .guarded_session import GuardedSession
from .installation import refresh_script
from .leases import revoke_all
from .standings import NAME, remove_old_sessions

logger = logging.getLogger(__name__)

_BUSY_POLL_SECONDS = 0.05
_IDLE_POLL_SECONDS = 1
_POLL_SHARE = 0.05  # The most of a core that looking at the logs may take.
_IDLE_SECONDS = 2 * 3600  # After this a session is dropped, and with none left the server exits.
_WATCHDOG_SECONDS = 120


class GuardServer:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._sessions: dict[str, GuardedSession] = {}
        self._answering_since: dict[socket.socket, float] = {}
        self._prices = PriceProcess()
        self._settings: Settings | None = None
        self._stamp = ""
        self._asked_at = time.monotonic()
        self._installed_at = installed_at()

    def run(self, listener: socket.socket) -> None:
        bound, renew_at = self._paths.guard_socket.stat(), 0.0
        remove_old_sessions(self._paths)
        # With no recorder installed, no command notices an upgrade.
        refresh_script(self._paths)
        while self._is_wanted() and is_in_place(bound, self._paths.guard_socket):
            self._reset_watchdog()
            if time.monotonic() >= renew_at:
                renew_at = time.monotonic() + self._renew_leases()
            if select.select([listener], [], [], max(renew_at - time.monotonic(), 0))[0]:
                self._asked_at = time.monotonic()
                renew_at = min(renew_at, self._asked_at + _BUSY_POLL_SECONDS)
                connection, _ = listener.accept()
                threading.Thread(target=self._handle, args=(connection,), daemon=True).start()
        # A hook takes a process that nobody has reaped, as in some containers, for a live one.
        revoke_all(self._paths.guard)

    def _reset_watchdog(self) -> None:
        """Exit if the main loop or an answer gets stuck, so that a hook starts a new server."""
        now = time.monotonic()
        left = min(self._answering_since.copy().values(), default=now) + _WATCHDOG_SECONDS - now
        if left > 0:
            faulthandler.dump_traceback_later(left, exit=True)

    def _is_wanted(self) -> bool:
        is_used = bool(self._sessions) or time.monotonic() - self._asked_at < _IDLE_SECONDS
        is_current = installed_at() == self._installed_at
        return is_used and is_current and self._paths.guard_script.exists()

    def _renew_leases(self) -> float:
        """Renew every session's leases, and return how long to wait before the next time."""
        began, is_busy = time.thread_time(), False
        for name, session in list(self._sessions.items()):
            # Its leases are revoked, so its next hook meets the same error and reports it.
            with suppress(Exception):
                is_busy |= session.renew_leases()
            if time.monotonic() - session.used_at > _IDLE_SECONDS:
                del self._sessions[name]
        pause = max((time.thread_time() - began) / _POLL_SHARE, _BUSY_POLL_SECONDS)
        return min(pause, _IDLE_POLL_SECONDS) if is_busy else _IDLE_POLL_SECONDS

    def _handle(self, connection: socket.socket) -> None:
        self._answering_since[connection] = time.monotonic()
        try:
            with connection, suppress(OSError):
                if request := receive_request(connection):
                    answer = self._answer(*request)
                    self._paths.guard_failed.unlink(missing_ok=True)
                    connection.sendall(answer + END)
        finally:
            del self._answering_since[connection]

    def _answer(self, folder: str, message: bytes) -> bytes:
        try:
            request = parse_request(message)
        except (ValueError, RecursionError):
            return b""
        if not (request and request.session and NAME.fullmatch(request.session + request.agent)):
            return b""
        session = self._sessions.get(request.session) or self._sessions.setdefault(
            request.session, GuardedSession(self._paths, request.session)
        )
        try:
            if caps.project_for(caps.load(self._paths), folder) is None:
                return b""
            response = session.answer(request, folder, self._current_settings())
        except Exception as error:  # The call goes through.
            if request.is_in_background or request.agent != MAIN:
                # The user would not see a notice. The main thread's next hook gives it.
                return b""
            problem = str(error) if isinstance(error, UserError) else f"See {self._paths.log}."
            response = GuardResponse(notice=session.once(messages.failed(problem)))
            if response.notice:
                logger.exception("The guard could not answer")
        return encode_response(response, request)

    def _current_settings(self) -> Settings:
        """Return the current settings. Broken ones leave the last in force."""
        with self._lock:
            if (stamp := settings_stamp(self._paths)) == self._stamp and self._settings:
                return self._settings
            try:
                config = replace(load_config(self._paths), store=StoreSettings(text=False))
                sources = PriceSources.load(self._paths)
                profiles = Profiles.load(self._paths.profiles)
                self._settings = Settings(config, profiles, sources, self._prices.look_up)
            except UserError:
                if not self._settings:
                    raise
            self._stamp = stamp
            return self._settings

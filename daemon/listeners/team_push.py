"""Scheduling team pushes. Each runs in its own process, so the daemon stays light."""

import atexit
import logging
import os
import random
import subprocess
import sys
import threading
import time
from sqlite3 import Connection

from ...core.config import Config
from ...core.paths import Paths
from ...store.lock import locking_daemon
from ...team import background_push
from ...team.background_push import DONE, FAILED, MORE_LATER
from . import Listener

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 15
_MAX_RETRY_SECONDS = 1800
_PUSH_TIMEOUT_SECONDS = 1800  # A push that is killed loses only its last batch.


class TeamPushes(Listener):
    """Starts a push when the store has changed, or when tombstones are pending."""

    def __init__(self, paths: Paths) -> None:
        super().__init__(paths)
        self._jobs = {kind: PushJob(paths, kind) for kind in ("clickhouse", "otlp", "tombstones")}

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        team = config.team
        for kind, url in (("clickhouse", team.clickhouse), ("otlp", team.otlp)):
            if url:
                [store_version] = db.execute("PRAGMA data_version").fetchone()
                self._jobs[kind].start_if_due(config, store_version)
        if self._paths.team_tombstones_pending.exists():
            self._jobs["tombstones"].start_if_due(config, now)

    def on_session_forgotten(self, session: str, config: Config) -> None:
        if self._paths.team_ledger.exists():
            self._paths.team_tombstones_pending.touch(0o600)


class PushJob:
    """One kind of push. Each has its own back-off, so a server that is down delays no other."""

    def __init__(self, paths: Paths, kind: str) -> None:
        self._paths, self._kind = paths, kind
        self._thread: threading.Thread | None = None
        self._config: Config | None = None
        self._pushed_state: float | None = None
        self._due_at = 0.0
        self._failures = 0
        self._last_error = ""

    def start_if_due(self, config: Config, state: float) -> None:
        """Start a push if one is due. `state` changes when there may be something to send."""
        if self._thread and self._thread.is_alive():
            return
        if config != self._config:
            self._config, self._pushed_state, self._due_at, self._failures = config, None, 0.0, 0
        if state == self._pushed_state or time.monotonic() < self._due_at:
            return
        # A long command also runs the listeners, but would kill the push when it exits.
        if locking_daemon(self._paths) == os.getpid():
            arguments = state, config.team.every_seconds
            self._thread = threading.Thread(target=self._push, args=arguments, daemon=True)
            self._thread.start()

    def _push(self, state: float, every: float) -> None:
        code, error_text = _run_push(self._paths, self._kind)
        self._pushed_state = state if code == DONE else None
        if code in (DONE, MORE_LATER):
            if self._failures:
                logger.info("The team push (%s) works again", self._kind)
            self._failures, self._last_error = 0, ""
        else:
            if error_text != self._last_error:
                logger.warning("The team push (%s) will be tried again: %s", self._kind, error_text)
            self._failures, self._last_error = self._failures + 1, error_text
        self._due_at = time.monotonic() + next_delay(every, self._failures)


def next_delay(every: float, failures: int) -> float:
    """Return `every`, or else a back-off with jitter, so that a team does not retry in step."""
    if not failures:
        return every
    doubled = min(every, _FIRST_RETRY_SECONDS) * 2.0 ** min(failures - 1, 20)
    return min(doubled, _MAX_RETRY_SECONDS) * random.uniform(0.5, 1)


def _run_push(paths: Paths, kind: str) -> tuple[int, str]:
    """Run one push process, and return its exit code and its message."""
    program = [sys.executable, "-E", "-P", "-m", background_push.__name__]
    try:
        process = subprocess.Popen(
            [*program, paths.state, paths.config_dir, kind],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # A library's own warnings may quote a header.
            stderr=subprocess.DEVNULL,
            # A password or a salt in a variable was meant for one command.
            env={k: v for k, v in os.environ.items() if not k.startswith("CTX_STATS_")},
        )
    except OSError as error:
        return FAILED, f"It could not start: {error.strerror}."
    end_with_daemon = atexit.register(process.kill)
    try:
        output, _ = process.communicate(timeout=_PUSH_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
        return FAILED, f"It was ended after {_PUSH_TIMEOUT_SECONDS} s."
    finally:
        atexit.unregister(end_with_daemon)
    printed = " ".join(output.decode(errors="replace").split())
    return process.returncode, printed or f"It exited with {process.returncode}."

"""When the daemon pushes. Each push is a process of its own, so the daemon loads none of it."""

import atexit
import logging
import os
import random
import subprocess
import sys
import threading
import time
from sqlite3 import Connection

from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.signals.report import Report
from ctxstats.store.lock import locking_daemon
from ctxstats.team.background_push import DONE, FAILED, MORE_LATER

logger = logging.getLogger(__name__)


_FIRST_RETRY_SECONDS = 15
_MAX_RETRY_SECONDS = 1800
_PUSH_TIMEOUT_SECONDS = 1800
"""One that is cut short has lost only its last batch."""


class TeamPushes:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._jobs = {kind: PushJob(paths, kind) for kind in ("clickhouse", "otlp", "tombstones")}

    def on_change(self, db: Connection, config: Config, now: float) -> None:
        team = config.team
        for kind, url in (("clickhouse", team.clickhouse), ("otlp", team.otlp)):
            if url:
                [store_version] = db.execute("PRAGMA data_version").fetchone()
                self._jobs[kind].mind(config, store_version)
        if self._paths.team_tombstones_pending.exists():
            self._jobs["tombstones"].mind(config, now)

    def on_session_idle(self, report: Report, config: Config) -> None:
        """The next push finds it in the store."""

    def on_session_forgotten(self, session: str, config: Config) -> None:
        if self._paths.team_ledger.exists():
            self._paths.team_tombstones_pending.touch(0o600)


class PushJob:
    """One kind of push, with its own back-off, so that a server that is down holds up no other."""

    def __init__(self, paths: Paths, kind: str) -> None:
        self._paths, self._kind = paths, kind
        self._thread: threading.Thread | None = None
        self._config: Config | None = None
        self._pushed: float | None = None
        self._due_at = 0.0
        self._failures = 0
        self._complaint = ""

    def mind(self, config: Config, state: float) -> None:
        """`state` differs whenever there may be something new to send."""
        if self._thread and self._thread.is_alive():
            return
        if config != self._config:
            self._config, self._pushed, self._due_at, self._failures = config, None, 0.0, 0
        if state == self._pushed or time.monotonic() < self._due_at:
            return
        # A long command stands in for the daemon, but would cut a push short as it ends.
        if locking_daemon(self._paths) == os.getpid():
            arguments = state, config.team.every_seconds
            self._thread = threading.Thread(target=self._push, args=arguments, daemon=True)
            self._thread.start()

    def _push(self, state: float, every: float) -> None:
        code, complaint = _run_push(self._paths, self._kind)
        self._pushed = state if code == DONE else None
        if code in (DONE, MORE_LATER):
            if self._failures:
                logger.info("The team push (%s) works again", self._kind)
            self._failures, self._complaint = 0, ""
        else:
            if complaint != self._complaint:
                logger.warning("The team push (%s) will be tried again: %s", self._kind, complaint)
            self._failures, self._complaint = self._failures + 1, complaint
        self._due_at = time.monotonic() + next_delay(every, self._failures)


def next_delay(every: float, failures: int) -> float:
    """Uneven after a failure, or a whole team would come back to a server in the same second."""
    if not failures:
        return every
    doubled = min(every, _FIRST_RETRY_SECONDS) * 2.0 ** min(failures - 1, 20)
    return min(doubled, _MAX_RETRY_SECONDS) * random.uniform(0.5, 1)


def _run_push(paths: Paths, kind: str) -> tuple[int, str]:
    program = [sys.executable, "-E", "-P", "-m", "ctxstats.team.background_push"]
    try:
        process = subprocess.Popen(
            [*program, paths.state, paths.config_dir, kind],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # A library's own warnings may quote a header.
            stderr=subprocess.DEVNULL,
            # A password or a salt in a variable is for one command.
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
    said = " ".join(output.decode(errors="replace").split())
    return process.returncode, said or f"It exited with {process.returncode}."

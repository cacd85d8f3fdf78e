"""The backlog's worker processes. In a thread, their work would starve the live commits."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..core.config import Config
from ..events.profile import Profiles
from ..settings.loading import PriceSources, Settings
from ..store.database import open_for_reading
from ..store.lifecycle import Revision
from ..store.replay import SESSION_ROWS, build_session
from ..store.rows import Batch, Rows
from .ingest.discovery import LogFile
from .ingest.logfile import read_next
from .recompute import RecomputeResult, recompute

T = TypeVar("T")

JOB_BYTES = 3_000_000  # The rows from this much of the logs commit in under a tenth of a second.
_JOB_EVENTS = 6_000
_MAX_WORKERS = 3

# Set in each worker process as it starts.
_settings: Settings
_database: Path


class Pool:
    """Worker processes that all use the settings that they were started with."""

    def __init__(self, settings: Settings, database: Path) -> None:
        self.settings = settings
        self.size = min(os.cpu_count() or 1, _MAX_WORKERS)
        context = multiprocessing.get_context("spawn")
        arguments = (settings.config, settings.profiles, settings.price_sources, database)
        self._executor = ProcessPoolExecutor(self.size, context, _start_worker, arguments)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    async def run(self, job: Callable[..., T], argument: object) -> T:
        # A worker that starts here inherits the mask, and so prints no traceback on a Ctrl-C.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = self._executor.submit(job, argument)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return await asyncio.wrap_future(future)


def _start_worker(config: Config, profiles: Profiles, prices: PriceSources, database: Path) -> None:
    global _settings, _database
    _settings, _database = Settings(config, profiles, prices), database
    os.nice(10)
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def read_logs(logs: list[LogFile]) -> tuple[Rows, list[LogFile], int]:
    """Read a chunk of each log. Return the rows, the unfinished logs and the bytes read."""
    batch, unfinished, total = Batch(), [], 0
    with closing(open_for_reading(_database)) as db:
        for log in logs:
            finished, size = read_next(db, log, _settings.rules, batch, JOB_BYTES)
            total += size
            if not finished:
                unfinished.append(log._replace(unread=JOB_BYTES))
    return batch.rows, unfinished, total


def recompute_some(sessions: list[Revision]) -> list[RecomputeResult]:
    """Recompute the first few of these sessions, as many as suit one transaction."""
    results, seen = [], 0
    with closing(open_for_reading(_database)) as db:
        for stale in sessions:
            rows = db.execute(SESSION_ROWS, (stale.number,)).fetchall()
            load = partial(build_session, stale.id, rows, _settings.signal_config)
            results.append(recompute(stale, load, db))
            seen += len(rows)
            if seen > _JOB_EVENTS:
                break
    return results

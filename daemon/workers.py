"""The backlog's worker processes. In a thread, their work would starve the live commits."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from ctxstats.core.config import Config
from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.ingest.discovery import LogFile
from ctxstats.daemon.ingest.logfile import read_next
from ctxstats.daemon.recompute import RecomputeResult, recompute
from ctxstats.events.profile import Profiles
from ctxstats.settings.loading import PriceSources, Settings
from ctxstats.store.database import open_for_reading
from ctxstats.store.lifecycle import Revision
from ctxstats.store.replay import SESSION_ROWS, build_session
from ctxstats.store.rows import Rows

T = TypeVar("T")

JOB_BYTES = 3_000_000
"""How much of the logs one job reads. Its rows commit in well under a tenth of a second."""

_JOB_EVENTS = 6_000
_MAX_WORKERS = 3


class ReadResult(NamedTuple):
    """The rows that one job read, the logs that it did not finish, and the bytes it read."""

    rows: Rows
    unfinished: list[LogFile]
    size: int


class _Worker(NamedTuple):
    settings: Settings
    database: Path


_worker: _Worker


class Pool:
    """Worker processes that all use the settings that they were started with."""

    def __init__(self, executor: ProcessPoolExecutor, size: int, settings: Settings) -> None:
        self._executor = executor
        self.settings = settings
        self.size = size

    async def read(self, logs: list[LogFile]) -> ReadResult:
        return await self._run(_read, logs)

    async def recompute(self, sessions: list[Revision]) -> list[RecomputeResult]:
        """Recompute the first few of these sessions, as many as suit one transaction."""
        return await self._run(_recompute, sessions)

    async def _run(self, job: Callable[..., T], argument: object) -> T:
        # A worker that starts here inherits the mask, and so prints no traceback on a Ctrl-C.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = self._executor.submit(job, argument)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return await asyncio.wrap_future(future)


@asynccontextmanager
async def start_pool(settings: Settings, database: Path) -> AsyncIterator[Pool]:
    size = min(os.cpu_count() or 1, _MAX_WORKERS)
    executor = ProcessPoolExecutor(
        size,
        multiprocessing.get_context("spawn"),
        initializer=_start_worker,
        initargs=(settings.config, settings.profiles, settings.price_sources, database),
    )
    try:
        yield Pool(executor, size, settings)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _start_worker(config: Config, profiles: Profiles, prices: PriceSources, database: Path) -> None:
    global _worker
    _worker = _Worker(Settings(config, profiles, prices), database)
    os.nice(10)
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read(logs: list[LogFile]) -> ReadResult:
    batch, unfinished, total = Batch(), [], 0
    with closing(open_for_reading(_worker.database)) as db:
        for log in logs:
            chunk = read_next(db, log, _worker.settings.rules, batch, JOB_BYTES)
            total += chunk.size
            if not chunk.finished:
                unfinished.append(log._replace(unread=JOB_BYTES))
    return ReadResult(batch.rows, unfinished, total)


def _recompute(sessions: list[Revision]) -> list[RecomputeResult]:
    results, seen = [], 0
    with closing(open_for_reading(_worker.database)) as db:
        for stale in sessions:
            rows = db.execute(SESSION_ROWS, (stale.number,)).fetchall()
            load = partial(build_session, stale.id, rows, _worker.settings.signal_config)
            results.append(recompute(stale, load, db))
            seen += len(rows)
            if seen > _JOB_EVENTS:
                break
    return results

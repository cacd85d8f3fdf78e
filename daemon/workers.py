"""Reading and computing in other processes: one busy thread would starve the live commits."""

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
from ctxstats.store.derived import Stale
from ctxstats.store.replay import SESSION_ROWS, build_session
from ctxstats.store.rows import Rows

T = TypeVar("T")

JOB_BYTES = 3_000_000
"""Of logs. What they give commits in well under a tenth of a second."""

_JOB_EVENTS = 6_000
_MOST_WORKERS = 3


class Read(NamedTuple):
    rows: Rows
    unfinished: list[LogFile]
    size: int


class _Worker(NamedTuple):
    settings: Settings
    database: Path


_worker: _Worker


class Pool:
    def __init__(self, executor: ProcessPoolExecutor, size: int, settings: Settings) -> None:
        self._executor = executor
        self.settings = settings
        self.size = size

    async def read(self, logs: list[LogFile]) -> Read:
        return await self._run(_read, logs)

    async def work_out(self, sessions: list[Stale]) -> list[RecomputeResult]:
        """A transaction's worth of the first of these sessions."""
        return await self._run(_work_out, sessions)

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
    size = min(os.cpu_count() or 1, _MOST_WORKERS)
    executor = ProcessPoolExecutor(
        size,
        multiprocessing.get_context("spawn"),
        initializer=_begin,
        initargs=(settings.config, settings.profiles, settings.price_sources, database),
    )
    try:
        yield Pool(executor, size, settings)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _begin(config: Config, profiles: Profiles, prices: PriceSources, database: Path) -> None:
    global _worker
    _worker = _Worker(Settings(config, profiles, prices), database)
    os.nice(10)
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _read(logs: list[LogFile]) -> Read:
    batch, unfinished, total = Batch(), [], 0
    with closing(open_for_reading(_worker.database)) as db:
        for log in logs:
            chunk = read_next(db, log, _worker.settings.rules, batch, JOB_BYTES)
            total += chunk.size
            if not chunk.finished:
                unfinished.append(log._replace(unread=JOB_BYTES))
    return Read(batch.rows, unfinished, total)


def _work_out(sessions: list[Stale]) -> list[RecomputeResult]:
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

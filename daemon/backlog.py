"""Work that is too large to do in passing: history to read, and many sessions to work out."""

import logging
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, TypeVar

import anyio
from ctxstats.core.errors import UserError, first_cause
from ctxstats.core.protocol import Progress
from ctxstats.daemon.ingest.discovery import LogFile
from ctxstats.daemon.workers import JOB_BYTES, Pool, start_pool
from ctxstats.daemon.writer import Writer
from ctxstats.store.connection import in_bulk
from ctxstats.store.derived import Stale
from ctxstats.store.space import empty_wal, wal_size

logger = logging.getLogger(__name__)

T = TypeVar("T")

_WAVE_BYTES = 200_000_000
"""After this much reading, sessions are worked out, so that the newest can be asked about."""

_LARGEST_WAL = 48_000_000
_READER_PATIENCE_SECONDS = 30
_JOB_FILES = 200
_JOB_SESSIONS = 40


class Backlog:
    def __init__(self, writer: Writer, database: Path) -> None:
        self._writer = writer
        self._database = database
        self._logs: dict[str, LogFile] = {}
        self._in_hand: set[str] = set()
        self._more = False
        self._asked = anyio.Event()
        self._cleared = anyio.Event()
        # One at a time queues for the writer, or a live event would wait behind them all.
        self._committing = anyio.Lock()
        self._fault: Exception | None = None
        self._bytes_read = self._bytes_added = 0
        self._sessions_left = 0

    @property
    def busy(self) -> bool:
        return self._asked.is_set()

    @property
    def unread(self) -> int:
        return self._bytes_added - self._bytes_read

    @property
    def progress(self) -> Progress:
        return Progress(self._bytes_read, self._bytes_added, self._sessions_left)

    def holds(self, path: str) -> bool:
        return path in self._logs or path in self._in_hand

    def add(self, logs: Iterable[LogFile] = ()) -> None:
        """Ask for these logs to be read, and for every stale session to be worked out."""
        self._more = True
        self._asked.set()
        for log in logs:
            if log.path not in self._logs:
                self._bytes_added += log.unread
            self._logs[log.path] = log

    async def cleared(self) -> None:
        if self.busy:
            await self._cleared.wait()

    def raise_fault(self) -> None:
        """Raise, once, whatever last stopped the work."""
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    async def run(self) -> None:
        while True:
            await self._asked.wait()
            self._fault = None
            try:
                await self._clear()
            except Exception as error:  # The next sweep finds again whatever was dropped here.
                logger.exception("The backlog could not be cleared")
                self._fault = first_cause(error)
            self._logs.clear()
            self._in_hand.clear()
            self._bytes_read = self._bytes_added = 0
            self._cleared.set()
            self._asked, self._cleared = anyio.Event(), anyio.Event()

    async def _clear(self) -> None:
        while self._more:
            async with (
                in_bulk(self._writer.db),
                start_pool(self._writer.settings, self._database) as pool,
            ):
                while self._more and pool.settings is self._writer.settings:
                    wave = self._next_wave()
                    self._more = bool(self._logs)
                    await self._read_all(pool, wave)
                    self._in_hand.clear()
                    await self._work_out_all(pool)

    def _next_wave(self) -> deque[LogFile]:
        wave: deque[LogFile] = deque()
        size = 0
        for log in sorted(self._logs.values(), key=lambda log: -log.mtime_ns):
            if size > _WAVE_BYTES:
                break
            wave.append(self._logs.pop(log.path))
            size += log.unread
        self._in_hand = {log.path for log in wave}
        return wave

    async def _read_all(self, pool: Pool, wave: deque[LogFile]) -> None:
        self._writer.reading_history = True
        try:
            await self._in_parallel(pool, self._read, wave)
        finally:
            self._writer.reading_history = False

    async def _read(self, pool: Pool, wave: deque[LogFile]) -> None:
        while wave:
            job = [wave.popleft()]
            size = job[0].unread
            while wave and len(job) < _JOB_FILES and size + wave[0].unread <= JOB_BYTES:
                job.append(wave.popleft())
                size += job[-1].unread
            read = await pool.read(job)
            async with self._committing:
                await self._keep_wal_bounded()
                await self._writer.append(read.rows)
            wave.extendleft(read.unfinished)
            self._bytes_read = min(self._bytes_read + read.size, self._bytes_added)

    async def _work_out_all(self, pool: Pool) -> None:
        stale = await self._writer.stale_sessions()
        queue = deque(each for each in stale if each.id not in self._writer.running)
        await self._in_parallel(pool, self._work_out, queue)

    async def _work_out(self, pool: Pool, queue: deque[Stale]) -> None:
        # With new settings, these workers' readings would be the old ones.
        while queue and pool.settings is self._writer.settings:
            self._sessions_left = len(queue)
            share = min(_JOB_SESSIONS, len(queue) // pool.size + 1, len(queue))
            job = [queue.popleft() for _ in range(share)]
            results = await pool.work_out(job)
            queue.extendleft(job[len(results) :])
            async with self._committing:
                await self._keep_wal_bounded()
                await self._writer.write(results)
        self._sessions_left = 0

    async def _keep_wal_bounded(self) -> None:
        """A reader that stays in one transaction keeps SQLite from emptying its log."""
        for _ in range(_READER_PATIENCE_SECONDS * 4):
            if wal_size(self._database) < _LARGEST_WAL:
                return
            async with self._writer.exclusively() as db:
                if await empty_wal(db, patience_ms=30):
                    return
            await anyio.sleep(0.25)
        raise UserError(
            f"Another program has kept a read of {self._database} open for "
            f"{_READER_PATIENCE_SECONDS} s. Close it and try again: nothing read so far is lost."
        )

    @staticmethod
    async def _in_parallel(
        pool: Pool, work: Callable[[Pool, deque[T]], Coroutine[Any, Any, None]], queue: deque[T]
    ) -> None:
        """One more than there are workers, so that none waits while its rows are committed."""
        async with anyio.create_task_group() as tasks:
            for _ in range(pool.size + 1):
                tasks.start_soon(work, pool, queue)

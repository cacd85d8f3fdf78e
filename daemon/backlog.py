"""The backlog: history to read and sessions to recompute that are too many to do inline."""

import logging
from collections import deque
from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from functools import partial

import anyio

from ..core.errors import UserError, first_cause
from ..core.protocol import Progress
from ..store.connection import empty_wal, in_bulk
from ..store.database import wal_size
from ..store.lifecycle import Revision
from .ingest.discovery import LogFile
from .workers import JOB_BYTES, Pool, read_logs, recompute_some
from .writer import Writer

logger = logging.getLogger(__name__)

_WAVE_BYTES = 200_000_000  # Recompute after reading this much, so the newest sessions come soon.
_MAX_WAL_BYTES = 48_000_000
_READER_TIMEOUT_SECONDS = 30
_JOB_FILES = 200
_JOB_SESSIONS = 40


class Backlog:
    """Hands work to worker processes, newest logs first, and commits what they return."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._logs: dict[str, LogFile] = {}
        self._in_progress: set[str] = set()
        self._has_more = False
        self._requested = anyio.Event()
        self._done = anyio.Event()
        # Only one job at a time queues for the writer, or a live event would wait behind all.
        self._commit_lock = anyio.Lock()
        self._error: Exception | None = None
        self._bytes_read = self._bytes_added = self._sessions_left = 0

    @property
    def busy(self) -> bool:
        return self._requested.is_set()

    @property
    def unread_bytes(self) -> int:
        return self._bytes_added - self._bytes_read

    @property
    def progress(self) -> Progress:
        return Progress(self._bytes_read, self._bytes_added, self._sessions_left)

    def holds(self, path: str) -> bool:
        return path in self._logs or path in self._in_progress

    def add(self, logs: Iterable[LogFile] = ()) -> None:
        """Queue these logs to be read, and every stale session to be recomputed."""
        self._has_more = True
        self._requested.set()
        for log in logs:
            if log.path not in self._logs:
                self._bytes_added += log.unread
            self._logs[log.path] = log

    async def wait_until_done(self) -> None:
        if self.busy:
            await self._done.wait()

    def raise_error(self) -> None:
        """Raise the error that last stopped the work, if there is one, and only once."""
        error, self._error = self._error, None
        if error:
            raise error

    async def run(self) -> None:
        while True:
            await self._requested.wait()
            self._error = None
            try:
                while self._has_more:
                    await self._work_with_new_pool()
            except Exception as error:  # The next sweep finds again whatever was dropped here.
                logger.exception("The backlog could not be cleared")
                self._error = first_cause(error)
            self._logs.clear()
            self._in_progress.clear()
            self._bytes_read = self._bytes_added = 0
            self._done.set()
            self._requested, self._done = anyio.Event(), anyio.Event()

    async def _work_with_new_pool(self) -> None:
        """Read and recompute in waves, until nothing is left or the settings change."""
        writer = self._writer
        async with in_bulk(writer.db):
            with closing(Pool(writer.settings, writer.database)) as pool:
                while self._has_more and pool.settings is writer.settings:
                    wave = self._next_wave()
                    self._has_more = bool(self._logs)
                    writer.reading_history = True
                    try:
                        await _in_parallel(pool, partial(self._read, pool, wave))
                    finally:
                        writer.reading_history = False
                    self._in_progress.clear()
                    stale = await writer.stale_sessions()
                    queue = deque(each for each in stale if each.id not in writer.running)
                    await _in_parallel(pool, partial(self._recompute, pool, queue))

    def _next_wave(self) -> deque[LogFile]:
        wave: deque[LogFile] = deque()
        size = 0
        for log in sorted(self._logs.values(), key=lambda log: -log.mtime_ns):
            if size > _WAVE_BYTES:
                break
            wave.append(self._logs.pop(log.path))
            size += log.unread
        self._in_progress = {log.path for log in wave}
        return wave

    async def _read(self, pool: Pool, wave: deque[LogFile]) -> None:
        while wave:
            job = [wave.popleft()]
            size = job[0].unread
            while wave and len(job) < _JOB_FILES and size + wave[0].unread <= JOB_BYTES:
                job.append(wave.popleft())
                size += job[-1].unread
            rows, unfinished, bytes_read = await pool.run(read_logs, job)
            async with self._commit_lock:
                await self._keep_wal_bounded()
                await self._writer.append(rows)
            wave.extendleft(unfinished)
            self._bytes_read = min(self._bytes_read + bytes_read, self._bytes_added)

    async def _recompute(self, pool: Pool, queue: deque[Revision]) -> None:
        # With new settings, these workers' readings would be the old ones.
        while queue and pool.settings is self._writer.settings:
            self._sessions_left = len(queue)
            share = min(_JOB_SESSIONS, len(queue) // pool.size + 1, len(queue))
            job = [queue.popleft() for _ in range(share)]
            results = await pool.run(recompute_some, job)
            queue.extendleft(job[len(results) :])
            async with self._commit_lock:
                await self._keep_wal_bounded()
                await self._writer.save_results(results)
        self._sessions_left = 0

    async def _keep_wal_bounded(self) -> None:
        """Wait until the WAL is small enough, which another program's open read can prevent."""
        for _ in range(_READER_TIMEOUT_SECONDS * 4):
            if wal_size(self._writer.database) < _MAX_WAL_BYTES:
                return
            async with self._writer.exclusively() as db:
                if await empty_wal(db, timeout_ms=30):
                    return
            await anyio.sleep(0.25)
        raise UserError(
            f"Another program has kept a read of {self._writer.database} open for "
            f"{_READER_TIMEOUT_SECONDS} s. Close it and try again: nothing read so far is lost."
        )


async def _in_parallel(pool: Pool, work: Callable[[], Coroutine[None, None, None]]) -> None:
    """Run `work` once per worker, and once more so that no worker waits for a commit."""
    async with anyio.create_task_group() as tasks:
        for _ in range(pool.size + 1):
            tasks.start_soon(work)

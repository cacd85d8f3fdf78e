"""The backlog: history to read and sessions to recompute that are too many to do inline.

It works toward each stage in turn, with the newest logs first:

    TOTALS    Logs are counted (see store/counts.py), or else read and recomputed in waves.
    SEARCH    The counted logs are read in full.
    SIGNALS   Their sessions are recomputed.

Counting is extra work, so it is done only once somebody asks for totals. New logs, and a session
that is asked about, interrupt a step, and the most urgent one is then chosen afresh.
"""

import logging
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sized
from contextlib import closing
from sqlite3 import Connection

import anyio

from ..core.errors import UserError, first_cause
from ..core.protocol import Progress
from ..core.stages import Stage
from ..store import bookkeeping
from ..store.connection import empty_wal, in_bulk
from ..store.database import wal_size
from ..store.lifecycle import Revision, event_counts
from .ingest.discovery import LogFile, by_session, files_of
from .pool import Pool
from .scale_sharing import share_scales
from .workers import JOB_BYTES, count_some, read_logs, recompute_some
from .writer import Writer

logger = logging.getLogger(__name__)

_WAVE_BYTES = 200_000_000  # Recompute after reading this much, so the newest sessions come soon.
_MAX_WAL_BYTES = 24_000_000
_READER_TIMEOUT_SECONDS = 30
_COUNT_JOB_BYTES = 6_000_000
_JOB_FILES = 200
_JOB_SESSIONS, _JOB_EVENTS = 40, 2_000
_LARGE_SESSION_EVENTS = 5_000
# About what two cores manage.
_COUNTED_BYTES_A_SECOND, _READ_BYTES_A_SECOND = 150e6, 35e6
_RECOMPUTED_REQUESTS_A_SECOND = 8_000


class Backlog:
    """Hands work to worker processes, and commits what they return."""

    def __init__(self, writer: Writer, db: Connection) -> None:
        self.goal = Stage.SIGNALS  # With no daemon, a command goes only as far as it needs.
        self._writer, self._db = writer, db
        self._logs: dict[str, LogFile] = {}  # Those that totals wait for.
        self._in_progress: set[str] = set()
        self._asked: set[str] = set()
        self._reached = Stage.NOTHING
        self._counts_first = self._is_interrupted = False
        self._requested = anyio.Event()
        self._step_done = anyio.Event()
        # Only one job at a time queues for the writer, or a live event would wait behind all.
        self._commit_lock = anyio.Lock()
        self._error: Exception | None = None
        self._bytes_read = self._bytes_added = self._sessions_left = 0

    @property
    def busy(self) -> bool:
        return self._requested.is_set()

    @property
    def reached(self) -> Stage:
        """How far the history has been read. A goal counts as reached once the work has ended."""
        if self.busy:
            return min(self._reached, Stage(self.goal - 1))
        return bookkeeping.counted_stage(self._db)

    @property
    def progress(self) -> Progress:
        return Progress(self._bytes_read, self._bytes_added, self._sessions_left)

    def seconds_to(self, stage: Stage) -> float:
        """Estimate how long it takes to reach this stage, if new logs are counted first."""
        if self._reached >= stage:
            return 0
        to_count = sum(log.unread for log in self._logs.values() if log.is_new)
        to_read = sum(log.unread for log in self._logs.values() if not log.is_new)
        seconds = bookkeeping.stale_requests(self._db, stage) / _RECOMPUTED_REQUESTS_A_SECOND
        if stage > Stage.TOTALS:
            to_read += to_count + sum(log.size for log in self._counted_logs(lambda _: True))
            to_count = 0
        return seconds + to_count / _COUNTED_BYTES_A_SECOND + to_read / _READ_BYTES_A_SECOND

    def holds(self, path: str) -> bool:
        return path in self._logs or path in self._in_progress

    def add(self, logs: Iterable[LogFile] = ()) -> None:
        """Queue these logs to be read, and every stale session to be recomputed."""
        self._reached, self._is_interrupted = Stage.NOTHING, True
        self._requested.set()
        for log in logs:
            if log.path not in self._logs:
                self._bytes_added += log.unread
            self._logs[log.path] = log

    def count_first(self) -> None:
        """Have the logs that are queued, now or until the work is done, counted before all else."""
        if self.busy and not self._counts_first:
            self._counts_first = True
            self._is_interrupted |= self._reached is Stage.NOTHING

    async def wait_for(self, stage: Stage) -> None:
        while self.busy and self.reached < stage:
            await self._step_done.wait()

    async def finish(self, session: str) -> None:
        """Read and recompute this session before any other."""
        if not self.busy:
            self.add()
        self._asked.add(session)
        self._is_interrupted = True
        while session in self._asked:
            await self._step_done.wait()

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
                while self._has_work:
                    await self._work_with_new_pool()
            except Exception as error:  # The next sweep finds again whatever was dropped here.
                logger.exception("The backlog could not be cleared")
                self._error = first_cause(error)
            for pending in (self._logs, self._in_progress, self._asked):
                pending.clear()
            self._bytes_read = self._bytes_added = 0
            self._counts_first, self._requested = False, anyio.Event()
            self._announce_step()

    @property
    def _has_work(self) -> bool:
        return bool(self._asked) or self._reached < self.goal

    def _announce_step(self) -> None:
        self._step_done.set()
        self._step_done = anyio.Event()

    async def _work_with_new_pool(self) -> None:
        """Take steps until nothing is left, or the settings change."""
        writer = self._writer
        async with in_bulk(writer.db):
            with closing(Pool(writer.settings, writer.database)) as pool:
                while self._has_work and pool.settings is writer.settings:
                    self._is_interrupted = False
                    await self._take_step(pool)
                    if self._has_work:
                        self._announce_step()

    async def _take_step(self, pool: Pool) -> None:
        stage, asked = self._reached, set(self._asked)
        if asked:
            await self._read(pool, self._logs_of(asked))
            stale = await self._stale(Stage.SIGNALS)
            await self._recompute(pool, [each for each in stale if each.id in asked])
        elif stage is Stage.NOTHING:
            if not await self._step_toward_totals(pool):
                return
        elif stage is Stage.TOTALS:
            await self._read(pool, self._counted_logs(lambda _: True))
            # A log may have changed since it was counted.
            await self._recompute(pool, await self._stale(Stage.SEARCH))
        else:
            await self._recompute(pool, await self._stale(Stage.SIGNALS))
            # Scales come from all the sessions, so they wait for the last.
            if not self._must_stop(pool) and await share_scales(self._writer, self._db):
                await self._recompute(pool, await self._stale(Stage.SIGNALS))
        if not self._must_stop(pool):
            self._asked -= asked
            self._reached = stage if asked else Stage(stage + 1)

    async def _step_toward_totals(self, pool: Pool) -> bool:
        """Count what can be, and read one wave of the rest. Return whether totals are exact."""
        if self._counts_first or self.goal is Stage.TOTALS:
            await self._count(pool)
        if not self._must_stop(pool):
            await self._read(pool, self._next_wave() + self._counted_logs(_is_void))
        if not self._must_stop(pool):
            await self._recompute(pool, await self._stale(Stage.TOTALS))
        return not (self._logs or self._counted_logs(_is_void))

    def _must_stop(self, pool: Pool) -> bool:
        # With new settings, these workers' readings would be the old ones.
        return self._is_interrupted or pool.settings is not self._writer.settings

    def _counted_logs(self, wanted: Callable[[bookkeeping.CountedLog], bool]) -> list[LogFile]:
        counted = bookkeeping.counted_logs(self._db).items()
        logs = (
            LogFile(p, c.size, c.mtime_ns, c.size, is_counted=True) for p, c in counted if wanted(c)
        )
        return _newest_first(log for log in logs if log.path not in self._logs)

    def _logs_of(self, sessions: set[str]) -> list[LogFile]:
        known = (bookkeeping.log_of(self._db, session) for session in sessions)
        paths = {each.path for log in known for each in files_of(log)} & self._logs.keys()
        return [
            *map(self._logs.__getitem__, paths),
            *self._counted_logs(lambda log: log.session in sessions),
        ]

    async def _stale(self, goal: Stage) -> list[Revision]:
        stale = await self._writer.stale_sessions(goal)
        return [each for each in stale if each.id not in self._writer.running]

    def _next_wave(self) -> list[LogFile]:
        wave, size = [], 0
        for log in _newest_first(self._logs.values()):
            if size > _WAVE_BYTES:
                break
            wave.append(log)
            size += log.unread
        return wave

    async def _count(self, pool: Pool) -> None:
        new = _newest_first(log for log in self._logs.values() if log.is_new)
        queue = deque(by_session(new) if bookkeeping.can_count(self._db) else ())

        async def work() -> None:
            while queue and not self._must_stop(pool):
                job = queue.popleft()
                while queue and _has_room(job, queue[0], _COUNT_JOB_BYTES):
                    job += queue.popleft()
                counts = await pool.run(count_some, job)
                async with self._commit_lock:
                    await self._keep_wal_bounded()
                    is_current = pool.settings is self._writer.settings
                    saved = await self._writer.save_counts(counts) if is_current else []
                for log in job:  # What could not be counted is read in full.
                    self._logs[log.path] = log._replace(is_new=False)
                for path, _, _ in (log for count in saved for log in count.logs):
                    self._bytes_read += self._logs.pop(path).unread

        await _in_parallel(pool, queue, work)

    async def _read(self, pool: Pool, logs: list[LogFile]) -> None:
        queue = deque(logs)
        self._bytes_added = max(self._bytes_added, self._bytes_read + sum(e.unread for e in logs))

        async def work() -> None:
            while queue and not self._must_stop(pool):
                job = [queue.popleft()]
                while queue and _has_room(job, [queue[0]], JOB_BYTES):
                    job.append(queue.popleft())
                await self._read_to_end(pool, job)

        self._writer.reading_history = True
        try:
            await _in_parallel(pool, queue, work)
        finally:
            self._writer.reading_history = False

    async def _read_to_end(self, pool: Pool, job: list[LogFile]) -> None:
        """Read these logs whole: a fork that is read in part would pass for its parent."""
        paths = {log.path for log in job}
        self._in_progress |= paths
        for path in paths:
            self._logs.pop(path, None)
        while job:
            rows, job, bytes_read = await pool.run(read_logs, job)
            async with self._commit_lock:
                await self._keep_wal_bounded()
                await self._writer.append(rows)
            self._bytes_read = min(self._bytes_read + bytes_read, self._bytes_added)
        self._in_progress -= paths

    async def _recompute(self, pool: Pool, sessions: list[Revision]) -> None:
        async with self._writer.exclusively() as db:
            events = await event_counts(db, sessions)
        # A process keeps most of the memory that it has once needed, so one takes all the largest.
        large = deque(each for each in sessions if events[each.number] > _LARGE_SESSION_EVENTS)
        queue = deque(each for each in sessions if events[each.number] <= _LARGE_SESSION_EVENTS)

        async def work(own: deque[Revision] = queue) -> None:
            while own and not self._must_stop(pool):
                self._sessions_left = len(queue) + len(large)
                share = min(_JOB_SESSIONS, len(own) // (2 * pool.size) + 1)
                job: list[Revision] = []
                size = 0
                while len(job) < share and size < _JOB_EVENTS:
                    job.append(own.popleft())
                    size += events[job[-1].number]
                results = await pool.run(recompute_some, job, on_first=own is large)
                async with self._commit_lock:
                    await self._keep_wal_bounded()
                    await self._writer.save_results(results)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(work, large)
            await _in_parallel(pool, queue, work)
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


def _is_void(log: bookkeeping.CountedLog) -> bool:
    return not log.holds


def _newest_first(logs: Iterable[LogFile]) -> list[LogFile]:
    return sorted(logs, key=lambda log: -log.mtime_ns)


def _has_room(job: list[LogFile], more: list[LogFile], size: int) -> bool:
    return len(job) < _JOB_FILES and sum(log.unread for log in (*job, *more)) <= size


async def _in_parallel(
    pool: Pool, queue: Sized, work: Callable[[], Coroutine[None, None, None]]
) -> None:
    """Run `work` once per worker, and once more so that no worker waits for a commit."""
    async with anyio.create_task_group() as tasks:
        for _ in range(pool.size + 1 if queue else 0):
            tasks.start_soon(work)

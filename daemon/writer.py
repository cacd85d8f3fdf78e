"""The writer: it runs every transaction on the store, and keeps the running sessions in memory."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio

from ..core.errors import UserError
from ..core.files import sync_to_disk
from ..core.stages import Stage
from ..events.types import AnyEvent, Compacted, Lifecycle, StatusSeen
from ..settings.loading import Settings
from ..signals.analysis.presence import plugins
from ..signals.compute import compute_overview, compute_streamed
from ..signals.declare import Analysis
from ..signals.session import Session
from ..store import copies, counts, derived, lifecycle, log, owners, packing
from ..store.connection import Db, empty_wal, transaction
from ..store.database import open_for_reading, wal_of, wal_size
from ..store.lifecycle import Revision
from ..store.replay import SESSION_ROWS, build_session
from ..store.rows import Batch, Rows, events_of
from .recompute import RecomputeResult, recompute

logger = logging.getLogger(__name__)

_RECOMPUTE_SECONDS = 3
_RECOMPUTE_SHARE = 0.02  # The most of the daemon's time that one running session may take.
_MAX_WAL_BYTES = 128_000_000
_UNLOAD_SECONDS = 600
_HISTORY_SECONDS = 3600  # A session that no hook saw counts as old history after this long.


@dataclass
class RunningSession:
    """A session that is kept in memory for streaming. Its times are monotonic."""

    session: Session
    copied: set[tuple[str, str]]  # The events that another session owns, to skip if read again.
    touched_at: float
    recompute_at: float


class Writer:
    """Commits events and derived rows, one transaction at a time."""

    def __init__(self, db: Db, settings: Settings, database: Path) -> None:
        self.db = db
        self.database = database
        self.settings = settings
        self.running: dict[str, RunningSession] = {}
        self.reading_history = False  # More copies may follow, so deciding their owners waits.
        # The lock is fair, so a live event waits for one transaction of an import at most.
        self._lock = anyio.Lock()
        self._next_commit: anyio.Event | None = None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        """Wait for the connection and run one transaction. A failure unloads all sessions."""
        async with self._lock:
            await self._check_wal_size()
            try:
                async with transaction(self.db):
                    yield self.db
                    await packing.clear_dropped(self.db)
            except Exception:
                # Memory may now be ahead of the log.
                self.running.clear()
                raise
            if self._next_commit:
                self._next_commit.set()
                self._next_commit = None

    def next_commit(self) -> anyio.Event:
        self._next_commit = self._next_commit or anyio.Event()
        return self._next_commit

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[Db]:
        """Hold the connection with no transaction, for what SQLite can't do inside one."""
        async with self._lock:
            yield self.db

    async def sync(self) -> None:
        """Make every commit so far outlast a power cut, which a commit alone does not."""
        # What has left the WAL was synced by its checkpoint.
        await anyio.to_thread.run_sync(sync_to_disk, wal_of(self.database), self.database.parent)

    async def record(self, batch: Batch) -> None:
        """Commit live events together with the readings that they change."""
        if not batch.rows:
            return
        async with self.transaction() as db:
            appended = await log.append(db, batch.rows, time.time())
            self.unload(appended.sharers | appended.outdated)
            # A partly read fork has no lines of its own yet, and would pass for its parent.
            partly_read = appended.sharers & _partly_read_sessions(batch.rows)
            for session_id, number in appended.numbers.items():
                if session_id in partly_read:
                    continue
                if session_id not in self.running:
                    self.unload(await owners.assign_owners(db, number))
                await self._stream(session_id, number, batch.events[session_id])

    async def append(self, rows: Rows) -> None:
        """Commit history. Its sessions are left stale, to be recomputed once at the end."""
        async with self.transaction() as db:
            appended = await log.append(db, rows, time.time())
            await lifecycle.mark_history_appended(db, appended.numbers.values())
            self.unload(appended.sharers | appended.outdated)
            # Keep running sessions loaded, or each chunk of a log would load them whole again.
            for session_id in appended.numbers.keys() & self.running.keys():
                events = events_of(rows.events[session_id])
                await self._stream(session_id, appended.numbers[session_id], events)

    async def add_events(self, db: Db, events: Iterable[tuple[str, int, AnyEvent]]) -> None:
        """Add events to stored sessions, each given by id and number, in the open transaction."""
        rows, numbers = Rows(), {}
        for session, number, event in events:
            rows.add_event(session, event, self.settings.rules.version)
            numbers[session] = number
        await lifecycle.mark_stale(db, numbers)
        await log.append_events(db, rows, numbers)
        self.unload(numbers)

    async def recompute(self, stale: Revision) -> None:
        """Recompute one session in this process, and commit the result."""
        async with self.transaction() as db:
            began = time.monotonic()
            self.unload(await owners.assign_owners(db, stale.number))
            # There is none if the session has been forgotten meanwhile.
            for current in await lifecycle.current_revisions(db, [stale.id]):
                running = self.running.get(current.id)
                load = await self._loader(current.id, current.number)
                with closing(open_for_reading(self.database)) as reads:
                    result = await anyio.to_thread.run_sync(recompute, current, load, reads)
                await self._save_results(db, [result])
                if running:
                    spent = time.monotonic() - began
                    running.recompute_at = began + max(_RECOMPUTE_SECONDS, spent / _RECOMPUTE_SHARE)
                if result.rows and result.rows.final and result.ended:
                    self.unload([current.id])

    async def save_results(self, results: list[RecomputeResult]) -> None:
        """Commit sessions that workers have recomputed."""
        async with self.transaction() as db:
            self.unload(result.session.id for result in results if result.probed)
            await self._save_results(db, results)

    async def save_counts(self, made: list[counts.Count]) -> list[counts.Count]:
        """Commit sessions that workers have counted. Return the counts that were taken."""
        async with self.transaction() as db:
            numbers, saved = await counts.save(db, made)
            rows = Rows()
            rows.events.update((each.totals.overview.id, each.events) for each in saved)
            await log.append_events(db, rows, numbers)
        return saved

    async def stale_sessions(self, goal: Stage) -> list[Revision]:
        """Decide the owners of copies, which can make sessions stale, and return those due."""
        while not self.reading_history and (session := await self._next_undecided()):
            async with self.transaction() as db:
                self.unload(await owners.assign_owners(db, session))
        async with self._lock:
            return await lifecycle.stale_sessions(self.db, goal)

    def unload(self, sessions: Iterable[str]) -> None:
        """Drop these sessions from memory. Their next event loads them from the store."""
        for session in sessions:
            self.running.pop(session, None)

    def unload_idle(self) -> None:
        long_ago = time.monotonic() - _UNLOAD_SECONDS
        self.unload([name for name, each in self.running.items() if each.touched_at < long_ago])

    async def _check_wal_size(self) -> None:
        """Refuse to write while another program's open read makes the WAL grow without end."""
        if wal_size(self.database) > _MAX_WAL_BYTES and not await empty_wal(self.db, 200):
            raise UserError(
                f"Another program keeps a read of {self.database} open. "
                "Close it: recording then catches up."
            )

    async def _stream(self, session_id: str, number: int, events: list[AnyEvent]) -> None:
        try:
            running = await self._apply_events(session_id, number, events)
            analysis = Analysis(running.session, time.time())
            row = compute_overview(analysis)
            is_recent = row.live or analysis.now - (row.last_at or 0) < _HISTORY_SECONDS
            readings = compute_streamed(analysis)
            await lifecycle.save_streamed(self.db, number, row, readings, is_recent=is_recent)
        except sqlite3.Error:
            raise
        except Exception:  # noqa: BLE001 (one session must not stop the others)
            # Its events are kept. Recomputing it meets the error again, and reports it.
            self.unload([session_id])

    async def _apply_events(
        self, session_id: str, number: int, events: list[AnyEvent]
    ) -> RunningSession:
        now = time.monotonic()
        running = self.running.get(session_id)
        if running is None:
            session = (await self._loader(session_id, number))()
            copied = await copies.copied_keys(self.db, number) if session.forked else set()
            running = RunningSession(session, copied, now, now + _RECOMPUTE_SECONDS)
            self.running[session_id] = running
        else:
            running.session.apply(e for e in events if (e.kind, e.id) not in running.copied)
            running.touched_at = now
        if any(_needs_recomputing_now(running.session, event) for event in events):
            running.recompute_at = now
        return running

    async def _loader(self, session_id: str, number: int) -> Callable[[], Session]:
        """Return a function that gives the session, and that may be called in a thread."""
        if running := self.running.get(session_id):
            return lambda: running.session
        rows = await self.db.run(SESSION_ROWS, number)
        return partial(build_session, session_id, rows, self.settings.signal_config)

    async def _next_undecided(self) -> int | None:
        async with self._lock:
            return await owners.next_undecided(self.db)

    async def _save_results(self, db: Db, results: list[RecomputeResult]) -> None:
        written = await derived.write_recomputed(db, [each.rows for each in results if each.rows])
        probed = Rows()
        for result in results:
            if result.rows is None:
                # Log only the start of the id, which `store forget` can't remove from a log.
                short_id = result.session.id[:8]
                logger.error("Could not recompute session %s\n%s", short_id, result.error)
                await derived.record_failure(db, result.session, time.time())
            elif result.session.id in written:
                for event in result.probed:
                    probed.add_event(result.session.id, event, self.settings.rules.version)
        await log.append_events(db, probed, written)


def _partly_read_sessions(rows: Rows) -> set[str | None]:
    return {rows.session_of.get(log.path) for log, _ in rows.sources if not log.is_finished}


def _needs_recomputing_now(session: Session, event: AnyEvent) -> bool:
    """Return whether the event is the end, or a compaction whose snapshot may be overwritten."""
    if not isinstance(event, Compacted):
        return isinstance(event, Lifecycle | StatusSeen) and session.has_ended
    profiles = session.config.profiles.by_name
    names = plugins(Analysis(session, 0))
    return any(name in profiles and profiles[name].snapshot for name in names)

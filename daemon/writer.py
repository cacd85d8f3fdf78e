"""The one writer: every transaction, and the running sessions that it keeps in memory."""

import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import anyio
from ctxstats.core.errors import UserError
from ctxstats.core.files import sync_to_disk
from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.ingest.logfile import is_finished
from ctxstats.daemon.recompute import RecomputeResult, recompute
from ctxstats.daemon.subscription import Commits
from ctxstats.events.types import AnyEvent, Compacted, Lifecycle, Step
from ctxstats.settings.loading import Settings
from ctxstats.signals.analysis.presence import plugins
from ctxstats.signals.compute import compute_overview, compute_streamed
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from ctxstats.store import copies, derived, log, owners
from ctxstats.store.connection import Db, transaction
from ctxstats.store.database import open_for_reading, wal_of
from ctxstats.store.derived import Stale
from ctxstats.store.replay import SESSION_ROWS, build_session
from ctxstats.store.rows import Rows, events_of
from ctxstats.store.space import empty_wal, wal_size

logger = logging.getLogger(__name__)

_SETTLE_SECONDS = 3
_SETTLE_SHARE = 0.02
"""Of the daemon's time, at most, goes to working out one running session in full."""

_LARGEST_WAL = 128_000_000
_IDLE_SECONDS = 600
_HISTORY_SECONDS = 3600


@dataclass
class Running:
    """Times are monotonic."""

    session: Session
    copied: set[tuple[str, str]]
    """Events that another session owns, and that come again whenever the log is read again."""
    touched_at: float
    settle_at: float


class Writer:
    def __init__(self, db: Db, settings: Settings, database: Path) -> None:
        self.db = db
        self._database = database
        self.settings = settings
        self.running: dict[str, Running] = {}
        self.commits = Commits()
        self.reading_history = False
        """While it is, owners are decided only for running sessions: more copies may follow."""
        # Fair, so a live event waits for one transaction of an import at most.
        self._turn = anyio.Lock()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Db]:
        async with self._turn:
            await self._refuse_an_endless_wal()
            try:
                async with transaction(self.db):
                    yield self.db
            except Exception:
                # Memory may now be ahead of the log.
                self.running.clear()
                raise
            self.commits.announce()

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[Db]:
        """For what SQLite can't do inside a transaction."""
        async with self._turn:
            yield self.db

    async def sync(self) -> None:
        """Make every commit so far outlast a power cut. A commit alone does not wait for the disk.

        What has left the WAL was synced by its checkpoint. Other transactions go on meanwhile.
        """
        await anyio.to_thread.run_sync(sync_to_disk, wal_of(self._database), self._database.parent)

    async def record(self, batch: Batch) -> None:
        """Commit live events together with the readings that they change."""
        if not batch.rows:
            return
        async with self.transaction() as db:
            appended = await log.append(db, batch.rows, time.time())
            self.unload(appended.sharers | appended.outdated)
            # Read in part, a fork has no lines of its own, and would pass for its parent.
            half_read = appended.sharers & _with_more_to_read(batch.rows)
            for session_id, number in appended.numbers.items():
                if session_id in half_read:
                    continue
                if session_id not in self.running:
                    self.unload(await owners.assign_owners(db, number))
                await self._stream(session_id, number, batch.events[session_id])

    async def append(self, rows: Rows) -> None:
        """Commit history. Its sessions are left stale, to be worked out once."""
        async with self.transaction() as db:
            appended = await log.append(db, rows, time.time())
            await log.owe_summaries(db, appended.numbers.values())
            self.unload(appended.sharers | appended.outdated)
            # Unloaded, a running one would be loaded whole again after each piece of its log.
            for session_id in appended.numbers.keys() & self.running.keys():
                events = events_of(rows.events[session_id])
                await self._stream(session_id, appended.numbers[session_id], events)

    async def settle(self, stale: Stale) -> None:
        """Work one session out in this process."""
        async with self.transaction() as db:
            began = time.monotonic()
            self.unload(await owners.assign_owners(db, stale.number))
            if current := await derived.refreshed(db, stale):
                running = self.running.get(current.id)
                load = await self._loader(current.id, current.number)
                with closing(open_for_reading(self._database)) as reads:
                    result = await anyio.to_thread.run_sync(recompute, current, load, reads)
                await self._write(db, [result])
                if running:
                    spent = time.monotonic() - began
                    running.settle_at = began + max(_SETTLE_SECONDS, spent / _SETTLE_SHARE)
                if result.rows and result.rows.final and result.ended:
                    self.unload([current.id])

    async def write(self, results: list[RecomputeResult]) -> None:
        async with self.transaction() as db:
            self.unload(result.session.id for result in results if result.probed)
            await self._write(db, results)

    async def stale_sessions(self) -> list[Stale]:
        """Owners are decided first, since a session that wins or loses a message becomes stale."""
        while not self.reading_history and (session := await self._next_undecided()):
            async with self.transaction() as db:
                self.unload(await owners.assign_owners(db, session))
        async with self._turn:
            return await derived.stale_sessions(self.db)

    async def resting_sessions(self, idle_since: float) -> list[str]:
        async with self._turn:
            return await derived.resting_sessions(self.db, idle_since)

    def unload(self, sessions: Iterable[str]) -> None:
        for session in sessions:
            self.running.pop(session, None)

    def unload_idle(self) -> None:
        long_ago = time.monotonic() - _IDLE_SECONDS
        self.unload([name for name, each in self.running.items() if each.touched_at < long_ago])

    async def _refuse_an_endless_wal(self) -> None:
        """Beside a reader that never ends, each commit would take more of the disk."""
        if wal_size(self._database) > _LARGEST_WAL and not await empty_wal(self.db, 200):
            raise UserError(
                f"Another program keeps a read of {self._database} open. "
                "Close it: recording then catches up."
            )

    async def _stream(self, session_id: str, number: int, events: list[AnyEvent]) -> None:
        try:
            running = await self._advance(session_id, number, events)
            analysis = Analysis(running.session, time.time())
            row = compute_overview(analysis)
            is_current = row.live or analysis.now - (row.last_at or 0) < _HISTORY_SECONDS
            await derived.write_streamed(
                self.db, number, row, compute_streamed(analysis), is_current
            )
        except sqlite3.Error:
            raise
        except Exception:  # noqa: BLE001 (the border of one session)
            # Its events are kept. Working it out meets the fault again, and reports it.
            self.unload([session_id])

    async def _advance(self, session_id: str, number: int, events: list[AnyEvent]) -> Running:
        now = time.monotonic()
        running = self.running.get(session_id)
        if running is None:
            session = (await self._loader(session_id, number))()
            copied = await copies.copied_keys(self.db, number) if session.forked else set()
            running = Running(session, copied, now, now + _SETTLE_SECONDS)
            self.running[session_id] = running
        else:
            running.session.apply(e for e in events if (e.kind, e.id) not in running.copied)
            running.touched_at = now
        if any(_needs_settling_now(running.session, event) for event in events):
            running.settle_at = now
        return running

    async def _loader(self, session_id: str, number: int) -> Callable[[], Session]:
        if running := self.running.get(session_id):
            return lambda: running.session
        rows = list(await self.db.execute_fetchall(SESSION_ROWS, (number,)))
        return partial(build_session, session_id, rows, self.settings.signal_config)

    async def _next_undecided(self) -> int | None:
        async with self._turn:
            return await owners.next_undecided(self.db)

    async def _write(self, db: Db, results: list[RecomputeResult]) -> None:
        written = await derived.write_recomputed(db, [each.rows for each in results if each.rows])
        probed = Rows()
        for result in results:
            if result.rows is None:
                # Not the whole id, which `store forget` could not take out of the log.
                logger.error("Could not work out session %.8s\n%s", result.session.id, result.fault)
                await derived.give_up(db, result.session, time.time())
            elif result.session.id in written:
                for event in result.probed:
                    probed.add_event(result.session.id, event, self.settings.rules.version)
        await log.append_events(db, probed, written)


def _with_more_to_read(rows: Rows) -> set[str | None]:
    return {rows.session_of.get(log.path) for log, _ in rows.sources if not is_finished(log)}


def _needs_settling_now(session: Session, event: AnyEvent) -> bool:
    """The end is owed a summary, and a plugin may overwrite its snapshot at the next compaction."""
    if not isinstance(event, Compacted):
        return isinstance(event, Lifecycle) and event.step is Step.ENDED
    profiles = session.config.profiles.by_name
    return any(
        name in profiles and profiles[name].snapshot for name in plugins(Analysis(session, 0))
    )

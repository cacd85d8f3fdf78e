"""Everything that the writer can be asked to do. The daemon and a lone command share it."""

import logging
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from sqlite3 import Connection
from typing import Protocol, runtime_checkable

import anyio
from ctxstats.core import spool_limit
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.daemon.awaiting import due_sessions
from ctxstats.daemon.backlog import Backlog
from ctxstats.daemon.ingest import spool
from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.project_grouping import identify_projects
from ctxstats.daemon.settings_stamp import settings_stamp
from ctxstats.daemon.state_folder import network_warning, remove_leftovers, save_initial_scope
from ctxstats.daemon.tailer import Tailer
from ctxstats.daemon.writer import Writer
from ctxstats.events.redaction.repeats import Fingerprint
from ctxstats.events.types import SessionMetadata
from ctxstats.hooks.install import scope
from ctxstats.settings.loading import PriceLookup, Settings
from ctxstats.signals import price_list
from ctxstats.signals.report import Overview, Report
from ctxstats.store import bookkeeping, derived, log
from ctxstats.store.connection import connect
from ctxstats.store.database import open_for_reading
from ctxstats.store.projects import are_identified
from ctxstats.store.redacting import add_secrets
from ctxstats.store.sessions import load_report

logger = logging.getLogger(__name__)

_MOST_SETTLED_IN_PASSING = 25


class Follower(Protocol):
    def on_session_idle(self, report: Report, config: Config) -> None:
        """The session has ended or gone idle. It may be told more than once."""

    def on_session_forgotten(self, session: str, config: Config) -> None: ...


@runtime_checkable
class FindsSecrets(Protocol):
    """A follower that sees text of a session which the recorder does not."""

    def secrets_of(self, session: Overview) -> list[Fingerprint]: ...


class Recorder:
    def __init__(
        self,
        paths: Paths,
        writer: Writer,
        followers: Sequence[Follower],
        reads: Connection,
        tailers_reads: Connection,
    ) -> None:
        self.paths = paths
        self.writer = writer
        self.reads = reads
        self.followers = followers
        self.backlog = Backlog(writer, paths.database)
        self.tailer = Tailer(paths, writer, self.backlog, tailers_reads)
        self.warning: str | None = None
        self.pruning_turn = anyio.Lock()
        self._store_file = paths.database.stat()
        self._stamp = ""
        self._settings_turn = anyio.Lock()
        self._spool_turn = anyio.Lock()
        self._settle_turn = anyio.Lock()
        self.redaction_turn = anyio.Lock()

    @property
    def store_is_in_place(self) -> bool:
        """False once the file that we write to has been moved aside or deleted."""
        try:
            return os.path.samestat(self._store_file, self.paths.database.stat())
        except OSError:
            return False

    async def catch_up(self, *, sweep: bool) -> None:
        """Do all that is waiting, but for what is so large that it goes to the backlog."""
        await self.take_spool()
        if not sweep:
            self.tailer.notice_unwatched()
        await self.tailer.read_new(sweep=sweep)
        if due := due_sessions(self.reads):
            async with self.writer.transaction() as db:
                await derived.stop_awaiting(db, due)
        await self.settle(everything=True)

    async def take_spool(self) -> None:
        async with self._spool_turn:
            files = await anyio.to_thread.run_sync(spool.pending_files, self.paths.spool)
            # After the listing, so that `text = false` holds for the very next event.
            await self.reload_settings()
            while files and self.store_is_in_place:
                batch, taken = await anyio.to_thread.run_sync(self._read_spool, files)
                events = (event for own in batch.events.values() for event in own)
                logs = {e.log for e in events if isinstance(e, SessionMetadata) and e.log}
                await self.tailer.follow_sessions(logs)
                await self.writer.record(batch)
                if batch.must_sync:
                    await self.writer.sync()
                spool.remove(taken)
                spool_limit.count_dropped(self.paths, batch.empty_payloads)

    async def settle(self, *, everything: bool) -> None:
        """Work out stale sessions: all of them, or of the running ones just those that are due."""
        await self.tailer.note_rereading_done()
        await self.tailer.read_names()
        async with self._settle_turn:
            running, now = self.writer.running, time.monotonic()
            stale = await self.writer.stale_sessions()
            for each in stale:
                if each.id in running and (everything or running[each.id].settle_at <= now):
                    await self.writer.settle(each)
            # Asked again, since settling a fork can make its parent stale.
            others = stale and [
                s for s in await self.writer.stale_sessions() if s.id not in running
            ]
            if len(others) > _MOST_SETTLED_IN_PASSING and not self.backlog.busy:
                self.backlog.add()
            for each in [] if self.backlog.busy else others:
                await self.writer.settle(each)
            # Not after each batch of an import, unless somebody asks.
            if (everything or not self.backlog.busy) and not are_identified(self.reads, self.paths):
                await identify_projects(self.writer, self.paths)
            await self._tell_followers()

    async def reload_settings(self) -> None:
        """Take up a changed configuration or profile. A broken one leaves the last in force."""
        async with self._settings_turn:
            if (stamp := settings_stamp(self.paths)) != self._stamp:
                await self._load_settings(stamp)
                self._stamp = stamp

    def _read_spool(self, files: list[str]) -> tuple[Batch, list[str]]:
        return spool.read_batch(
            files, self.writer.settings.rules, time.time(), scope.load(self.paths)
        )

    async def _load_settings(self, stamp: str) -> None:
        try:
            settings = Settings.load(self.paths, self.writer.settings.look_up)
        except UserError as error:
            self.warning = f"{error} The previous settings stay in force."
            logger.warning("%s", self.warning)
            return
        problems = [*settings.profiles.problems, network_warning(self.paths.state)]
        self.warning = " ".join(str(each) for each in problems if each) or None
        version = settings.readings_version()
        async with self.writer.transaction() as db:
            self.writer.settings = settings
            self.writer.running.clear()
            if bookkeeping.read_note(self.reads, "readings_version") != version:
                await derived.mark_all_stale(db)
                await log.set_note(db, "readings_version", version)
            await log.set_note(db, "reader_version", settings.rules.version)
            await log.set_note(db, "settings_stamp", "" if self.warning else stamp)

    async def _tell_followers(self) -> None:
        config = self.writer.settings.config
        idle_since = time.time() - 60 * config.summaries.idle_minutes
        for session in await self.writer.resting_sessions(idle_since):
            async with self.writer.transaction() as db:
                report = load_report(self.reads, session)
                for follower in self.followers:
                    if isinstance(follower, FindsSecrets):
                        found = await anyio.to_thread.run_sync(follower.secrets_of, report.session)
                        self.writer.unload(await add_secrets(db, session, found) if found else ())
                    try:
                        await anyio.to_thread.run_sync(follower.on_session_idle, report, config)
                    except Exception as error:  # noqa: BLE001 (the border of one follower)
                        # Not the whole id, which `store forget` could not take out of the log.
                        cause = f"{type(error).__name__}: {error}".replace(session, session[:8])
                        logger.warning("After session %.8s: %s", session, cause)
                await derived.mark_rested(db, session)


@asynccontextmanager
async def open_recorder(
    paths: Paths, followers: Sequence[Follower], look_up: PriceLookup = price_list.look_up
) -> AsyncIterator[Recorder]:
    """The caller holds the writer's lock."""
    remove_leftovers(paths)
    settings = Settings.load(paths, look_up)
    async with connect(paths.database) as db:
        with (
            closing(open_for_reading(paths.database)) as reads,
            closing(open_for_reading(paths.database)) as tailers_reads,
        ):
            # On a full disk, questions and pruning must still work.
            with suppress(UserError):
                save_initial_scope(paths, reads)
            yield Recorder(
                paths, Writer(db, settings, paths.database), followers, reads, tailers_reads
            )

"""The recorder: it moves events from the spool and the logs to the store, and on to listeners.

The daemon has one for as long as it runs. With no daemon, a command opens its own.
"""

import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from sqlite3 import Connection

import anyio
from anyio import to_thread

from ..core import spool_limit
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.stages import Stage
from ..events.collector import Collector
from ..events.types import SessionMetadata
from ..hooks.install import scope
from ..settings.loading import PriceLookup, Settings
from ..settings.stamp import settings_stamp
from ..signals import price_list
from ..store import bookkeeping, derived, lifecycle, packing
from ..store.connection import connect
from ..store.database import open_for_reading
from ..store.lock import is_in_place
from ..store.projects import is_grouping_current
from ..store.redacting import add_secrets
from ..store.rows import Batch
from ..store.sessions import load_report
from .backlog import Backlog
from .client_processes import ProcessWatcher
from .ingest import spool
from .listeners import Listener
from .listeners.alerts import Alerts
from .listeners.guard_data import GuardData
from .listeners.runtime_data import RuntimeData
from .listeners.status_file import StatusFile
from .listeners.summaries import Summaries
from .listeners.team_push import TeamPushes
from .project_grouping import group_projects
from .scale_sharing import share_scales
from .state_folder import network_warning, remove_leftovers, save_initial_scope
from .tailer import Tailer
from .writer import Writer

logger = logging.getLogger(__name__)

_MAX_INLINE_SESSIONS = 25  # More stale sessions than this go to the backlog's worker processes.


class Recorder:
    def __init__(
        self,
        paths: Paths,
        writer: Writer,
        listeners: Sequence[Listener],
        read_db: Connection,
        tailer_db: Connection,
    ) -> None:
        self.paths = paths
        self.writer = writer
        self.read_db = read_db  # Read-only, so it sees only what has been committed.
        self.listeners = listeners
        self.runtime_data = RuntimeData(paths)
        self.backlog = Backlog(writer, read_db)
        self.processes = ProcessWatcher()
        self.tailer = Tailer(paths, writer, self.backlog, tailer_db)
        self.warning: str | None = None  # What is wrong with the settings, for the next command.
        self.is_daemon = True  # False in a command, whose background work ends with it.
        self.pruning_lock = anyio.Lock()
        self.redaction_lock = anyio.Lock()
        self._store_file = paths.database.stat()
        self._stamp = ""
        self._settings_lock = anyio.Lock()
        self._spool_lock = anyio.Lock()
        self._recompute_lock = anyio.Lock()

    @property
    def store_is_in_place(self) -> bool:
        return is_in_place(self._store_file, self.paths.database)

    async def catch_up(self, *, sweep: bool) -> None:
        """Record and recompute what waits, or pass it to the backlog. A sweep checks every log."""
        await self.ingest_spool()
        await self.watch_processes()
        if not sweep:
            self.tailer.notice_unwatched()
        await self.tailer.read_new(sweep=sweep)
        if due := lifecycle.due_for_commit_check(self.read_db):
            async with self.writer.transaction() as db:
                await lifecycle.mark_for_commit_check(db, due)
        await self.recompute_stale(everything=True)

    async def ingest_spool(self) -> None:
        """Record the spool's files, and delete each once its events are committed."""
        async with self._spool_lock:
            files = await to_thread.run_sync(spool.pending_files, self.paths.spool)
            # Reload after the listing, so that `text = false` holds for the very next event.
            await self.reload_settings()
            while files and self.store_is_in_place:
                batch, taken = await to_thread.run_sync(self._read_spool, files)
                events = (event for own in batch.events.values() for event in own)
                logs = {e.log for e in events if isinstance(e, SessionMetadata) and e.log}
                await self.tailer.follow_sessions(logs)
                await self.writer.record(batch)
                if batch.must_sync:
                    await self.writer.sync()
                spool.remove(taken)
                spool_limit.count_dropped(self.paths, batch.empty_payloads)

    async def watch_processes(self) -> None:
        """Record what the running clients' processes show, where that has changed."""
        async with self._spool_lock:
            found = self.processes.look(self.read_db, is_wanted=self.paths.hook_script.exists())
            if not found:
                return
            collector, batch = Collector(self.writer.settings.rules), Batch()
            for session, seen in found:
                collector.add(session, seen)
            batch.add(collector, "processes")
            try:
                await self.writer.record(batch)
            except BaseException:
                self.processes.start_over()
                raise

    async def recompute_stale(self, *, everything: bool) -> None:
        """Recompute stale sessions, regroup projects, and tell listeners of idle sessions."""
        await self.tailer.note_rereading_done()
        await self.tailer.read_titles()
        async with self._recompute_lock:
            await self._recompute_due(everything)
            # During an import, the backlog shares the scales as its last step.
            is_whole = not self.backlog.busy and self.backlog.reached is Stage.SIGNALS
            if is_whole and await share_scales(self.writer, self.read_db):
                await self._recompute_due(everything)
            # Don't regroup projects after each batch of an import, unless somebody asks.
            may_regroup = everything or not self.backlog.busy
            if may_regroup and not is_grouping_current(self.read_db, self.paths):
                await group_projects(self.writer, self.paths)
            await self._notify_idle_sessions()

    async def _recompute_due(self, everything: bool) -> None:
        running, now, backlog = self.writer.running, time.monotonic(), self.backlog
        # What is counted waits for the backlog to come to it.
        goal = Stage.TOTALS if backlog.busy else backlog.goal
        stale = await self.writer.stale_sessions(goal)
        for each in stale:  # Without `everything`, a running session is left until it is due.
            if each.id in running and (everything or running[each.id].recompute_at <= now):
                await self.writer.recompute(each)
        # Ask again, since recomputing a fork can make its parent stale.
        stale = stale and await self.writer.stale_sessions(goal)
        others = [each for each in stale if each.id not in running]
        counted = bookkeeping.counted_stage(self.read_db)
        if backlog.busy:
            if backlog.reached >= Stage.TOTALS and (others or counted < Stage.TOTALS):
                backlog.add()
        elif len(others) > _MAX_INLINE_SESSIONS or counted < backlog.goal:
            backlog.add()
        else:
            for each in others:
                await self.writer.recompute(each)

    async def reload_settings(self) -> None:
        """Load the settings again if they have changed. Broken ones leave the last in force."""
        async with self._settings_lock:
            if (stamp := settings_stamp(self.paths)) != self._stamp:
                await self._load_settings(stamp)
                self._stamp = stamp

    def _read_spool(self, files: list[str]) -> tuple[Batch, list[str]]:
        rules = self.writer.settings.rules
        return spool.read_batch(files, rules, time.time(), scope.load(self.paths))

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
            if bookkeeping.read_note(self.read_db, "readings_version") != version:
                await derived.invalidate_all(db)
                await db.set_note("readings_version", version)
            await db.set_note("reader_version", settings.rules.version)
            await db.set_note("settings_stamp", "" if self.warning else stamp)

    async def _notify_idle_sessions(self) -> None:
        config = self.writer.settings.config
        quiet_since = time.time() - 60 * config.summaries.idle_minutes
        async with self.writer.exclusively() as db:
            idle = await lifecycle.newly_idle_sessions(db, quiet_since)
        for session in idle:
            async with self.writer.transaction() as db:
                report = load_report(self.read_db, session)
                for listener in self.listeners:
                    if found := await to_thread.run_sync(listener.secrets_of, report.session):
                        self.writer.unload(await add_secrets(db, {session}, set(found)))
                    try:
                        await to_thread.run_sync(listener.on_session_idle, report, config)
                    except Exception as error:  # noqa: BLE001 (it must not stop the others)
                        # Shorten the id, which `store forget` can't remove from a log.
                        cause = f"{type(error).__name__}: {error}".replace(session, session[:8])
                        logger.warning("After session %.8s: %s", session, cause)
                await packing.pack_session(db, session)
                await lifecycle.mark_idle(db, session)


def all_listeners(paths: Paths) -> list[Listener]:
    """Return one of each listener, in the order in which they are called."""
    kinds = (Summaries, StatusFile, Alerts, RuntimeData, GuardData, TeamPushes)
    return [kind(paths) for kind in kinds]


@asynccontextmanager
async def open_recorder(
    paths: Paths, listeners: Sequence[Listener], look_up: PriceLookup = price_list.look_up
) -> AsyncIterator[Recorder]:
    """Open the store, creating or migrating it. The caller holds the writer's lock."""
    remove_leftovers(paths)
    settings = Settings.load(paths, look_up)
    async with connect(paths.database) as db:
        with (
            closing(open_for_reading(paths.database)) as read_db,
            closing(open_for_reading(paths.database)) as tailer_db,
        ):
            # On a full disk, questions and pruning must still work.
            with suppress(UserError):
                save_initial_scope(paths, read_db)
            writer = Writer(db, settings, paths.database)
            yield Recorder(paths, writer, listeners, read_db, tailer_db)

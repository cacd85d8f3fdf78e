"""Following the clients' logs: choosing which to look at, and recording what is new in them."""

import math
import os
import time
from collections.abc import Iterable
from itertools import islice
from sqlite3 import Connection

import anyio
from anyio import to_thread

from ..clients.registry import host_app_at, log_suffixes
from ..core.paths import Paths
from ..core.stages import Stage
from ..hooks.install import scope
from ..store import bookkeeping, lifecycle, log
from ..store.rows import Batch
from .backlog import Backlog
from .ingest import discovery
from .ingest.discovery import LogFile, changed_logs, find_logs, indexes_beside, session_logs
from .ingest.logfile import read_next
from .ingest.sweep import REREAD_BY, followed_roots, outdated_imports, sweep_logs
from .ingest.title_index import read_titles
from .writer import Writer

_MAX_INLINE_FILES = 100
_MAX_CHEAP_SWEEP_FILES = 500
_CHUNK_BYTES = 500_000
_LISTING_SHARE = 0.01  # The most of the daemon's time that goes to listing subagents' logs.


class Tailer:
    """Reads small changes itself, and passes large ones to the backlog."""

    def __init__(self, paths: Paths, writer: Writer, backlog: Backlog, db: Connection) -> None:
        self._paths = paths
        self._scope = scope.load(paths)
        self._writer = writer
        self._backlog = backlog
        self._db = db  # Not shared: while a thread reads, other users would see an old snapshot.
        self._noticed: set[str] = set()
        self._watched: set[str] = set()
        self._imported_indexes: set[str] = set()
        self._swept_by = ""
        self._reread_by = bookkeeping.read_note(db, REREAD_BY)
        self._lock = anyio.Lock()
        self._roots = bookkeeping.roots(db)
        self._list_subagents_at = 0.0
        self.sweep_is_cheap = True

    @property
    def followed(self) -> list[str]:
        return followed_roots(self._roots, self._scope)

    @property
    def watchable(self) -> list[str]:
        """The followed roots, except a host app's, where a watcher would walk the user's files."""
        return [root for root in self.followed if host_app_at(root) is None]

    def notice(self, paths: Iterable[str]) -> None:
        """Have the next read look at these paths, which a watcher has reported."""
        suffixes = log_suffixes()
        self._watched.update(p for p in paths if p.endswith(suffixes) or os.path.isdir(p))

    def notice_unwatched(self) -> None:
        """Have the next read look through the followed roots that no watcher covers."""
        self._watched.update(set(self.followed).difference(self.watchable))

    async def follow(self, roots: Iterable[str], since: float) -> None:
        """From now on, read the logs below these roots that were written after `since`."""
        if wider := [r for r in roots if r not in self._roots or since < self._roots[r]]:
            async with self._writer.transaction() as db:
                await log.remember_roots(db, wider, since)
            # Remember them only once committed: after a full disk, they must be written again.
            self._roots.update(dict.fromkeys(wider, since))

    async def follow_sessions(self, transcripts: Iterable[str]) -> None:
        """Remember where hooked sessions write their logs, before their spool files are deleted."""
        for transcript in filter(discovery.is_transcript, transcripts):
            self._noticed.add(os.path.realpath(transcript))
            root = discovery.log_root(transcript)
            # The logs beside it wait for an `import`: the hooks may be meant for one project alone.
            await self.follow([root], since=0 if root == transcript else math.inf)

    async def read_new(self, *, sweep: bool = False, asked: bool = True) -> None:
        """Read the running sessions' logs and those noticed; on a sweep, look at every log."""
        async with self._lock:
            if asked:
                self._list_subagents_at = 0
            self._scope = scope.load(self._paths)
            watched, self._watched = self._watched, set()
            self._noticed.update(watched if self._scope.follows_folders else ())
            if self._scope.stopped:
                self._noticed.clear()
                return
            # A new reader or profile reads again all the logs that still exist.
            reader = self._writer.settings.rules.version
            sweep = sweep or self._swept_by != reader
            noticed, self._noticed = self._noticed, set()
            # The backlog may already be past the place where one of its logs has grown.
            self._noticed.update(filter(self._backlog.holds, noticed))
            try:
                await self._read_changed(noticed, sweep)
            except BaseException:
                self._noticed |= noticed
                raise
            self._swept_by = reader

    async def read_history(self, places: list[str]) -> int:
        """Read all that is new in these places, or queue it. Return the number of logs."""
        async with self._lock:
            logs = await to_thread.run_sync(self._logs_to_import, places)
            fresh = [each for each in logs if not self._backlog.holds(each.path)]
            # Workers take longer to start than a few small logs take to read.
            if _split(fresh)[1]:
                self._backlog.add(fresh)
            else:
                while fresh:
                    batch = await to_thread.run_sync(self._read_batch, fresh)
                    await self._writer.append(batch.rows)
        return len(logs)

    async def read_titles(self) -> None:
        """Read the clients' title indexes, once no log that may add a session is waiting."""
        if self._backlog.busy and self._backlog.reached < Stage.TOTALS:
            return
        async with self._lock:
            if indexes := self._imported_indexes | indexes_beside(self.followed):
                rules = self._writer.settings.rules
                batch = await to_thread.run_sync(read_titles, self._db, indexes, rules)
                if batch.rows:
                    await self._writer.append(batch.rows)
                self._imported_indexes.clear()

    async def note_rereading_done(self) -> None:
        """Spare later sweeps the search for logs outside the roots, once all have been reread."""
        reader = self._writer.settings.rules.version
        if self._swept_by == reader != self._reread_by and not self._backlog.busy:
            async with self._lock:
                if not await to_thread.run_sync(outdated_imports, self._db, reader):
                    async with self._writer.transaction() as db:
                        await db.set_note(REREAD_BY, reader)
                    self._reread_by = reader

    async def _read_changed(self, noticed: set[str], sweep: bool) -> None:
        # Memory alone would miss a session whose hook came just before a crash.
        places = set(lifecycle.active_transcripts(self._db))
        for running in self._writer.running.values():
            info = running.session.info
            # A report brings a session into memory too, whose log may have been imported once.
            if info.log and (info.live or discovery.is_below(info.log, self.followed)):
                places.add((info.cwd or "", info.log))
        transcripts = {each for folder, each in places if self._scope.admits(folder, each)}
        if not (sweep or noticed or transcripts):
            return
        logs = await to_thread.run_sync(self._changed_logs, transcripts, noticed, sweep)
        small, rest = _split([each for each in logs if not self._backlog.holds(each.path)])
        if rest:
            self._backlog.add(rest)
        while small:
            await self._writer.record(await to_thread.run_sync(self._read_batch, small))

    def _changed_logs(self, transcripts: set[str], noticed: set[str], sweep: bool) -> list[LogFile]:
        reader = self._writer.settings.rules.version
        began, lists_subagents = time.thread_time(), time.monotonic() >= self._list_subagents_at
        # A session's transcript comes first.
        limit = None if lists_subagents else 1
        wanted = [each for log in transcripts for each in islice(session_logs(log), limit)]
        wanted += [each for path in noticed for each in find_logs(path)]
        found = changed_logs(self._db, wanted, reader)
        if lists_subagents:
            pause = (time.thread_time() - began) / _LISTING_SHARE
            self._list_subagents_at = time.monotonic() + pause
        if sweep:
            swept = sweep_logs(self._db, self._scope, reader)
            found += swept.to_read
            self.sweep_is_cheap = swept.looked_at <= _MAX_CHEAP_SWEEP_FILES
        return list({each.path: each for each in found}.values())

    def _logs_to_import(self, places: list[str]) -> list[LogFile]:
        """Return the logs that have changed, or were unreadable: `chmod` changes no mtime."""
        logs = [each for place in places for each in find_logs(place)]
        self._imported_indexes |= indexes_beside(each.path for each in logs)
        index_names = discovery.indexes_by_name()
        logs = [each for each in logs if os.path.basename(each.path) not in index_names]
        unopened = bookkeeping.unreadable_logs(self._db)
        found = [each._replace(unread=each.size) for each in logs if each.path in unopened]
        found += changed_logs(self._db, logs, self._writer.settings.rules.version)
        return list({each.path: each for each in found}.values())

    def _read_batch(self, logs: list[LogFile]) -> Batch:
        """Read one transaction's worth of the last log, and take it off `logs` if it is done."""
        batch, each = Batch(), logs.pop()
        finished, _ = read_next(self._db, each, self._writer.settings.rules, batch, _CHUNK_BYTES)
        if not finished:
            logs.append(each)
        return batch


def _split(logs: list[LogFile]) -> tuple[list[LogFile], list[LogFile]]:
    """Split logs into the newest few megabytes, to read inline, and the rest, for the backlog."""
    kept: list[LogFile] = []
    rest, size = [], 0
    for each in sorted(logs, key=lambda each: -each.mtime_ns):
        if size + each.unread <= discovery.MAX_INLINE_BYTES and len(kept) < _MAX_INLINE_FILES:
            kept.append(each)
            size += each.unread
        else:
            rest.append(each)
    return kept, rest

"""Following the logs: which to look at, and reading what is new in them."""

import math
import os
import time
from collections.abc import Iterable
from itertools import islice
from sqlite3 import Connection

import anyio
from ctxstats.clients.claude.locations import log_root
from ctxstats.clients.registry import host_app_at, log_suffixes
from ctxstats.core.paths import Paths
from ctxstats.daemon.backlog import Backlog
from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.ingest.discovery import (
    LogFile,
    changed_logs,
    find_logs,
    is_transcript,
    session_logs,
)
from ctxstats.daemon.ingest.logfile import read_next
from ctxstats.daemon.ingest.sweep import (
    REREAD_BY,
    followed_roots,
    is_below,
    outdated_imports,
    sweep_logs,
)
from ctxstats.daemon.ingest.title_index import indexes_beside, is_title_index, read_titles
from ctxstats.daemon.writer import Writer
from ctxstats.hooks.install import scope
from ctxstats.store import bookkeeping, lifecycle, log

_MOST_BYTES_IN_PASSING = 4_000_000
_MOST_FILES_IN_PASSING = 100
_MOST_FILES_IN_A_CHEAP_SWEEP = 500
_CHUNK_BYTES = 500_000
_LISTING_SHARE = 0.01
"""Of the daemon's time, at most, goes to listing subagents' logs unasked."""


class Tailer:
    """`reads` is its own: it is used in threads, and would show other users an old snapshot."""

    def __init__(self, paths: Paths, writer: Writer, backlog: Backlog, reads: Connection) -> None:
        self._paths = paths
        self._scope = scope.load(paths)
        self._writer = writer
        self._backlog = backlog
        self._reads = reads
        self._noticed: set[str] = set()
        self._watched: set[str] = set()
        self._imported_indexes: set[str] = set()
        self._swept_by = ""
        self._reread_by = bookkeeping.read_note(reads, REREAD_BY)
        self._turn = anyio.Lock()
        self._roots = bookkeeping.roots(reads)
        self._list_subagents_at = 0.0
        self.sweep_is_cheap = True

    @property
    def followed(self) -> list[str]:
        return followed_roots(self._roots, self._scope)

    @property
    def watchable(self) -> list[str]:
        """The followed roots but for Claude Desktop's, where a watcher would walk users' files."""
        return [root for root in self.followed if host_app_at(root) is None]

    def notice(self, paths: Iterable[str]) -> None:
        """A watcher's event is only a wake-up: what changed is decided by looking."""
        self._watched.update(p for p in paths if p.endswith(log_suffixes()) or os.path.isdir(p))

    def notice_unwatched(self) -> None:
        """Have the next reading look through the followed roots that no watcher covers."""
        self._watched.update(set(self.followed).difference(self.watchable))

    async def follow(self, roots: Iterable[str], since: float) -> None:
        if wider := [r for r in roots if r not in self._roots or since < self._roots[r]]:
            async with self._writer.transaction() as db:
                await log.remember_roots(db, wider, since)
            # Only once committed: after a full disk, they must be written again.
            self._roots.update(dict.fromkeys(wider, since))

    async def follow_sessions(self, transcripts: Iterable[str]) -> None:
        """Remember where hooked sessions write, before the hook's word for it is deleted.

        The logs beside them wait for an `import`: the hooks may be meant for one project alone.
        """
        for transcript in filter(is_transcript, transcripts):
            self._noticed.add(os.path.realpath(transcript))
            root = log_root(transcript)
            await self.follow([root], since=0 if root == transcript else math.inf)

    async def read_new(self, *, sweep: bool = False, asked: bool = True) -> None:
        """Read the running sessions' logs and those noticed; on a sweep, look at every log."""
        async with self._turn:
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
        """Read all that is new in these places, or hand it to the backlog. Returns how many."""
        async with self._turn:
            logs = await anyio.to_thread.run_sync(self._worth_importing, places)
            fresh = [each for each in logs if not self._backlog.holds(each.path)]
            # Workers take longer to start than a few small logs take to read.
            if _split(fresh)[1]:
                self._backlog.add(fresh)
            else:
                while fresh:
                    batch = await anyio.to_thread.run_sync(self._read_some, fresh)
                    await self._writer.append(batch.rows)
        return len(logs)

    async def read_names(self) -> None:
        """Give Codex's sessions their names, once no log that may add a session is waiting."""
        if self._backlog.busy:
            return
        async with self._turn:
            if indexes := self._imported_indexes | indexes_beside(self.followed):
                rules = self._writer.settings.rules
                batch = await anyio.to_thread.run_sync(read_titles, self._reads, indexes, rules)
                if batch.rows:
                    await self._writer.append(batch.rows)
                self._imported_indexes.clear()

    async def note_rereading_done(self) -> None:
        """Spare later sweeps the search for logs outside the roots, once all have been reread."""
        reader = self._writer.settings.rules.version
        if self._swept_by == reader != self._reread_by and not self._backlog.busy:
            async with self._turn:
                if not await anyio.to_thread.run_sync(outdated_imports, self._reads, reader):
                    async with self._writer.transaction() as db:
                        await log.set_note(db, REREAD_BY, reader)
                    self._reread_by = reader

    async def _read_changed(self, noticed: set[str], sweep: bool) -> None:
        # Memory alone would miss a session whose hook came just before a crash.
        places = set(lifecycle.active_transcripts(self._reads))
        for running in self._writer.running.values():
            outline = running.session.info
            # A report brings a session into memory too, whose log may have been imported once.
            if outline.log and (outline.live or is_below(outline.log, self.followed)):
                places.add((outline.cwd or "", outline.log))
        transcripts = {each for folder, each in places if self._scope.admits(folder, each)}
        if not (sweep or noticed or transcripts):
            return
        logs = await anyio.to_thread.run_sync(self._changed, transcripts, noticed, sweep)
        small, rest = _split([each for each in logs if not self._backlog.holds(each.path)])
        if rest:
            self._backlog.add(rest)
        while small:
            await self._writer.record(await anyio.to_thread.run_sync(self._read_some, small))

    def _changed(self, transcripts: set[str], noticed: set[str], sweep: bool) -> list[LogFile]:
        reader = self._writer.settings.rules.version
        began, lists_subagents = time.thread_time(), time.monotonic() >= self._list_subagents_at
        # A session's transcript comes first.
        most = None if lists_subagents else 1
        wanted = [each for log in transcripts for each in islice(session_logs(log), most)]
        wanted += [each for path in noticed for each in find_logs(path)]
        found = changed_logs(self._reads, wanted, reader)
        if lists_subagents:
            pause = (time.thread_time() - began) / _LISTING_SHARE
            self._list_subagents_at = time.monotonic() + pause
        if sweep:
            swept = sweep_logs(self._reads, self._scope, reader)
            found += swept.to_read
            self.sweep_is_cheap = swept.looked_at <= _MOST_FILES_IN_A_CHEAP_SWEEP
        return list({each.path: each for each in found}.values())

    def _worth_importing(self, places: list[str]) -> list[LogFile]:
        """A log that failed is tried again too, since `chmod` changes neither size nor mtime."""
        logs = [each for place in places for each in find_logs(place)]
        self._imported_indexes |= indexes_beside(each.path for each in logs)
        logs = [each for each in logs if not is_title_index(each.path)]
        unopened = bookkeeping.unreadable_logs(self._reads)
        found = [each._replace(unread=each.size) for each in logs if each.path in unopened]
        found += changed_logs(self._reads, logs, self._writer.settings.rules.version)
        return list({each.path: each for each in found}.values())

    def _read_some(self, logs: list[LogFile]) -> Batch:
        """One transaction's worth, taken off `logs`."""
        batch, each = Batch(), logs.pop()
        if not read_next(
            self._reads, each, self._writer.settings.rules, batch, _CHUNK_BYTES
        ).finished:
            logs.append(each)
        return batch


def _split(logs: list[LogFile]) -> tuple[list[LogFile], list[LogFile]]:
    """The newest few megabytes, to read in passing, and the rest, which is for the workers."""
    kept: list[LogFile] = []
    rest, size = [], 0
    for each in sorted(logs, key=lambda each: -each.mtime_ns):
        if size + each.unread <= _MOST_BYTES_IN_PASSING and len(kept) < _MOST_FILES_IN_PASSING:
            kept.append(each)
            size += each.unread
        else:
            rest.append(each)
    return kept, rest

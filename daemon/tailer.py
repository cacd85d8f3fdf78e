"""Following the logs: which to look at, and reading what is new in them."""

import os
import time
from collections.abc import Iterable
from sqlite3 import Connection

import anyio

from ..store import bookkeeping, log
from .backlog import Backlog
from .batch import Batch
from .discovery import LOG_SUFFIXES, LogFile, changed, find_logs, root_of, session_logs
from .resume import read_next
from .writer import Writer

_MOST_BYTES_IN_PASSING = 4_000_000
_CHUNK_BYTES = 500_000


class Tailer:
    def __init__(self, writer: Writer, backlog: Backlog, reads: Connection) -> None:
        self._writer = writer
        self._backlog = backlog
        self._reads = reads
        self._noticed: set[str] = set()
        self._swept_by = ""
        self._turn = anyio.Lock()
        self.roots = bookkeeping.roots(reads)

    def notice(self, paths: Iterable[str]) -> None:
        """A watcher's event is only a wake-up: what changed is decided by looking."""
        self._noticed.update(p for p in paths if p.endswith(LOG_SUFFIXES) or os.path.isdir(p))

    async def follow(self, roots: Iterable[str], since: float) -> None:
        if wider := [root for root in roots if since < self.roots.get(root, float("inf"))]:
            async with self._writer.transaction() as db:
                await log.remember_roots(db, wider, since)
            self.roots.update(dict.fromkeys(wider, since))

    async def follow_sessions(self, transcripts: Iterable[str]) -> None:
        """Remember where hooked sessions write, before the hook's word for it is deleted."""
        for transcript in (path for path in transcripts if path.endswith(".jsonl")):
            root = root_of(transcript)
            await self.follow([root], since=0 if root == transcript else time.time())

    async def read_new(self, *, sweep: bool = False) -> None:
        """Read the running sessions' logs and those noticed; on a sweep, look at every log."""
        async with self._turn:
            # A new reader or profile reads again all the logs that still exist.
            sweep = sweep or self._swept_by != self._writer.setup.rules.version
            self._swept_by = self._writer.setup.rules.version
            noticed, self._noticed = self._noticed, set()
            sessions = [running.session.outline for running in self._writer.running.values()]
            transcripts = {outline.log for outline in sessions if outline.log}
            if not (sweep or noticed or transcripts):
                return
            logs = await anyio.to_thread.run_sync(self._changed, transcripts, noticed, sweep)
            small = self._hand_over_large(
                [each for each in logs if not self._backlog.holds(each.path)]
            )
            while small:
                await self._writer.record(await anyio.to_thread.run_sync(self._read_some, small))

    async def read_history(self, places: list[str]) -> int:
        """Hand all that is new in these files and folders to the backlog. Returns how many."""
        async with self._turn:
            logs = await anyio.to_thread.run_sync(self._changed, set(), set(places), False)
            if fresh := [each for each in logs if not self._backlog.holds(each.path)]:
                self._backlog.add(fresh)
        return len(logs)

    def _changed(self, transcripts: set[str], noticed: set[str], sweep: bool) -> list[LogFile]:
        reader = self._writer.setup.rules.version
        wanted = [each for transcript in transcripts for each in session_logs(transcript)]
        wanted += [each for path in noticed for each in find_logs(path)]
        found = changed(self._reads, wanted, reader)
        if sweep:
            for root, since in list(self.roots.items()):
                found += changed(self._reads, find_logs(root), reader, since)
        return list({each.path: each for each in found}.values())

    def _hand_over_large(self, logs: list[LogFile]) -> list[LogFile]:
        """Keep the newest few megabytes. The rest is history, and goes to the workers."""
        kept: list[LogFile] = []
        rest, size = [], 0
        for each in sorted(logs, key=lambda each: -each.mtime_ns):
            if size + each.unread <= _MOST_BYTES_IN_PASSING and len(kept) < 100:
                kept.append(each)
                size += each.unread
            else:
                rest.append(each)
        if rest:
            self._backlog.add(rest)
        return kept

    def _read_some(self, logs: list[LogFile]) -> Batch:
        """One transaction's worth, taken off `logs`."""
        batch, each = Batch(), logs.pop()
        if not read_next(self._reads, each, self._writer.setup.rules, batch, _CHUNK_BYTES).finished:
            logs.append(each)
        return batch

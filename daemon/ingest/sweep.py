"""Which logs the writer reads without being asked, under the scope that the user chose."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from sqlite3 import Connection
from typing import NamedTuple

from ...hooks.install.scope import Scope
from ...store import bookkeeping
from . import discovery
from .discovery import LogFile, changed_logs, find_logs, session_logs

REREAD_BY = "reread_by"  # The note that holds the last reader version to have reread every log.


class Sweep(NamedTuple):
    to_read: list[LogFile]
    looked_at: int


def sweep_logs(db: Connection, scope: Scope, reader: str) -> Sweep:
    """Look at every log in scope, and return those with something new for this reader."""
    if scope.stopped:
        return Sweep([], 0)
    found, count, roots = [], 0, bookkeeping.roots(db)
    for root, since in roots.items():
        logs = list(find_logs(root))
        count += len(logs)
        if scope.follows_folders:
            found += changed_logs(db, logs, reader, since)
        else:
            # A new reader may read again what was imported once, but nothing added since.
            found += changed_logs(db, unchanged_logs(db, logs), reader)
    followed = followed_roots(roots, scope)
    if not scope.follows_folders or len(followed) < len(roots):
        found += changed_logs(db, hooked_logs(db, scope, followed), reader)
    if bookkeeping.read_note(db, REREAD_BY) != reader:
        found += outdated_imports(db, reader)
    return Sweep(found, count)


def outdated_imports(db: Connection, reader: str) -> list[LogFile]:
    """Return the stored sessions' logs that this reader must read again, unless they have grown."""
    stored = bookkeeping.session_logs(db)
    logs = [each for log in stored for each in discovery.files_of(log)]
    for folder in discovery.related_folders(stored):
        logs += find_logs(folder)
    begun = bookkeeping.being_reread(db, reader)
    halfway = [log for log in logs if bookkeeping.name_hash(log.path) in begun]
    return changed_logs(db, [*unchanged_logs(db, logs), *halfway], reader)


def followed_roots(roots: dict[str, float], scope: Scope) -> list[str]:
    """Return the roots in which every log is read, hooked or not."""
    return [root for root, since in roots.items() if scope.follows_folders and since < math.inf]


def hooked_logs(db: Connection, scope: Scope, followed: Sequence[str] = ()) -> Iterator[LogFile]:
    """Yield the logs, outside these roots, of the hooked sessions of projects still recorded."""
    covers = cache(scope.covers)
    for folder, transcript in bookkeeping.hooked_transcripts(db):
        if not discovery.is_below(transcript, followed) and covers(folder):
            yield from session_logs(transcript)


def unchanged_logs(db: Connection, logs: Iterable[LogFile]) -> list[LogFile]:
    by_path = {log.path: log for log in logs}
    states = bookkeeping.source_states(db, list(by_path))
    known = ((by_path[path], size, mtime_ns) for path, (size, mtime_ns, _) in states.items())
    return [log for log, size, mtime_ns in known if (log.size, log.mtime_ns) == (size, mtime_ns)]

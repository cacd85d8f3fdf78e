"""Which sessions that wait for a commit deserve another look. It costs a few `stat` calls."""

import os
import time
from sqlite3 import Connection

from ctxstats.store.awaited import awaited_files


def changed_at(path: str | bytes) -> int:
    """In nanoseconds; 0 for a file that is not there."""
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def due_sessions(db: Connection) -> set[int]:
    """Those whose repository has moved on, or whose day has passed."""
    awaited, now = awaited_files(db), time.time()
    times = {path: changed_at(path) for path in {each.path for each in awaited}}
    return {
        each.session for each in awaited if each.deadline < now or each.mtime_ns != times[each.path]
    }

"""Whether a catch-up would find anything, told without the cost of starting a writer."""

from contextlib import closing

from ..errors import UserError
from ..hooks import scope
from ..paths import Paths
from ..store import bookkeeping
from ..store.database import open_for_reading
from ..store.projects import are_identified
from .awaiting import due_sessions
from .following import followed_roots, sweep_logs
from .name_index import indexes_beside, unread_indexes
from .settings_stamp import settings_stamp


def is_current(paths: Paths) -> bool:
    if paths.spool.is_dir() and any(paths.spool.iterdir()):
        return False
    if not paths.database.exists():
        return True
    if paths.recovering.exists() or not paths.scope.exists():
        return False
    try:
        db = open_for_reading(paths.database)
    except UserError:
        return False
    with closing(db):
        if bookkeeping.read_note(db, "settings_stamp") != settings_stamp(paths):
            return False
        if due_sessions(db) or not are_identified(db, paths):
            return False
        if bookkeeping.has_stale_sessions(db) or bookkeeping.is_clearing_owed(db):
            return False
        reader = bookkeeping.read_note(db, "reader_version") or ""
        chosen = scope.load(paths)
        indexes = indexes_beside(followed_roots(bookkeeping.roots(db), chosen))
        return not (unread_indexes(db, indexes, reader) or sweep_logs(db, chosen, reader).to_read)

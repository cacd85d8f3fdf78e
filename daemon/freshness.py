"""Telling whether a catch-up would find anything, without the cost of starting a writer."""

from contextlib import closing

from ..core.errors import UserError
from ..core.paths import Paths
from ..hooks.install import scope
from ..settings.stamp import settings_stamp
from ..store import bookkeeping
from ..store.cleanup import is_cleanup_pending
from ..store.database import open_for_reading
from ..store.lifecycle import due_for_commit_check, has_stale_sessions
from ..store.projects import is_grouping_current
from ..store.sessions import watched_sessions
from .ingest.discovery import indexes_beside, unread_indexes
from .ingest.sweep import followed_roots, sweep_logs


def is_current(paths: Paths) -> bool:
    """Return whether the store reflects the spool, logs, settings and clients as they are now."""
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
        if due_for_commit_check(db) or not is_grouping_current(db, paths):
            return False
        if has_stale_sessions(db) or is_cleanup_pending(db) or watched_sessions(db):
            return False
        reader = bookkeeping.read_note(db, "reader_version") or ""
        chosen = scope.load(paths)
        indexes = indexes_beside(followed_roots(bookkeeping.roots(db), chosen))
        return not (unread_indexes(db, indexes, reader) or sweep_logs(db, chosen, reader).to_read)

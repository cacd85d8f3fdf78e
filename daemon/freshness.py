"""Telling whether a catch-up would find anything, without the cost of starting a writer."""

from contextlib import closing
from sqlite3 import Connection

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.stages import Stage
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


def current_stage(paths: Paths) -> Stage:
    """Return how far the store reflects the spool, logs, settings and clients as they are now."""
    if paths.spool.is_dir() and any(paths.spool.iterdir()):
        return Stage.NOTHING
    if not paths.database.exists():
        return Stage.SIGNALS
    if paths.recovering.exists() or not paths.scope.exists():
        return Stage.NOTHING
    try:
        db = open_for_reading(paths.database)
    except UserError:
        return Stage.NOTHING
    with closing(db):
        return bookkeeping.counted_stage(db) if _is_current(db, paths) else Stage.NOTHING


def _is_current(db: Connection, paths: Paths) -> bool:
    if bookkeeping.read_note(db, "settings_stamp") != settings_stamp(paths):
        return False
    if bookkeeping.is_reading_due(db):
        return False
    if due_for_commit_check(db) or not is_grouping_current(db, paths):
        return False
    if has_stale_sessions(db, counted=False) or is_cleanup_pending(db) or watched_sessions(db):
        return False
    reader = bookkeeping.read_note(db, "reader_version") or ""
    chosen = scope.load(paths)
    indexes = indexes_beside(followed_roots(bookkeeping.roots(db), chosen))
    return not (unread_indexes(db, indexes, reader) or sweep_logs(db, chosen, reader).to_read)

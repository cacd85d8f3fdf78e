"""Delete sessions' data from the projects' databases, and delete the databases themselves."""

import os
import time
from collections.abc import Callable, Collection
from itertools import chain, repeat
from pathlib import Path
from sqlite3 import Connection

from ..core.paths import Paths
from .storage.database import open_database
from .storage.transactions import scrub, transaction, truncate_wal

# Tables are found by their columns, so a new one needs no change here. One with a `session` column
# is forgotten and pruned with that session. One with `origin` and `expires` is forgotten with its
# session, but not pruned.
_TABLES_WITH = """
SELECT m.name FROM sqlite_master m JOIN pragma_table_info(m.name) c
WHERE m.type = 'table' AND c.name = ?
"""
_BOOKKEEPING_TABLES = ("failing", "launches", "packed", "recalled", "reminded", "routed", "visits")
"""The tables that matter only while a session can still run. They hold none of its text."""
_INDEX_TABLES = ("tree_files", "versions", "trees")
"""The file index, which can be rebuilt. Triggers empty the tables that depend on these."""
_SEARCH_INDEXES = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'"

# A hook that saves a capture can't wait long for the lock, so long work is done in steps.
_PAGES_PER_STEP = 200
_PAUSE_SECONDS = 0.03

IsOver = Callable[[str, float], bool]  # Takes a session's id and the time of its last write here.


def databases(paths: Paths) -> list[Path]:
    return sorted(paths.runtime.glob("*.db"))


def forget(file: Path, sessions: Collection[str]) -> None:
    """Delete these sessions' rows, also from the search index and the file's free pages."""
    with open_database(file) as db:
        lasting = sum(
            db.executemany(f'DELETE FROM "{table}" WHERE origin = ?', zip(sessions)).rowcount
            for table in _lasting_tables(db)
        )
        present = [each for each in _last_writes(db) if each in sessions]
        _delete_sessions(db, present)
        if present or lasting > 0:
            scrub(db)


def count_facts(file: Path, sessions: Collection[str] | None) -> int:
    """Return how many facts came from these sessions or, with None, how many there are."""
    with open_database(file) as db:
        origins = db.execute("SELECT origin FROM facts")
        return sum(sessions is None or origin in sessions for (origin,) in origins)


def sessions_in(file: Path) -> dict[str, float]:
    """Return each session that has rows here, with the time of its last write."""
    with open_database(file) as db:
        return _last_writes(db)


def prune(file: Path, is_over: IsOver, unused_since: float) -> list[str]:
    """Delete and return the sessions that are over. If none is left, drop an unused file index."""
    is_unused, sessions = file.stat().st_mtime < unused_since, sessions_in(file)
    # Ask with the file closed, or an error in the store would be taken for damage here.
    over = [session for session, at in sessions.items() if is_over(session, at)]
    if over:
        with open_database(file) as db:
            _delete_sessions(db, over)
            scrub(db)
    if is_unused and len(over) == len(sessions):
        _drop_file_index(file)
    return over


def clean_up(file: Path, is_over: IsOver, unused_since: float) -> None:
    """Delete only what can be rebuilt or is no longer used. Outputs, plans and facts stay."""
    is_unused = file.stat().st_mtime < unused_since
    with open_database(file) as db:
        sessions = _last_writes(db, _BOOKKEEPING_TABLES)
    over = [(session,) for session, at in sessions.items() if is_over(session, at)]
    with open_database(file) as db:
        for table in _BOOKKEEPING_TABLES if over else ():
            with transaction(db):
                db.executemany(f"DELETE FROM {table} WHERE session = ?", over)
        # An expired handoff is no longer offered, and `runtime handoff` can rebuild it.
        if db.execute("DELETE FROM handoffs WHERE expires < unixepoch()").rowcount:
            truncate_wal(db)
    if is_unused:
        _drop_file_index(file)


def clear_old_file_text(file: Path) -> None:
    """Delete the text of changed and deleted files from the index and the database file."""
    from .index.file_updates import drop_outdated  # The daemon rarely needs it.

    before = file.stat()
    with open_database(file) as db:
        drop_outdated(db)
        _merge_indexes(db)
        scrub(db)
    # Restore the mtime, which records when the index was last used.
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def damaged_copies(file: Path) -> dict[Path, str]:
    """Return each damaged copy that is still kept, with what was lost."""
    notes = sorted(file.parent.glob(f"{file.stem}.damaged-*.txt"))
    kept = (note for note in notes if note.with_suffix("").exists())
    return {note.with_suffix(""): note.read_text("utf-8", "replace").strip() for note in kept}


def delete(file: Path) -> None:
    """Delete a database with its journals, locks and damaged copies."""
    for each in [file, *file.parent.glob(f"{file.stem}.*")]:
        each.unlink(missing_ok=True)


def _lasting_tables(db: Connection) -> set[str]:
    return set(_tables_with(db, "origin")) & set(_tables_with(db, "expires"))


def _drop_file_index(file: Path) -> None:
    """Empty the index of the project's files, and delete the database if that leaves nothing."""
    with open_database(file) as db:
        others = {*_tables_with(db, "session"), *_lasting_tables(db)}
        holds_more = any(db.execute(f'SELECT 1 FROM "{table}"').fetchone() for table in others)
        if holds_more or damaged_copies(file):
            with transaction(db):
                count = sum(db.execute(f"DELETE FROM {table}").rowcount for table in _INDEX_TABLES)
            if count:
                _merge_indexes(db)
                _release_free_pages(db)
                truncate_wal(db)
            return
    delete(file)


def _last_writes(db: Connection, tables: Collection[str] = ()) -> dict[str, float]:
    found: dict[str, float] = {}
    timed = _tables_with(db, "at")
    for table in tables or _tables_with(db, "session"):
        latest = "max(at)" if table in timed else "0"
        query = f'SELECT session, {latest} FROM "{table}" WHERE session NOTNULL GROUP BY session'
        for session, at in db.execute(query):
            found[session] = max(at or 0, found.get(session, 0))
    return found


def _delete_sessions(db: Connection, sessions: list[str]) -> None:
    tables = _tables_with(db, "session")
    for session in sessions:
        with transaction(db):
            for table in tables:
                db.execute(f'DELETE FROM "{table}" WHERE session = ?', (session,))
    if sessions:
        _merge_indexes(db)


def _merge_indexes(db: Connection) -> None:
    """Merge each full-text index, which until then keeps the words of deleted rows."""
    for (index,) in db.execute(_SEARCH_INDEXES).fetchall():
        # This is FTS5's `optimize` in steps. A negative size begins it, and an idle step ends it.
        step = f'INSERT INTO "{index}" ("{index}", rank) VALUES (\'merge\', ?)'
        for pages in chain([-_PAGES_PER_STEP], repeat(_PAGES_PER_STEP)):
            before = db.total_changes
            db.execute(step, (pages,))
            if db.total_changes - before < 2:
                break
            time.sleep(_PAUSE_SECONDS)


def _release_free_pages(db: Connection) -> None:
    [(free,)] = db.execute("PRAGMA freelist_count")
    for _ in range(0, free, _PAGES_PER_STEP):
        db.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
        time.sleep(_PAUSE_SECONDS)


def _tables_with(db: Connection, column: str) -> list[str]:
    return [name for (name,) in db.execute(_TABLES_WITH, (column,))]

"""Taking sessions out of the projects' databases, and the databases away."""

import sqlite3
import time
from collections.abc import Callable, Collection
from pathlib import Path

from ..paths import Paths
from .database import empty_wal, opened, scrub, transaction

# A table that has a column `session` is forgotten and pruned with no change here. One that
# has `origin` and `expires` instead outlasts its sessions: it is forgotten with them, not pruned.
_TABLES_WITH = """
SELECT m.name FROM sqlite_master m JOIN pragma_table_info(m.name) c
WHERE m.type = 'table' AND c.name = ?
"""
_PLAIN_TABLES = """
SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'
"""
_SEARCH_INDEXES = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'"

# A hook that keeps a capture can't wait long for the lock, so long work is done in steps.
_PAGES_AT_ONCE = 200
_PAUSE_SECONDS = 0.03

IsOver = Callable[[str, float], bool]
"""Given a session, and when it last left anything here."""


def databases(paths: Paths) -> list[Path]:
    return sorted(paths.runtime.glob("*.db"))


def forget(file: Path, sessions: Collection[str]) -> None:
    """From the search index and the file's free pages too."""
    with opened(file) as db:
        lasting = sum(
            db.executemany(f'DELETE FROM "{table}" WHERE origin = ?', zip(sessions)).rowcount
            for table in _lasting_tables(db)
        )
        if _remove(db, [each for each in _sessions(db) if each in sessions]) or lasting > 0:
            scrub(db)


def prune(file: Path, is_over: IsOver, unused_since: float) -> int:
    """Returns how many rows went. The index of a project that nobody works in goes too."""
    is_unused = file.stat().st_mtime < unused_since
    with opened(file) as db:
        sessions = _sessions(db)
    # Outside, or a fault in the store that it asks would be taken for one in this file.
    over = [session for session, at in sessions.items() if is_over(session, at)]
    with opened(file) as db:
        count = _remove(db, over) + _expire(db)
        is_abandoned = is_unused and len(over) == len(sessions)
        lasts = any(db.execute(f'SELECT 1 FROM "{t}"').fetchone() for t in _lasting_tables(db))
        emptied = is_abandoned and lasts and _keep_only_what_lasts(db)
        if count or emptied:
            _give_back_space(db)
            empty_wal(db)
    if is_abandoned and not lasts and not damaged_copies(file):
        delete(file)
    return count


def damaged_copies(file: Path) -> dict[Path, str]:
    """Each with what was lost. Only the user deletes one, or has its project forgotten."""
    notes = sorted(file.parent.glob(f"{file.stem}.damaged-*.txt"))
    kept = (note for note in notes if note.with_suffix("").exists())
    return {note.with_suffix(""): note.read_text("utf-8", "replace").strip() for note in kept}


def delete(file: Path) -> None:
    """With its journals, locks and damaged copies."""
    for each in [file, *file.parent.glob(f"{file.stem}.*")]:
        each.unlink(missing_ok=True)


def _lasting_tables(db: sqlite3.Connection) -> set[str]:
    return set(_tables_with(db, "origin")) & set(_tables_with(db, "expires"))


def _expire(db: sqlite3.Connection) -> int:
    return sum(
        db.execute(f'DELETE FROM "{table}" WHERE expires < unixepoch()').rowcount
        for table in _lasting_tables(db)
    )


def _keep_only_what_lasts(db: sqlite3.Connection) -> bool:
    """Whether anything went. Triggers empty the search indexes."""
    tables = {name for (name,) in db.execute(_PLAIN_TABLES)} - _lasting_tables(db)
    with transaction(db):
        count = sum(db.execute(f'DELETE FROM "{table}"').rowcount for table in tables)
    for (index,) in db.execute(_SEARCH_INDEXES).fetchall() if count else ():
        _merge(db, index)
    return count > 0


def _sessions(db: sqlite3.Connection) -> dict[str, float]:
    found: dict[str, float] = {}
    timed = _tables_with(db, "at")
    for table in _tables_with(db, "session"):
        latest = "max(at)" if table in timed else "0"
        query = f'SELECT session, {latest} FROM "{table}" WHERE session NOTNULL GROUP BY session'
        for session, at in db.execute(query):
            found[session] = max(at or 0, found.get(session, 0))
    return found


def _remove(db: sqlite3.Connection, sessions: list[str]) -> int:
    tables, count = _tables_with(db, "session"), 0
    for session in sessions:
        with transaction(db):
            for table in tables:
                count += db.execute(f'DELETE FROM "{table}" WHERE session = ?', (session,)).rowcount
    # Until it is merged, an index keeps the words of what was deleted.
    for (index,) in db.execute(_SEARCH_INDEXES).fetchall() if sessions else ():
        _merge(db, index)
    return count


def _merge(db: sqlite3.Connection, index: str) -> None:
    """As FTS5's `optimize`. A negative size begins it, and a step that writes nothing ends it."""
    step = f'INSERT INTO "{index}" ("{index}", rank) VALUES (\'merge\', ?)'
    pages = -_PAGES_AT_ONCE
    while True:
        before = db.total_changes
        db.execute(step, (pages,))
        if db.total_changes - before < 2:
            return
        pages = _PAGES_AT_ONCE
        time.sleep(_PAUSE_SECONDS)


def _give_back_space(db: sqlite3.Connection) -> None:
    [(free,)] = db.execute("PRAGMA freelist_count")
    for _ in range(0, free, _PAGES_AT_ONCE):
        db.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
        time.sleep(_PAUSE_SECONDS)


def _tables_with(db: sqlite3.Connection, column: str) -> list[str]:
    return [name for (name,) in db.execute(_TABLES_WITH, (column,))]

"""Finding out whether the store is damaged, and copying its readable rows into a new one."""

import sqlite3
import struct
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..core.salvage import UNREADABLE, count_rows, open_damaged, readable_rows
from . import prune_history
from .blocks import Pieces
from .bookkeeping import REDACTION_PENDING
from .connection import REBUILD_INDEX
from .copies import MARK_ALL_SHARERS
from .database import DamagedStoreError, create, explain_error, open_for_reading
from .measurements import copy_measurements
from .rows import Row, decode_events

# The columns that can't be recomputed. `sources` is left out, so every log counts as unread.
_KEPT = {
    "sessions": "number, id, text_since",
    "events": "number, session, kind, id, at, position, reader, line, identity, facts",
    "texts": "number, session, key, kind, at, body",
    "forgotten": "hash, at",
    "roots": "path, since",
}
_ROW_TYPES: dict[str, Any] = {
    "sessions": tuple[int, str, float],
    "events": tuple[int, int, str, str, float, int, int, int | None, int | None, str],
    "texts": tuple[int, int, str, str, float, str],
    "forgotten": tuple[bytes, float],
    "roots": tuple[bytes, float],
}

# An index is a second copy of what it indexes, in other pages.
_FROM_INDEXES = {
    "sessions": "SELECT number, id, 0 FROM sessions INDEXED BY sqlite_autoindex_sessions_1",
    "forgotten": "SELECT hash, 0 FROM forgotten INDEXED BY sqlite_autoindex_forgotten_1",
}


class RecoveredRows(NamedTuple):
    kept: dict[str, int]
    lost: dict[str, int | None]  # None for a table whose row count is lost too.


def is_damaged(file: Path) -> bool:
    """Check the store by reading every row: SQLite checks neither values nor the search index."""
    if not file.exists():
        return False
    try:
        with closing(open_for_reading(file)) as db:
            db.execute("BEGIN")
            if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                return True
            db.execute("SELECT 1 FROM text_index WHERE text_index MATCH 'a'").fetchone()
            return any(sum(1 for _ in _valid_rows(db, t)) != count_rows(db, t) for t in _KEPT)
    except (DamagedStoreError, UnicodeDecodeError):
        return True
    except sqlite3.DatabaseError as error:
        if isinstance(explained := explain_error(file, error), DamagedStoreError):
            return True
        raise explained from error


def recover_rows(file: Path, new: Path) -> RecoveredRows:
    """Create the store `new` from the readable rows of `file`, leaving a working copy beside it."""
    create(new)
    old = open_damaged(file, new.with_name("working-copy.db"), new, _KEPT)
    with closing(old), closing(sqlite3.connect(new)) as db:
        Pieces(db)
        with db:
            for table, columns in _KEPT.items():
                marks = ", ".join("?" * len(columns.split(",")))
                insert = f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})"
                db.executemany(insert, _valid_rows(old, table))
                db.executemany(insert, _rows_from_index(old, table))
            is_orphan = "session NOT IN (SELECT number FROM sessions)"
            for table in ("events", "texts"):
                db.execute(f"DELETE FROM {table} WHERE {is_orphan}")
            prune_history.copy_records(old, db)
            copy_measurements(old, db)
            db.execute(MARK_ALL_SHARERS)
            for statement in REBUILD_INDEX:
                db.execute(statement)
            # The damaged store may be from a release with weaker redaction.
            db.execute("UPDATE sessions SET unredacted = 1")
            db.execute("INSERT INTO notes VALUES (?, '')", (REDACTION_PENDING,))
        kept = {table: count_rows(db, table) or 0 for table in _KEPT}
        had = {table: count_rows(old, table) for table in _KEPT}
        lost = {table: n if n is None else max(n - kept[table], 0) for table, n in had.items()}
        if lost["forgotten"] != 0:
            # Follow only logs written from now on, or forgotten sessions would come back unasked.
            with db:
                db.execute("UPDATE roots SET since = max(since, ?)", (time.time(),))
    return RecoveredRows(kept, lost)


def _valid_rows(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Yield a table's sound rows, with any text that is packed taken from its block."""
    pieces = Pieces(db)
    for row in readable_rows(db, table, _KEPT[table]):
        with suppress(*UNREADABLE, ValueError, TypeError, struct.error):
            is_packed = table in ("events", "texts") and isinstance(row[-1], bytes)
            whole = (*row[:-1], pieces.text(row[-1])) if is_packed else row
            if _is_valid(table, whole):
                yield whole


def _rows_from_index(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    if table in _FROM_INDEXES:
        with suppress(*UNREADABLE):
            yield from (row for row in db.execute(_FROM_INDEXES[table]) if _is_valid(table, row))


def _is_valid(table: str, row: Row) -> bool:
    try:
        msgspec.convert(row, _ROW_TYPES[table], builtin_types=[bytes])
        if table == "events":
            decode_events([(False, *row[2:6], row[-1])])
    except msgspec.DecodeError:
        return False
    return True

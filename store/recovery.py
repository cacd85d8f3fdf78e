"""Copying what can still be read of a damaged store into a new one."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from ctxstats.store.bookkeeping import REDACTION_PENDING
from ctxstats.store.copies import MARK_ALL_SHARERS
from ctxstats.store.database import (
    PAGE_BYTES,
    DamagedStoreError,
    create,
    explain_error,
    open_for_reading,
    wal_of,
)
from ctxstats.store.prune_history import carry_over
from ctxstats.store.rows import Row, decode_events
from ctxstats.store.space import REBUILD_INDEX

_KEPT = {
    "sessions": "number, id, text_since",
    "events": "number, session, kind, id, at, position, reader, line, identity, facts",
    "texts": "number, session, key, kind, at, body",
    "forgotten": "hash, at",
    "roots": "path, since",
}
"""What can't be worked out again. Without `sources`, every log counts as unread."""

_SHAPES: dict[str, Any] = {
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

# SQLite's message may quote the damaged bytes, which Python then can't decode.
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)

_HEADER_BYTES = 100
_PAGE_COUNT = slice(28, 32)
_ROWS_A_STEP = 1_000
_LAST_ROW = 2**40


class RecoveredRows(NamedTuple):
    kept: dict[str, int]
    """Rows, by table."""
    lost: dict[str, int | None]
    """None where even their number is lost."""


def is_damaged(file: Path) -> bool:
    """By reading all of it: SQLite's check does not look inside a row, or at the search index."""
    if not file.exists():
        return False
    try:
        with closing(open_for_reading(file)) as db:
            db.execute("BEGIN")
            if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                return True
            db.execute("SELECT 1 FROM text_index WHERE text_index MATCH 'a'").fetchone()
            return any(sum(1 for _ in _rows(db, table)) != _count(db, table) for table in _KEPT)
    except (DamagedStoreError, UnicodeDecodeError):
        return True
    except sqlite3.DatabaseError as error:
        if isinstance(explained := explain_error(file, error), DamagedStoreError):
            return True
        raise explained from error


def recover_rows(file: Path, new: Path) -> RecoveredRows:
    """Makes `new`, and a working copy beside it. The damaged `file` is only read."""
    create(new)
    copy = new.with_name("working-copy.db")
    with closing(_opened(file, copy, like=new)) as old, closing(sqlite3.connect(new)) as db:
        with db:
            for table, columns in _KEPT.items():
                marks = ", ".join("?" * len(columns.split(",")))
                insert = f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})"
                db.executemany(insert, _rows(old, table))
                db.executemany(insert, _rows_of_index(old, table))
            for table in ("events", "texts"):
                db.execute(
                    f"DELETE FROM {table} WHERE session NOT IN (SELECT number FROM sessions)"
                )
            carry_over(old, db)
            db.execute(MARK_ALL_SHARERS)
            db.execute(REBUILD_INDEX)
            # The damaged store may be an older one.
            db.execute("INSERT INTO notes VALUES (?, '0')", (REDACTION_PENDING,))
        kept = {table: _count(db, table) or 0 for table in _KEPT}
        had = {table: _count(old, table) for table in _KEPT}
    return RecoveredRows(kept, {t: n if n is None else max(n - kept[t], 0) for t, n in had.items()})


def _opened(file: Path, copy: Path, like: Path) -> sqlite3.Connection:
    """The copy gets a sound store's header and, if that is not enough, its list of tables."""
    shutil.copyfile(file, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(wal_of(file), wal_of(copy))
    first_page = bytearray(like.read_bytes()[:PAGE_BYTES])
    first_page[_PAGE_COUNT] = bytes(4)  # SQLite then goes by the file's size.
    db = _patched(copy, first_page[:_HEADER_BYTES])
    try:
        for table, columns in _KEPT.items():
            db.execute(f"SELECT {columns} FROM {table} LIMIT 0")
    except _UNREADABLE:
        db.close()
        return _patched(copy, first_page)
    return db


def _patched(copy: Path, start: bytearray) -> sqlite3.Connection:
    with copy.open("r+b") as file:
        file.write(start)
    db = sqlite3.connect(f"{copy.as_uri()}?mode=ro", uri=True)
    with suppress(*_UNREADABLE):
        # Has SQLite read on, with a schema that is broken in part or a file that was cut short.
        db.execute("PRAGMA writable_schema = ON")
        db.execute("PRAGMA cell_size_check = ON")
    return db


def _rows(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """In steps. One that fails is taken row by row, and then ever further on, to a sound page."""
    query = f"SELECT rowid, {_KEPT[table]} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    start, step, misses = 0, _ROWS_A_STEP, 0
    while start < _LAST_ROW:
        try:
            rows = db.execute(query, (start, step)).fetchall()
        except _UNREADABLE:
            if step == 1:
                misses += 1 + misses // 500
                start += 1 + misses // 500
            step = 1
            continue
        if not rows:
            return
        yield from (row[1:] for row in rows if _is_sound(table, row[1:]))
        start, step, misses = max(rows[-1][0], start) + 1, min(2 * step, _ROWS_A_STEP), 0


def _rows_of_index(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    if table in _FROM_INDEXES:
        with suppress(*_UNREADABLE):
            yield from (row for row in db.execute(_FROM_INDEXES[table]) if _is_sound(table, row))


def _is_sound(table: str, row: Row) -> bool:
    try:
        msgspec.convert(row, _SHAPES[table], builtin_types=[bytes])
        if table == "events":
            decode_events([(False, *row[2:6], row[-1])])
    except msgspec.DecodeError:
        return False
    return True


def _count(db: sqlite3.Connection, table: str) -> int | None:
    """SQLite counts in an index where it can, so this often outlives the rows themselves."""
    for source in (table, f"{table} NOT INDEXED"):
        with suppress(*_UNREADABLE):
            return int(db.execute(f"SELECT count(*) FROM {source}").fetchone()[0])
    return None

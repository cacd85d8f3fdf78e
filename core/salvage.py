"""Reading what is left of a damaged SQLite database.

SQLite refuses a whole file whose header or schema is broken, and ends a query at the first bad
page. So `open_damaged` repairs the start of a working copy, and `readable_rows` steps over bad
pages. That loses the rows below a bad page in a table's tree, which `rows_in_pages` can find.
"""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

# What a damaged page raises. SQLite's message may quote bytes that Python can't decode.
UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)

_HEADER_BYTES = 100
_PAGE_SIZE = slice(16, 18)
_PAGE_COUNT = slice(28, 32)
_TABLE_LEAF = b"\x0d"
_ROWS_PER_STEP = 1_000
_MAX_ROWID = 2**40


def open_damaged(
    file: Path, copy: Path, template: Path, tables: Mapping[str, str]
) -> sqlite3.Connection:
    """Copy a damaged database and its WAL to `copy`, repair the copy's start, and open it.

    `template` is a new, empty database of the same kind, and `tables` has the columns wanted of
    each table. The copy gets the template's header. If those tables still can't be found, it
    gets the template's whole first page, which points to the rest of the schema. The caller
    closes the connection, and deletes the copy with its `-wal` and `-shm` files.
    """
    shutil.copyfile(file, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{file}-wal", f"{copy}-wal")
    as_created, after_vacuum = _first_pages(template, scratch=Path(f"{copy}-template"))
    for start in (as_created[:_HEADER_BYTES], as_created):
        db = _patch_and_open(copy, start)
        with suppress(*UNREADABLE):
            for table, columns in tables.items():
                db.execute(f"SELECT {columns} FROM {table} LIMIT 0")
            return db
        db.close()
    return _patch_and_open(copy, after_vacuum)


def readable_rows(db: sqlite3.Connection, table: str, columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows that can still be read. SQLite checks no values, so the caller must."""
    query = f"SELECT rowid, {columns} FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    start, step, misses = 0, _ROWS_PER_STEP, 0
    while start < _MAX_ROWID:
        try:
            rows = db.execute(query, (start, step)).fetchall()
        except UNREADABLE:  # Go on row by row, in ever longer jumps, until a sound page is found.
            if step == 1:
                misses += 1 + misses // 500
                start += 1 + misses // 500
            step = 1
            continue
        if not rows:
            return
        yield from (row[1:] for row in rows)
        start, step, misses = max(rows[-1][0], start) + 1, min(2 * step, _ROWS_PER_STEP), 0


def rows_in_pages(copy: Path, columns: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of every table, read page by page as if they had these stored `columns`.

    This needs no schema and no root page, and the caller must recognise its own rows. Use it only
    on a database written with `secure_delete`, or it brings back deleted rows too. It overwrites
    the start of the copy that `open_damaged` made, so close that connection first.
    """
    with suppress(*UNREADABLE), closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute("PRAGMA wal_checkpoint")
    Path(f"{copy}-wal").unlink(missing_ok=True)
    with copy.open("rb") as pages, closing(sqlite3.connect(":memory:")) as empty:
        size = int.from_bytes(pages.read(_HEADER_BYTES)[_PAGE_SIZE])
        empty.executescript(f"PRAGMA page_size = {size}; CREATE TABLE page ({columns})")
        schema = empty.serialize()[:size]
        pages.seek(size)
        while page := pages.read(size):
            if page.startswith(_TABLE_LEAF):
                # Make it that table's only page. The rest of a long row is still where it points.
                with closing(_patch_and_open(copy, schema + page)) as db:
                    yield from readable_rows(db, "page", columns)


def count_rows(db: sqlite3.Connection, table: str) -> int | None:
    """Return how many rows the table had, or None. An index often keeps the count of lost rows."""
    for source in (table, f"{table} NOT INDEXED"):
        with suppress(*UNREADABLE):
            return int(db.execute(f"SELECT count(*) FROM {source}").fetchone()[0])
    return None


def _first_pages(template: Path, scratch: Path) -> tuple[bytes, bytes]:
    """Return the template's first page, as it is and as a VACUUM would lay it out."""
    pages = []
    try:
        with closing(sqlite3.connect(shutil.copyfile(template, scratch))) as db:
            [(size,)] = db.execute("PRAGMA page_size")
            pages.append(db.serialize()[:size])
            db.execute("VACUUM")
            pages.append(db.serialize()[:size])
    finally:
        scratch.unlink(missing_ok=True)
    return pages[0], pages[1]


def _patch_and_open(copy: Path, start: bytes) -> sqlite3.Connection:
    patch = bytearray(start)
    patch[_PAGE_COUNT] = bytes(4)  # SQLite then goes by the file's size.
    with copy.open("r+b") as file:
        file.write(patch)
    db = sqlite3.connect(f"{copy.absolute().as_uri()}?mode=ro", uri=True)
    with suppress(*UNREADABLE):
        # Read on despite a schema that is partly broken, or a file that was cut short.
        db.execute("PRAGMA writable_schema = ON")
        db.execute("PRAGMA cell_size_check = ON")
    return db

"""Setting a damaged database aside, and starting a new one with the facts that can be read.

The rest can be made again, or matters only to sessions that are open.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.core.files import write_private
from ctxstats.runtime.database import connected, transaction
from ctxstats.runtime.memory.facts import Fact

Row = tuple[Any, ...]

_FACT_COLUMNS = "id, origin, expires, at, topic, superseded, fact"
_PAGE_BYTES = 4096
_TABLE_LEAF = b"\x0d"
_JOURNALS = ("-wal", "-shm")


def replace_damaged(file: Path) -> str:
    """Says what was lost. Nobody may have it open. If this is cut short, it can be run again."""
    kept = file.with_suffix(f".damaged-{time.time_ns()}")
    fresh = file.with_suffix(".mended")
    for ending in ("", *_JOURNALS):
        Path(f"{fresh}{ending}").unlink(missing_ok=True)
    count, is_whole = _carry_over(file, fresh)
    os.link(file, kept)
    extent = ", which is all" if is_whole else "; some may be lost"
    told = (
        f"The runtime's database was damaged, and is kept as {kept}. "
        f"Remembered facts recovered: {count}{extent}. "
        "Saved output, pages, snapshots, plans and handoffs are lost; the index is built again."
    )
    write_private(Path(f"{kept}.txt"), f"{told}\n".encode(errors="replace"))
    for ending in _JOURNALS:
        with suppress(FileNotFoundError):
            os.rename(f"{file}{ending}", f"{kept}{ending}")
    fresh.replace(file)
    return told


def _carry_over(file: Path, fresh: Path) -> tuple[int, bool]:
    """How many facts, and whether that is all of them."""
    rows, was_read = _selected(file, f"SELECT {_FACT_COLUMNS} FROM facts")
    forgotten, _ = _selected(file, "SELECT id, at FROM forgotten_facts WHERE id NOTNULL")
    facts = [*filter(_is_fact, rows)]
    is_whole = was_read and len(facts) == len(rows)
    if not was_read:
        facts += filter(_is_fact, _in_loose_pages(file))
    # An open session may hold a handle, which must never come to mean another text.
    handles, _ = _selected(file, "SELECT seq FROM sqlite_sequence WHERE name = 'captures'")
    last_handle = handles[0] if handles else (int(time.time()),)
    with connected(fresh) as db, transaction(db):
        keep = f"INSERT OR IGNORE INTO facts ({_FACT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        count = db.executemany(keep, facts).rowcount
        db.executemany("INSERT OR IGNORE INTO forgotten_facts (id, at) VALUES (?, ?)", forgotten)
        db.execute("INSERT INTO sqlite_sequence VALUES ('captures', ?)", last_handle)
    return max(count, 0), is_whole


def _selected(file: Path, query: str) -> tuple[list[Row], bool]:
    """The rows up to any damage, and whether there was none."""
    rows: list[Row] = []
    address = f"{file.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error, UnicodeError), closing(sqlite3.connect(address, uri=True)) as db:
        db.text_factory = _text
        # Or a file that was cut short is refused whole.
        db.execute("PRAGMA writable_schema = ON")
        rows.extend(db.execute(query))
        return rows, True
    return rows, False


def _in_loose_pages(file: Path) -> Iterator[Row]:
    """Each page that may hold facts, read by SQLite as the one page of a table of their shape.

    A search for their JSON would also find whatever a repository's file or a web page imitates.
    """
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; CREATE TABLE t ({_FACT_COLUMNS})")
        schema = db.serialize()[:_PAGE_BYTES]
    with file.open("rb") as pages:
        while page := pages.read(_PAGE_BYTES):
            if page.startswith(_TABLE_LEAF) and b'{"kind":"' in page:
                with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:")) as db:
                    db.text_factory = _text
                    db.deserialize(schema + page)
                    yield from db.execute("SELECT * FROM t")


def _is_fact(row: Row) -> bool:
    """Its id is a digest of its words, so one with a changed word is left out too."""
    with suppress(msgspec.DecodeError, TypeError):
        return bool(msgspec.json.decode(row[-1], type=Fact).id == row[0])
    return False


def _text(data: bytes) -> str:
    return data.decode(errors="replace")

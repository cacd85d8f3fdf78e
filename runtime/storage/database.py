"""The runtime's database of one project. It has several writers, so transactions are short.

The scripts in `schema/N/` lead from format N - 1 to format N. Those of a released format never
change: it holds the user's notes, so a later release adds a folder and raises `FORMAT`.
"""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.paths import make_private_folder
from ctxstats.runtime.storage.facts import Fact
from ctxstats.runtime.storage.transactions import DamagedRowError, scrub, transaction

FORMAT = 2
_WEAKLY_REDACTED_FORMAT = 1
_SCHEMA = Path(__file__).parents[1] / "schema"
_BUSY_SECONDS = 5
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MAKE_WRITABLE = "Make it and its folder writable, or set CTX_STATS_HOME."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Try again when the program that holds it is done.",
    sqlite3.SQLITE_FULL: "Make room on its disk.",
    sqlite3.SQLITE_IOERR: "Check that its disk is sound, and has room.",
    sqlite3.SQLITE_READONLY: _MAKE_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _MAKE_WRITABLE,
}

Row = tuple[Any, ...]

_FACT_COLUMNS = "id, origin, expires, at, topic, superseded, fact"
_PAGE_BYTES = 4096
_TABLE_LEAF = b"\x0d"
_JOURNAL_SUFFIXES = ("-wal", "-shm")


class DatabaseUnavailableError(UserError):
    """For now: it is locked or read-only, its disk is full, or it has just been found damaged."""


@contextmanager
def open_database(file: Path) -> Iterator[sqlite3.Connection]:
    """Each statement commits by itself, unless it is inside `transaction`.

    Whoever meets damage sets the file aside, so that the next to come finds a sound one.
    """
    make_private_folder(file.parent)
    with _shared_lock(file) as lock:
        try:
            with connected(file) as db:
                yield db
        except (sqlite3.DatabaseError, DamagedRowError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE_CODES or isinstance(error, DamagedRowError):
                raise _try_recovery(file, lock, error) from error
            if code in _ADVICE:
                raise DatabaseUnavailableError(
                    f"Can't use {file}: {error}. {_ADVICE[code]}"
                ) from error
            raise


@contextmanager
def connected(file: Path) -> Iterator[sqlite3.Connection]:
    """In today's format, with SQLite's own errors."""
    # Only a new file: closing any descriptor of one would drop this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        if _format(db, file) < FORMAT:
            _migrate(db, file)
        yield db


@contextmanager
def open_in_memory() -> Iterator[sqlite3.Connection]:
    """With the same tables, for what must leave nothing on the disk."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        for statement in _statements_after(0):
            db.execute(statement)
        yield db


@contextmanager
def _shared_lock(file: Path) -> Iterator[int]:
    """A lock that all its users share. A file that is replaced under one of them can corrupt."""
    try:
        lock = os.open(file.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise DatabaseUnavailableError(
            f"Can't use {file}: {error.strerror}. {_MAKE_WRITABLE}"
        ) from error
    try:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield lock
    finally:
        os.close(lock)


def _try_recovery(file: Path, lock: int, cause: Exception) -> DatabaseUnavailableError:

    try:
        # Not while another has it open: the last to meet the damage mends it.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return DatabaseUnavailableError(f"{replace_damaged(file)} Try again.")
    except (OSError, sqlite3.Error, UserError) as error:
        why = "it is in use" if isinstance(error, BlockingIOError) else error
        return DatabaseUnavailableError(
            f"{file} is damaged ({cause}), and can't be mended yet: {why}."
        )


def _format(db: sqlite3.Connection, file: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(f"{file} is from a newer ctx-stats. Upgrade ctx-stats.")
    return version


def _migrate(db: sqlite3.Connection, file: Path) -> None:
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        # Again, since another process may have got here first.
        version = _format(db, file)
        for statement in _statements_after(version):
            db.execute(statement)
        if version != _WEAKLY_REDACTED_FORMAT:
            db.execute(f"PRAGMA user_version = {FORMAT}")
            return
        from ctxstats.runtime.storage.redacting import redact_again

        redact_again(db)
    # The format is raised only once the old pages are gone. Until then all this is done again.
    scrub(db)
    db.execute(f"PRAGMA user_version = {FORMAT}")


def _statements_after(version: int) -> Iterator[str]:
    """One by one, since `executescript` would end the transaction."""
    statement = ""
    for number in range(version + 1, FORMAT + 1):
        for script in sorted(_SCHEMA.glob(f"{number}/*.sql")):
            for line in script.read_text("utf-8").splitlines(keepends=True):
                statement += line
                if sqlite3.complete_statement(statement):
                    yield statement
                    statement = ""


def replace_damaged(file: Path) -> str:
    """Says what was lost. Nobody may have it open. If this is cut short, it can be run again."""
    kept = file.with_suffix(f".damaged-{time.time_ns()}")
    fresh = file.with_suffix(".mended")
    for ending in ("", *_JOURNAL_SUFFIXES):
        Path(f"{fresh}{ending}").unlink(missing_ok=True)
    count, is_whole = _copy_facts(file, fresh)
    os.link(file, kept)
    extent = ", which is all" if is_whole else "; some may be lost"
    told = (
        f"The runtime's database was damaged, and is kept as {kept}. "
        f"Remembered facts recovered: {count}{extent}. "
        "Saved output, pages, snapshots, plans and handoffs are lost; the index is built again."
    )
    write_private(Path(f"{kept}.txt"), f"{told}\n".encode(errors="replace"))
    for ending in _JOURNAL_SUFFIXES:
        with suppress(FileNotFoundError):
            os.rename(f"{file}{ending}", f"{kept}{ending}")
    fresh.replace(file)
    return told


def _copy_facts(file: Path, fresh: Path) -> tuple[int, bool]:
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

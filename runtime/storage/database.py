"""Open, migrate and recover a project's database. It has several writers: keep transactions short.

The scripts in `runtime/schema/N/` lead from format N - 1 to format N. Those of a released format
never change, since the database holds the user's notes. A later release adds a folder and raises
`FORMAT`.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ...core.errors import UserError
from ...core.files import write_private
from ...core.locks import FileLock
from ...core.migrations import migrate, read_format, refuse_newer_format
from ...core.paths import make_private_folder
from .facts import Fact
from .transactions import DamagedRowError, scrub, transaction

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
DATABASE_ERRORS = (sqlite3.Error, OSError, UserError)  # All that using a database can raise.
_FACT_COLUMNS = "id, origin, expires, at, topic, superseded, fact"
_JOURNAL_SUFFIXES = ("-wal", "-shm")


class DatabaseUnavailableError(UserError):
    """The database is locked, read-only or on a full disk, or was just found damaged."""


@contextmanager
def open_database(file: Path) -> Iterator[sqlite3.Connection]:
    """Open the database. Each statement commits by itself, unless it is inside `transaction`.

    If the block finds damage, the file is set aside and replaced, so that the next attempt works.
    """
    make_private_folder(file.parent)
    try:
        lock = FileLock(file.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT)
    except OSError as error:
        message = f"Can't use {file}: {error.strerror}. {_MAKE_WRITABLE}"
        raise DatabaseUnavailableError(message) from error
    with lock:
        # Every user shares this lock, since replacing a file that is open could corrupt it.
        lock.acquire(shared=True)
        try:
            with _connect(file) as db:
                yield db
        except (sqlite3.DatabaseError, DamagedRowError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE_CODES or isinstance(error, DamagedRowError):
                raise _try_recovery(file, lock, error) from error
            if code in _ADVICE:
                message = f"Can't use {file}: {error}. {_ADVICE[code]}"
                raise DatabaseUnavailableError(message) from error
            raise


@contextmanager
def _connect(file: Path) -> Iterator[sqlite3.Connection]:
    """Connect, and migrate to the current format. SQLite's errors pass through unchanged."""
    # Open only a new file here: closing any descriptor of an existing one would drop this process's
    # locks on it.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        if (found := read_format(db)) != FORMAT:
            refuse_newer_format(file, found, FORMAT)
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            _switch_to_wal(db)
            migrate(db, file, _migration_scripts(), partial(_finish_migration, db))
        yield db


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """Turn on the write-ahead log, retrying while another connection holds a lock.

    The switch begins as a read and turns into a write, so SQLite ignores the busy timeout for it.
    """
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


@contextmanager
def open_in_memory() -> Iterator[sqlite3.Connection]:
    """Open a database with the same tables that leaves nothing on the disk."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        migrate(db, ":memory:", _migration_scripts())
        yield db


def _migration_scripts() -> list[str]:
    folders = (sorted(_SCHEMA.glob(f"{number}/*.sql")) for number in range(1, FORMAT + 1))
    return ["".join(file.read_text("utf-8") for file in files) for files in folders]


def _finish_migration(db: sqlite3.Connection, old_format: int) -> None:
    """Redact a database that weaker rules wrote, and wipe its old pages.

    The new format is recorded only afterwards, so a crash repeats all of this.
    """
    if old_format == _WEAKLY_REDACTED_FORMAT:
        from .redacting import redact_again

        redact_again(db)
        db.commit()
        scrub(db)


def _try_recovery(file: Path, lock: FileLock, cause: Exception) -> DatabaseUnavailableError:
    """Replace a damaged file unless another process has it open. Return the error to raise."""
    try:
        if lock.try_acquire():
            return DatabaseUnavailableError(f"{_replace_damaged(file)} Try again.")
        why = "it is in use"
    except DATABASE_ERRORS as error:
        why = str(error)
    message = f"{file} is damaged ({cause}), and can't be repaired yet: {why}."
    return DatabaseUnavailableError(message)


def _replace_damaged(file: Path) -> str:
    """Set a damaged file aside, start a new one with its facts, and return what was lost.

    No other process may have it open. If this is interrupted, it can be run again.
    """
    kept = file.with_suffix(f".damaged-{time.time_ns()}")
    fresh = file.with_suffix(".mended")
    _delete_with_journals(fresh)
    count, is_whole = _copy_facts(file, fresh)
    os.link(file, kept)
    completeness = ", which is all" if is_whole else "; some may be lost"
    message = (
        f"The runtime's database was damaged, and is kept as {kept}. "
        f"Remembered facts recovered: {count}{completeness}. "
        "Saved output, pages, snapshots, plans and handoffs are lost; the index is built again."
    )
    write_private(Path(f"{kept}.txt"), f"{message}\n".encode(errors="replace"))
    for suffix in _JOURNAL_SUFFIXES:
        with suppress(FileNotFoundError):
            os.rename(f"{file}{suffix}", f"{kept}{suffix}")
    fresh.replace(file)
    return message


def _copy_facts(file: Path, fresh: Path) -> tuple[int, bool]:
    """Copy the readable facts into a new database. Return how many, and whether that is all.

    Everything else can be rebuilt, or matters only to sessions that are open.
    """
    from ...core.salvage import count_rows, open_damaged, readable_rows, rows_in_pages

    with _connect(fresh):
        pass  # The new, empty database is the salvager's template.
    copy = Path(f"{fresh}-copy")
    try:
        with closing(open_damaged(file, copy, fresh, {"facts": _FACT_COLUMNS})) as old:
            facts = [*filter(_is_intact_fact, readable_rows(old, "facts", _FACT_COLUMNS))]
            had = count_rows(old, "facts")
            forgotten = [row for row in readable_rows(old, "forgotten_facts", "id, at") if row[0]]
            sequences = dict(readable_rows(old, "sqlite_sequence", "name, seq"))
        if len(facts) != had:
            facts += filter(_is_intact_fact, rows_in_pages(copy, _FACT_COLUMNS))
    finally:
        _delete_with_journals(copy)
    # An open session may hold a handle, which must never come to mean another text.
    last_handle = sequences.get("captures", int(time.time()))
    with _connect(fresh) as db, transaction(db):
        insert = f"INSERT OR IGNORE INTO facts ({_FACT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        count = max(db.executemany(insert, facts).rowcount, 0)
        db.executemany("INSERT OR IGNORE INTO forgotten_facts (id, at) VALUES (?, ?)", forgotten)
        db.execute("INSERT INTO sqlite_sequence VALUES ('captures', ?)", (last_handle,))
    return count, count == had


def _is_intact_fact(row: tuple[Any, ...]) -> bool:
    """Return whether the row's id is still the hash of its text."""
    with suppress(msgspec.DecodeError, TypeError):
        return bool(msgspec.json.decode(row[-1], type=Fact).id == row[0])
    return False


def _delete_with_journals(file: Path) -> None:
    for suffix in ("", *_JOURNAL_SUFFIXES):
        Path(f"{file}{suffix}").unlink(missing_ok=True)

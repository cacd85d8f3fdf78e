"""The runtime's database of one project. It has several writers, so transactions are short.

The scripts in `schema/N/` lead from format N - 1 to format N. Those of a released format never
change: it holds the user's notes, so a later release adds a folder and raises `FORMAT`.
"""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.core.paths import make_private_folder

FORMAT = 2
_WEAKLY_REDACTED = 1
_SCHEMA = Path(__file__).with_name("schema")
_BUSY_SECONDS = 5
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_MAKE_WRITABLE = "Make it and its folder writable, or set CTX_STATS_HOME."
_WAYS_OUT = {
    sqlite3.SQLITE_BUSY: "Try again when the program that holds it is done.",
    sqlite3.SQLITE_FULL: "Make room on its disk.",
    sqlite3.SQLITE_IOERR: "Check that its disk is sound, and has room.",
    sqlite3.SQLITE_READONLY: _MAKE_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _MAKE_WRITABLE,
}


class UnusableError(UserError):
    """For now: it is locked or read-only, its disk is full, or it has just been found damaged."""


class DamagedRowError(Exception):
    """SQLite saw no fault, but a row is not as it was written."""


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    """Each statement commits by itself, unless it is inside `transaction`.

    Whoever meets damage sets the file aside, so that the next to come finds a sound one.
    """
    make_private_folder(file.parent)
    with _in_use(file) as lock:
        try:
            with connected(file) as db:
                yield db
        except (sqlite3.DatabaseError, DamagedRowError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGE or isinstance(error, DamagedRowError):
                raise _damaged(file, lock, error) from error
            if code in _WAYS_OUT:
                raise UnusableError(f"Can't use {file}: {error}. {_WAYS_OUT[code]}") from error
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
def in_memory() -> Iterator[sqlite3.Connection]:
    """With the same tables, for what must leave nothing on the disk."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        for statement in _statements_after(0):
            db.execute(statement)
        yield db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    # Immediate, since a reader that turns into a writer is refused without waiting.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def scrub(db: sqlite3.Connection) -> None:
    """Deleting zeroes a row, but not the copies that it left in pages it was once moved from."""
    db.execute("VACUUM")
    empty_wal(db)


def empty_wal(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


@contextmanager
def _in_use(file: Path) -> Iterator[int]:
    """A lock that all its users share. A file that is replaced under one of them can corrupt."""
    try:
        lock = os.open(file.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError as error:
        raise UnusableError(f"Can't use {file}: {error.strerror}. {_MAKE_WRITABLE}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield lock
    finally:
        os.close(lock)


def _damaged(file: Path, lock: int, cause: Exception) -> UnusableError:
    from ctxstats.runtime.recovery import replace_damaged

    try:
        # Not while another has it open: the last to meet the damage mends it.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return UnusableError(f"{replace_damaged(file)} Try again.")
    except (OSError, sqlite3.Error, UserError) as error:
        why = "it is in use" if isinstance(error, BlockingIOError) else error
        return UnusableError(f"{file} is damaged ({cause}), and can't be mended yet: {why}.")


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
        if version != _WEAKLY_REDACTED:
            db.execute(f"PRAGMA user_version = {FORMAT}")
            return
        from ctxstats.runtime.redacting import redact_again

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

"""The runtime's database of one project. It has several writers, so transactions are short."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..errors import UserError
from ..paths import make_private_folder

FORMAT = 1

_SCHEMA = Path(__file__).with_name("schema")
_BUSY_SECONDS = 5


@contextmanager
def opened(file: Path) -> Iterator[sqlite3.Connection]:
    """Each statement commits by itself, unless it is inside `transaction`."""
    make_private_folder(file.parent)
    # Only a new file: closing any descriptor of one would drop this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA secure_delete = ON")
        if _format(db, file) < FORMAT:
            _create(db, file)
        yield db


@contextmanager
def in_memory() -> Iterator[sqlite3.Connection]:
    """With the same tables, for what must leave nothing on the disk."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        for statement in _statements():
            db.execute(statement)
        yield db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    # Immediate, since a reader that turns into a writer is refused without waiting.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _format(db: sqlite3.Connection, file: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(f"{file} is from a newer ctx-stats. Upgrade ctx-stats.")
    return version


def _create(db: sqlite3.Connection, file: Path) -> None:
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        if _format(db, file) < FORMAT:
            for statement in _statements():
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {FORMAT}")


def _statements() -> Iterator[str]:
    """One by one, since `executescript` would end the transaction."""
    statement = ""
    for script in sorted(_SCHEMA.glob("*.sql")):
        for line in script.read_text("utf-8").splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                yield statement
                statement = ""

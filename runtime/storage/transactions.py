"""TODO: say what this module does."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class DamagedRowError(Exception):
    """SQLite saw no fault, but a row is not as it was written."""


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    # Immediate, since a reader that turns into a writer is refused without waiting.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def scrub(db: sqlite3.Connection) -> None:
    """Deleting zeroes a row, but not the copies that it left in pages it was once moved from."""
    db.execute("VACUUM")
    truncate_wal(db)


def truncate_wal(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

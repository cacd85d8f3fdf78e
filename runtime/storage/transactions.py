"""Transactions and clean-up on an open project database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager


class DamagedRowError(Exception):
    """A row is not as it was written, although SQLite saw no damage."""


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    # Immediate, since a reader that turns into a writer is refused without waiting.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def scrub(db: sqlite3.Connection) -> None:
    """Rewrite the file, as deleted rows can leave copies. Meanwhile a hook's write may time out."""
    db.execute("VACUUM")
    truncate_wal(db)


def truncate_wal(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

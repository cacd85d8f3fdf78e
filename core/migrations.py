"""Versioning and migrating a SQLite database.

A database's format is its `user_version`: the number of migration scripts that it has had.
A released script never changes, so a new format is one more script.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .errors import UserError


def read_format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def refuse_newer_format(file: Path | str, found: int, newest: int) -> None:
    """Raise UserError if a later release wrote the file."""
    if found > newest:
        problem = f"{file} is in format {found}, from a newer ctx-stats"
        raise UserError(f"{problem}; this one reads up to {newest}.", "Upgrade ctx-stats.")


def migrate(
    db: sqlite3.Connection,
    file: Path | str,
    scripts: Sequence[str],
    finish: Callable[[int], None] | None = None,
) -> None:
    """Run the scripts that the database has not had yet, in one transaction.

    `file` names the database in errors. `finish` is for work that SQL can't do: it is called
    with the old format, after the scripts and before the new format is recorded. It may commit,
    but then a crash repeats the whole migration.
    """
    if read_format(db) == len(scripts):
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        # Read it under the lock, since another process may have migrated it meanwhile.
        found = read_format(db)
        refuse_newer_format(file, found, len(scripts))
        for script in scripts[found:]:
            for statement in _statements(script):
                db.execute(statement).fetchall()
        if finish:
            finish(found)
        db.execute(f"PRAGMA user_version = {len(scripts)}")


def _statements(script: str) -> Iterator[str]:
    """Split a script into statements, since `executescript` would end the transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""

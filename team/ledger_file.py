"""The SQLite file of a ledger: private, of a known format, and copied for a rehearsal."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.core.paths import make_private_folder

FORMAT = 1
"""Its `user_version`."""


def open_file(file: Path, script: Path) -> sqlite3.Connection:
    """`script` is SQL that fills a new file."""
    make_private_folder(file.parent)
    file.touch(mode=0o600)
    with ExitStack() as stack:
        db = stack.enter_context(closing(sqlite3.connect(file, timeout=30)))
        _prepare(db, file, script)
        stack.pop_all()
    return db


def open_copy(file: Path, script: Path) -> sqlite3.Connection:
    """In memory, so that a rehearsal changes nothing and leaves no file."""
    with ExitStack() as stack:
        copy = stack.enter_context(closing(sqlite3.connect(":memory:")))
        if file.exists():
            with closing(sqlite3.connect(file, timeout=30)) as real:
                real.backup(copy)
        _prepare(copy, file, script)
        stack.pop_all()
    return copy


def _prepare(db: sqlite3.Connection, file: Path, script: Path) -> None:
    [found] = db.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise UserError(f"{file} has format {found}, from a newer ctx-stats. Upgrade this one.")
    if not found:
        sql = script.read_text("utf-8")
        db.executescript(f"BEGIN IMMEDIATE; {sql} PRAGMA user_version = {FORMAT}; COMMIT;")

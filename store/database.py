"""Opening the store, and bringing its format up to date."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import UserError

MIGRATIONS = ("0001_initial",)
"""In order. The store's format version is how many of them it has had."""

FORMAT = len(MIGRATIONS)

_BUSY_SECONDS = 10


def open_for_reading(file: Path) -> sqlite3.Connection:
    """A store that does not exist yet reads as an empty one."""
    if not file.exists():
        return _empty()
    try:
        db = _connect_read_only(file)
        version = _checked_format(db, file)
    except sqlite3.DatabaseError as error:
        raise damaged(file, error) from error
    if version == 0:
        db.close()
        return _empty()
    if version < FORMAT:
        raise UserError(f"{file} needs an upgrade. Run `ctx-stats daemon start` to make it.")
    return db


def check_usable(file: Path) -> None:
    """Raise if the store is damaged or too new. One that only needs a migration is fine."""
    _format_of(file)


def needs_migration(file: Path) -> bool:
    return 0 < _format_of(file) < FORMAT


def prepare(file: Path) -> None:
    """Create or migrate the store. Only the holder of the writer's lock may call this."""
    try:
        os.close(os.open(file, os.O_CREAT | os.O_RDWR, 0o600))
        db = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None)
    except OSError as error:
        raise UserError(f"Can't write {file}: {error.strerror}.") from error
    try:
        version = _checked_format(db, file)
        if version == 0:
            # Two result excerpts would leave much of a default page empty.
            db.execute("PRAGMA page_size = 8192")
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        db.execute("PRAGMA journal_mode = WAL")
        migrate(db, version)
    except sqlite3.DatabaseError as error:
        raise damaged(file, error) from error
    finally:
        db.close()


def migrate(db: sqlite3.Connection, version: int) -> None:
    for number, name in enumerate(MIGRATIONS[version:], start=version + 1):
        script = (Path(__file__).parent / "migrations" / f"{name}.sql").read_text("utf-8")
        db.executescript(f"BEGIN;\n{script}\nPRAGMA user_version = {number};\nCOMMIT;")


def damaged(file: Path, error: sqlite3.DatabaseError) -> UserError:
    if isinstance(error, sqlite3.OperationalError):
        return UserError(f"Can't use {file}: {error}. `ctx-stats doctor` looks for the cause.")
    return UserError(
        f"{file} is damaged ({error}) and has been left as it is. Move it aside to start afresh; "
        "`ctx-stats import` then reads again the logs that still exist."
    )


def _format_of(file: Path) -> int:
    if not file.exists():
        return 0
    try:
        with closing(_connect_read_only(file)) as db:
            return _checked_format(db, file)
    except sqlite3.DatabaseError as error:
        raise damaged(file, error) from error


def _connect_read_only(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{file.as_uri()}?mode=ro", uri=True, timeout=_BUSY_SECONDS, check_same_thread=False
    )
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.OperationalError:
        db.close()
        if file.with_name(f"{file.name}-wal").exists():
            raise
        # A read-only folder, as in a sandbox. With no log beside it, the file is whole.
        return sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True, check_same_thread=False)
    return db


def _checked_format(db: sqlite3.Connection, file: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(
            f"{file} is in format {version}, from a newer ctx-stats; this one reads up to "
            f"{FORMAT}. Upgrade ctx-stats."
        )
    return version


def _empty() -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    migrate(db, 0)
    return db

"""Opening the store, and bringing its format up to date."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.store.bookkeeping import integrity_problem

FORMAT = 2
"""How many of the migrations a store of this version has had."""

PAGE_BYTES = 8192
"""Two result excerpts would leave much of a default page empty."""

_LAST_LIKELY_FORMAT = 1_000
_BUSY_SECONDS = 10

_NOT_THE_FILES_FAULT = {
    sqlite3.SQLITE_BUSY: "Close the program that has locked it: recording then catches up.",
    sqlite3.SQLITE_FULL: "Make room on the disk: recording then catches up.",
    **dict.fromkeys(
        (
            *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY),
            *(sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_LOCKED),
        ),
        "Check that its disk has room and that you may write to its folder.",
    ),
}


class DamagedStoreError(UserError):
    def __init__(self, file: Path, cause: object) -> None:
        super().__init__(
            f"{file} is damaged ({cause}) and has been left as it is.",
            "`ctx-stats store rebuild` keeps a copy and recovers what it can.",
        )

    def __reduce__(self) -> tuple[type[UserError], tuple[str]]:
        """For its way from a worker to the writer."""
        return UserError, (str(self),)


def open_for_reading(file: Path) -> sqlite3.Connection:
    """A store that does not exist yet reads as an empty one."""
    if not file.exists():
        db = sqlite3.connect(":memory:", check_same_thread=False)
        migrate(db, 0)
        return db
    db, version = _opened(file)
    if version < FORMAT:
        db.close()
        raise UserError(f"{file} needs an upgrade.", "Run `ctx-stats daemon start` to make it.")
    return db


def check_usable(file: Path) -> None:
    """Raise if the store is damaged or too new. One that only needs a migration is fine."""
    needs_migration(file)


def needs_migration(file: Path) -> bool:
    if not file.exists():
        return False
    db, version = _opened(file)
    db.close()
    return version < FORMAT


def prepare(file: Path) -> None:
    """Create or migrate the store. Only the holder of the writer's lock may call this."""
    try:
        if not file.exists():
            # Beside its place, so that a store without its tables is always a damaged one.
            draft = file.with_name(f"{file.name}.new")
            create(draft)
            put_in_place(draft, file)
        elif needs_migration(file):
            with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as db:
                migrate(db, _format(db))
    except OSError as error:
        raise UserError(f"Can't write {file}: {error.strerror}.") from error
    except sqlite3.DatabaseError as error:
        raise explain_error(file, error) from error


def create(file: Path) -> None:
    for leftover in (file, *_companions(file)):
        leftover.unlink(missing_ok=True)
    file.touch(0o600)
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        migrate(db, 0)
        # Lays the tables out as `store forget` will, which lets `salvage` do without page one.
        db.execute("VACUUM")
        db.execute("PRAGMA journal_mode = WAL")


def put_in_place(new: Path, file: Path) -> None:
    """SQLite would take the WAL of the file that was there before for the new one's."""
    for leftover in _companions(file):
        leftover.unlink(missing_ok=True)
    os.replace(new, file)


def migrations() -> list[str]:
    files = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
    return [file.read_text("utf-8") for file in files]


def migrate(db: sqlite3.Connection, version: int) -> None:
    for number, script in enumerate(migrations()[version:], start=version + 1):
        db.executescript(f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {number};\nCOMMIT;")


def explain_error(file: Path, error: sqlite3.DatabaseError) -> UserError:
    """What to tell of an error of SQLite's."""
    if advice := _NOT_THE_FILES_FAULT.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
        return UserError(f"Can't use {file}: {error}.", advice)
    return DamagedStoreError(file, error)


def hidden_damage(file: Path) -> DamagedStoreError | None:
    """For an error that nothing explains: SQLite hands out the rows of a zeroed page as nulls."""
    try:
        with closing(open_for_reading(file)) as db:
            problem = integrity_problem(db)
    except (OSError, UserError, sqlite3.OperationalError):
        return None
    except sqlite3.DatabaseError as error:
        problem = str(error)
    return DamagedStoreError(file, problem) if problem else None


def wal_of(file: Path) -> Path:
    return file.with_name(f"{file.name}-wal")


def _companions(file: Path) -> list[Path]:
    return [file.with_name(f"{file.name}-{ending}") for ending in ("wal", "shm", "journal")]


def _opened(file: Path) -> tuple[sqlite3.Connection, int]:
    """Read-only, with its format."""
    if not file.stat().st_size:
        # SQLite would take it for a new database, and delete its WAL.
        raise DamagedStoreError(file, "it is empty")
    try:
        db = _connect_read_only(file)
        version = _format(db)
    except sqlite3.DatabaseError as error:
        raise explain_error(file, error) from error
    if 0 < version <= FORMAT:
        return db, version
    db.close()
    if not 0 < version <= _LAST_LIKELY_FORMAT:
        raise DamagedStoreError(file, "it names no format")
    raise UserError(
        f"{file} is in format {version}, from a newer ctx-stats; this one reads up to {FORMAT}.",
        "Upgrade ctx-stats.",
    )


def _connect_read_only(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{file.as_uri()}?mode=ro", uri=True, timeout=_BUSY_SECONDS, check_same_thread=False
    )
    try:
        _format(db)
    except sqlite3.DatabaseError as error:
        db.close()
        has_wal = wal_of(file).exists() and wal_of(file).stat().st_size
        if has_wal or not isinstance(error, sqlite3.OperationalError):
            raise
        # A read-only folder, as in a sandbox, or a full disk. With no WAL, the file is whole.
        return sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True, check_same_thread=False)
    return db


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])

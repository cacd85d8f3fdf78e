"""Opening the store, bringing its format up to date, and explaining its errors."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ..core.errors import UserError
from ..core.migrations import migrate, read_format, refuse_newer_format
from .blocks import Pieces
from .bookkeeping import integrity_problem

FORMAT = 2  # How many migrations a store of this version has had.
PAGE_BYTES = 8192  # Two excerpts of tool results would leave much of a default page empty.
_MAX_PLAUSIBLE_FORMAT = 1_000
_BUSY_SECONDS = 10

# What to do about each of SQLite's errors that does not mean damage.
_CHECK_DISK = "Check that its disk has room and that you may write to its folder."
_ADVICE_BY_ERROR = {
    sqlite3.SQLITE_BUSY: "Close the program that has locked it: recording then catches up.",
    sqlite3.SQLITE_FULL: "Make room on the disk: recording then catches up.",
    sqlite3.SQLITE_IOERR: _CHECK_DISK,
    sqlite3.SQLITE_CANTOPEN: _CHECK_DISK,
    sqlite3.SQLITE_READONLY: _CHECK_DISK,
    sqlite3.SQLITE_PERM: _CHECK_DISK,
    sqlite3.SQLITE_PROTOCOL: _CHECK_DISK,
    sqlite3.SQLITE_LOCKED: _CHECK_DISK,
}


class DamagedStoreError(UserError):
    def __init__(self, file: Path, cause: object) -> None:
        super().__init__(
            f"{file} is damaged ({cause}) and has been left as it is.",
            "`ctx-stats store rebuild` keeps a copy and recovers what it can.",
        )

    def __reduce__(self) -> tuple[type[UserError], tuple[str]]:
        """Pickle as a plain UserError, to be sent from a worker to the writer."""
        return UserError, (str(self),)


def open_for_reading(file: Path) -> sqlite3.Connection:
    """Open the store read-only. A store that does not exist yet reads as an empty one."""
    if not file.exists():
        db = sqlite3.connect(":memory:", check_same_thread=False)
        migrate(db, file, migrations())
        Pieces(db)
        return db
    db, version = _open_checked(file)
    if version < FORMAT:
        db.close()
        raise UserError(f"{file} needs an upgrade.", "Run `ctx-stats daemon start` to make it.")
    Pieces(db)
    return db


def needs_migration(file: Path) -> bool:
    """Return whether the store has an older format. Raise if it is damaged or too new."""
    if not file.exists():
        return False
    db, version = _open_checked(file)
    db.close()
    return version < FORMAT


def prepare(file: Path) -> None:
    """Create or migrate the store. Only the holder of the writer's lock may call this."""
    try:
        if not file.exists():
            # Create it under another name, so that a store with no tables always means damage.
            draft = file.with_name(f"{file.name}.new")
            create(draft)
            put_in_place(draft, file)
        elif needs_migration(file):
            with closing(sqlite3.connect(file, timeout=_BUSY_SECONDS)) as db:
                migrate(db, file, migrations())
    except OSError as error:
        raise UserError(f"Can't write {file}: {error.strerror}.") from error
    except sqlite3.DatabaseError as error:
        raise explain_error(file, error) from error


def create(file: Path) -> None:
    file.unlink(missing_ok=True)
    _delete_side_files(file)
    file.touch(0o600)
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        migrate(db, file, migrations())
        # Lay the tables out as `store forget` will, so that recovery can do without page one.
        db.execute("VACUUM")
        db.execute("PRAGMA journal_mode = WAL")


def put_in_place(new: Path, file: Path) -> None:
    """Rename `new` to `file`, first deleting the old WAL, which SQLite would apply to it."""
    _delete_side_files(file)
    os.replace(new, file)


def migrations() -> list[str]:
    files = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
    return [file.read_text("utf-8") for file in files]


def explain_error(file: Path, error: sqlite3.DatabaseError) -> UserError:
    if advice := _ADVICE_BY_ERROR.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
        return UserError(f"Can't use {file}: {error}.", advice)
    return DamagedStoreError(file, error)


def hidden_damage(file: Path) -> DamagedStoreError | None:
    """Check for damage after an unexplained error: SQLite reads a zeroed page's rows as nulls."""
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


def wal_size(file: Path) -> int:
    try:
        return wal_of(file).stat().st_size
    except FileNotFoundError:
        return 0


def _delete_side_files(file: Path) -> None:
    for ending in ("wal", "shm", "journal"):
        Path(f"{file}-{ending}").unlink(missing_ok=True)


def _open_checked(file: Path) -> tuple[sqlite3.Connection, int]:
    if not file.stat().st_size:
        # SQLite would take it for a new database, and delete its WAL.
        raise DamagedStoreError(file, "it is empty")
    try:
        db = _connect_read_only(file)
        version = read_format(db)
    except sqlite3.DatabaseError as error:
        raise explain_error(file, error) from error
    if 0 < version <= FORMAT:
        return db, version
    db.close()
    if version <= _MAX_PLAUSIBLE_FORMAT:
        refuse_newer_format(file, version, FORMAT)
    raise DamagedStoreError(file, "it names no format")


def _connect_read_only(file: Path) -> sqlite3.Connection:
    uri = file.as_uri()
    db = sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=_BUSY_SECONDS, check_same_thread=False)
    try:
        read_format(db)
    except sqlite3.DatabaseError as error:
        db.close()
        if wal_size(file) or not isinstance(error, sqlite3.OperationalError):
            raise
        # A read-only folder, as in a sandbox, or a full disk. With no WAL, the file is whole.
        return sqlite3.connect(f"{uri}?immutable=1", uri=True, check_same_thread=False)
    return db

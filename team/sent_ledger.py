"""The ledger of what was sent where. It is its own file, so a push never writes to the store."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..core.errors import UserError
from ..core.migrations import migrate
from ..core.paths import Paths, make_private_folder
from .record import LAST_VERSION
from .targets import Target

_SCHEMA = Path(__file__).with_suffix(".sql")


class SentEntry(NamedTuple):
    """The latest record of one session that was sent, or is being sent, to one destination."""

    session: str
    source_hash: str | None  # Of what it was built from. While that holds, it need not be rebuilt.
    record_hash: str | None  # None for a tombstone.
    version: int
    confirmed: bool


class Ledger:
    """The open ledger. Destinations go by their names, and sessions by their keys."""

    def __init__(self, db: sqlite3.Connection, file: Path) -> None:
        self._db, self._file = db, file
        self.secret: str = self._rows("SELECT secret FROM machine")[0][0]

    def entries(self, destination: str) -> dict[str, SentEntry]:
        query = "SELECT session, stamp, digest, version, confirmed FROM sent WHERE destination = ?"
        return {row[0]: SentEntry(*row) for row in self._rows(query, destination)}

    def is_new(self, destination: str) -> bool:
        """Return whether nothing can have reached the destination yet."""
        return not self._rows("SELECT 1 FROM sent WHERE destination = ? LIMIT 1", destination)

    def last_version(self, session: str) -> int:
        """Return the highest version sent anywhere, since two addresses may lead to one server."""
        query = "SELECT coalesce(max(version), 0) FROM sent WHERE session = ? AND digest NOT NULL"
        return int(self._rows(query, session)[0][0])

    def write(self, destination: str, entries: Iterable[SentEntry]) -> None:
        rows = ((destination, *entry) for entry in entries)
        self._change("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?, ?, ?)", rows)

    def confirm(self, destination: str, versions: Iterable[tuple[str, int]]) -> None:
        self._change(
            "UPDATE sent SET confirmed = 1 WHERE destination = ? AND session = ? AND version = ?",
            ((destination, *each) for each in versions),
        )

    def add_tombstones(self, sessions: Iterable[str]) -> None:
        """Queue a tombstone for each destination that may have one of these sessions."""
        self._change(
            "UPDATE sent SET stamp = NULL, digest = NULL, version = ?, confirmed = 0 "
            "WHERE session = ? AND digest NOT NULL",
            ((LAST_VERSION, session) for session in sessions),
        )

    def tombstones(self, destination: str, *, confirmed_too: bool = False) -> list[str]:
        """Return the sessions whose tombstones are pending for the destination."""
        query = "SELECT session FROM sent WHERE destination = ? AND digest IS NULL"
        rows = self._rows(f"{query} AND confirmed <= ?", destination, confirmed_too)
        return [session for (session,) in rows]

    def remember_target(self, destination: str, target: Target) -> None:
        """Store how to reach the destination, for tombstones after it is no longer configured."""
        self._change(
            "INSERT INTO destinations (name, target) VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET target = excluded.target",
            [(destination, msgspec.json.encode(target).decode())],
        )

    def retire(self, destination: str) -> None:
        """Stop contacting the destination. Its entries stay, so a later push sends tombstones."""
        self._change("DELETE FROM destinations WHERE name = ?", [(destination,)])

    def targets(self) -> dict[str, Target]:
        rows = self._rows("SELECT name, target FROM destinations ORDER BY name")
        return {name: msgspec.json.decode(target, type=Target) for name, target in rows}

    def record_outcome(self, destination: str, failure: str | None) -> None:
        self._change(
            "UPDATE destinations SET sent_at = coalesce(?, sent_at), failure = ? WHERE name = ?",
            [(None if failure else time.time(), failure, destination)],
        )

    def outcome(self, destination: str) -> tuple[float | None, str | None]:
        """Return when a push last succeeded, and why the latest one failed."""
        query = "SELECT sent_at, failure FROM destinations WHERE name = ?"
        return next(iter(self._rows(query, destination)), (None, None))

    def repository(self, folder: bytes) -> bytes | None:
        """Return the hash of the repository last seen in the folder that has this hash."""
        query = "SELECT repository FROM repositories WHERE folder = ?"
        return next((found for (found,) in self._rows(query, folder)), None)

    def remember_repository(self, folder: bytes, repository: bytes) -> None:
        if self.repository(folder) != repository:
            self._change("REPLACE INTO repositories VALUES (?, ?)", [(folder, repository)])

    def _change(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with _ledger_errors(self._file), self._db:
            self._db.executemany(statement, rows)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with _ledger_errors(self._file):
            return self._db.execute(query, values).fetchall()


@contextmanager
def open_ledger(paths: Paths, *, dry_run: bool = False) -> Iterator[Ledger]:
    """Open the ledger, or for a dry run a copy. Both have the real secret, and so its hashes."""
    make_private_folder(paths.state)
    with ExitStack() as stack:
        with _ledger_errors(file := paths.team_ledger):
            db = stack.enter_context(closing(connect(file, _SCHEMA)))
            if dry_run:
                db = stack.enter_context(closing(connect(file, _SCHEMA, in_memory=True)))
        yield Ledger(db, file)


def connect(file: Path, schema: Path, *, in_memory: bool = False) -> sqlite3.Connection:
    """Open a private SQLite file, creating it if new. `in_memory` opens a copy instead."""
    if not in_memory:
        make_private_folder(file.parent)
        file.touch(mode=0o600)
    with ExitStack() as stack:
        db = sqlite3.connect(":memory:" if in_memory else file, timeout=30)
        stack.callback(db.close)
        if in_memory and file.exists():
            with closing(sqlite3.connect(file, timeout=30)) as real:
                real.backup(db)
        migrate(db, file, [schema.read_text("utf-8")])
        stack.pop_all()
    return db


@contextmanager
def _ledger_errors(file: Path) -> Iterator[None]:
    """Turn a SQLite error into a UserError that names this file, or the store would be blamed."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(f"Can't use {file}: {error}. Check the disk, then try again.") from error
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{file} is damaged ({error}). Move it aside, and the next push sends everything again."
        ) from error

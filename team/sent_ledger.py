"""What was sent where. It is a file of its own, so that a push never writes to the store."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths, make_private_folder
from ctxstats.team.record import LAST_VERSION
from ctxstats.team.targets import Target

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


_SCRIPT = Path(__file__).with_suffix(".sql")


class SentEntry(NamedTuple):
    session: str
    stamp: str | None
    digest: str | None
    version: int
    confirmed: bool


class LastPush(NamedTuple):
    sent_at: float | None = None
    failure: str | None = None


class Ledger:
    def __init__(self, db: sqlite3.Connection, file: Path) -> None:
        self._db, self._file = db, file
        self.secret: str = self._rows("SELECT secret FROM machine")[0][0]

    def entries(self, destination: str) -> dict[str, SentEntry]:
        query = f"SELECT {', '.join(SentEntry._fields)} FROM sent WHERE destination = ?"
        return {row[0]: SentEntry(*row) for row in self._rows(query, destination)}

    def may_hold_any(self, destination: str) -> bool:
        query = "SELECT 1 FROM sent WHERE destination = ? LIMIT 1"
        return bool(self._rows(query, destination))

    def last_version(self, session: str) -> int:
        """Anywhere, since two addresses may lead to one server."""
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

    def bury(self, sessions: Iterable[str]) -> None:
        """Owe a tombstone to each destination that may have one of these."""
        self._change(
            "UPDATE sent SET stamp = NULL, digest = NULL, version = ?, confirmed = 0 "
            "WHERE session = ? AND digest NOT NULL",
            ((LAST_VERSION, session) for session in sessions),
        )

    def tombstones(self, destination: str, *, confirmed_too: bool = False) -> list[str]:
        query = "SELECT session FROM sent WHERE destination = ? AND digest IS NULL"
        rows = self._rows(f"{query} AND confirmed <= ?", destination, confirmed_too)
        return [session for (session,) in rows]

    def remember_target(self, destination: str, target: Target) -> None:
        self._change(
            "INSERT INTO destinations (name, target) VALUES (?, ?) "
            "ON CONFLICT DO UPDATE SET target = excluded.target",
            [(destination, msgspec.json.encode(target).decode())],
        )

    def retire(self, destination: str) -> None:
        """What it was sent stays known, so a later push there still brings its tombstones."""
        self._change("DELETE FROM destinations WHERE name = ?", [(destination,)])

    def targets(self) -> dict[str, Target]:
        rows = self._rows("SELECT name, target FROM destinations ORDER BY name")
        return {name: msgspec.json.decode(target, type=Target) for name, target in rows}

    def note_outcome(self, destination: str, failure: str | None) -> None:
        self._change(
            "UPDATE destinations SET sent_at = coalesce(?, sent_at), failure = ? WHERE name = ?",
            [(None if failure else time.time(), failure, destination)],
        )

    def outcome(self, destination: str) -> LastPush:
        query = "SELECT sent_at, failure FROM destinations WHERE name = ?"
        return next(map(LastPush._make, self._rows(query, destination)), LastPush())

    def repository(self, folder: bytes) -> bytes | None:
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
    """A rehearsal works on a copy. Only the secret is kept, so its hashes are the real ones."""
    make_private_folder(paths.state)
    with ExitStack() as stack:
        with _ledger_errors(file := paths.team_ledger):
            db = stack.enter_context(closing(open_file(file, _SCRIPT)))
            if dry_run:
                db = stack.enter_context(closing(open_copy(file, _SCRIPT)))
        yield Ledger(db, file)


@contextmanager
def _ledger_errors(file: Path) -> Iterator[None]:
    """Or the failure would be taken for the store's."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise UserError(f"Can't use {file}: {error}. Check the disk, then try again.") from error
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{file} is damaged ({error}). Move it aside, and the next push sends everything again."
        ) from error

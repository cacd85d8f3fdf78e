"""Captures: the full text of output and pages that the model saw only part of.

Each has a handle, such as `ctx:12`, by which `ctx_read` brings back the rest. All sessions of a
project share the handles. A capture is deleted with the session that made it, even if a fork
inherited its handle.
"""

import re
from enum import StrEnum
from sqlite3 import Connection

from msgspec import Struct

from ...events.redaction import redact, scan, secret_hint
from ...events.redaction.fingerprints import Fingerprint, fingerprint

_HANDLE = re.compile(r"ctx:(\d{1,18})")


class CaptureKind(StrEnum):
    OUTPUT = "output"
    PAGE = "page"


class Capture(Struct, frozen=True):
    id: int
    session: str
    kind: CaptureKind
    source: str  # The command, or the page's URL.
    at: float
    text: str

    @property
    def handle(self) -> str:
        return handle_of(self.id)


def handle_of(number: int) -> str:
    return f"ctx:{number}"


def is_handle(word: str) -> bool:
    return bool(_HANDLE.fullmatch(word))


def save(
    db: Connection, session: str, kind: CaptureKind, source: str, text: str, now: float
) -> Capture:
    """Redact a text and store it as a new capture."""
    source, text = redact(source), redact_output(db, session, source, text)
    insert = "INSERT INTO captures (session, kind, source, at, text) VALUES (?, ?, ?, ?, ?)"
    [(number,)] = db.execute(f"{insert} RETURNING id", (session, kind, source, now, text))
    return Capture(number, session, kind, source, now, text)


def redact_output(db: Connection, session: str, source: str, text: str) -> str:
    """Return the text redacted, and store the fingerprints of its secrets."""
    text, values, _ = scan(text, secret_hint(source))
    rows = [(session, *fingerprint(*each)) for each in values.items()]
    db.executemany("INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    return text


def fingerprints(db: Connection, session: str) -> list[Fingerprint]:
    rows = db.execute("SELECT * FROM fingerprints WHERE session = ?", (session,))
    return [Fingerprint(*row[1:]) for row in rows]


def find(db: Connection, handle: str) -> Capture | None:
    named = _HANDLE.fullmatch(handle)
    query = "SELECT id, session, kind, source, at, text FROM captures WHERE id = ?"
    row = db.execute(query, (int(named[1]),)).fetchone() if named else None
    return Capture(row[0], row[1], CaptureKind(row[2]), *row[3:]) if row else None


def latest(db: Connection, session: str, limit: int) -> list[tuple[str, str]]:
    """Return the handle and source of a session's latest captures, newest first."""
    query = "SELECT id, source FROM captures WHERE session = ? ORDER BY id DESC LIMIT ?"
    return [(handle_of(number), source) for number, source in db.execute(query, (session, limit))]

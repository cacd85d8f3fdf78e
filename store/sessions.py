"""Loading what is stored of one session: its row, readings, findings and texts."""

import zlib
from collections.abc import Sequence
from sqlite3 import Connection, DatabaseError
from typing import Any

import msgspec
from msgspec import Struct

from ..signals.reading import Reading
from ..signals.report import Details, Finding, Overview, Report
from .blocks import BODY
from .cjk import from_index
from .filters import TITLE

OVERVIEW_COLUMNS = ", ".join(
    TITLE if name == "title" else f"s.{name}" for name in Overview.__struct_fields__
)
_OF_SESSION = "session = (SELECT number FROM sessions WHERE id = ?)"


class _Packed(Struct):
    """The compressed JSON in the column `readings.packed`."""

    signals: dict[str, Reading] = {}
    details: Details = msgspec.field(default_factory=Details)


class _FindingsOnly(Struct):
    findings: list[Finding] = []


class _PackedFindings(Struct):
    details: _FindingsOnly = msgspec.field(default_factory=_FindingsOnly)


class LastSeen(Struct):
    at: float
    ended: bool
    log: str


def last_seen(db: Connection, session: str) -> LastSeen | None:
    query = "SELECT last_at, state = 'ended', log FROM sessions WHERE id = ?"
    row = db.execute(query, (session,)).fetchone()
    return LastSeen(row[0] or 0, bool(row[1]), row[2] or "") if row else None


def load_report(db: Connection, session: str) -> Report:
    """Return a session with its latest readings: streamed ones replace the packed ones."""
    *overview, streamed, packed = db.execute(
        f"SELECT {OVERVIEW_COLUMNS}, s.streamed, r.packed FROM sessions s "
        "LEFT JOIN readings r ON r.session = s.number WHERE s.id = ?",
        (session,),
    ).fetchone()
    try:
        stored = msgspec.json.decode(zlib.decompress(packed), type=_Packed) if packed else _Packed()
    except zlib.error as error:
        raise DatabaseError("a session's readings can't be unpacked") from error
    if streamed:
        stored.signals.update(msgspec.json.decode(streamed, type=dict[str, Reading]))
    return Report(session=overview_of_row(overview), signals=stored.signals, details=stored.details)


def load_text(db: Connection, session: str, key: str) -> str | None:
    query = f"SELECT {BODY} FROM texts WHERE key = ? AND {_OF_SESSION}"
    row = db.execute(query, (key, session)).fetchone()
    return from_index(row[0]) if row else None


def overview_of_row(row: Sequence[Any]) -> Overview:
    overview = Overview(**dict(zip(Overview.__struct_fields__, row, strict=True)))
    overview.live, overview.rough_split = bool(overview.live), bool(overview.rough_split)
    overview.context_is_estimate = bool(overview.context_is_estimate)
    return overview


def watched_sessions(db: Connection) -> list[Overview]:
    """Return the sessions whose client's process was running when it was last looked at."""
    query = f"SELECT {OVERVIEW_COLUMNS} FROM sessions s WHERE process IS NOT NULL"
    return [overview_of_row(row) for row in db.execute(query).fetchall()]


def open_commands(db: Connection, session: str, since: float) -> dict[str, tuple[str | None, str]]:
    """Return the subagent and the text of each command that began since then and has no end."""
    rows = db.execute(
        "SELECT id, json_extract(facts, '$.agent') FROM events e "
        f"WHERE {_OF_SESSION} AND kind = 'call_started' AND at >= ? "
        "AND json_extract(facts, '$.input.command') != '' AND NOT EXISTS ("
        "SELECT 1 FROM events WHERE session = e.session AND id = e.id "
        "AND kind IN ('call_finished', 'tool_result'))",
        (session, since),
    ).fetchall()
    return {call: (agent, load_text(db, session, f"command:{call}") or "") for call, agent in rows}


def findings_of(db: Connection, session: str) -> list[Finding]:
    """Return a session's findings, the most pressing first, without decoding its readings."""
    row = db.execute(f"SELECT packed FROM readings WHERE {_OF_SESSION}", (session,)).fetchone()
    if row is None:
        return []
    return msgspec.json.decode(zlib.decompress(row[0]), type=_PackedFindings).details.findings

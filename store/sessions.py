"""Questions about sessions. They read rows, and import neither the writer nor the signals."""

import zlib
from collections.abc import Sequence
from sqlite3 import Connection, DatabaseError
from typing import Any

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.signals.reading import Reading
from ctxstats.signals.report import Details, Overview, Report
from ctxstats.store.cjk import from_index
from ctxstats.store.filters import IS_SESSION, Filters
from msgspec import Struct

_COLUMNS = ", ".join(f"s.{name}" for name in Overview.__struct_fields__)
_MOST_CANDIDATES = 5

# A session that is yet to be worked out has no figures, and a plugin may report before any hook.
_CAN_BE_NAMED = f"""(
    {IS_SESSION} OR (s.stale AND s.streamed IS NULL)
    OR EXISTS (SELECT 1 FROM events WHERE session = s.number AND kind = 'reported')
)"""

_CALL_ASKED_FOR = """
SELECT call.id FROM sessions s
JOIN events ask ON ask.session = s.number AND ask.kind = 'lifecycle' AND ask.at = s.state_since
CROSS JOIN events call ON call.session = s.number AND call.kind = 'call_started'
WHERE s.id = ? AND call.at > ask.at - 600
  AND json_extract(call.facts, '$.input.digest') = json_extract(ask.facts, '$.detail')
ORDER BY call.at DESC LIMIT 1
"""


class _Packed(Struct):
    signals: dict[str, Reading] = {}
    details: Details = msgspec.field(default_factory=Details)


class LastSeen(Struct):
    at: float
    ended: bool
    log: str


def last_seen(db: Connection, session: str) -> LastSeen | None:
    query = "SELECT last_at, state = 'ended', log FROM sessions WHERE id = ?"
    row = db.execute(query, (session,)).fetchone()
    return LastSeen(row[0] or 0, bool(row[1]), row[2] or "") if row else None


def list_sessions(db: Connection, filters: Filters, limit: int | None = None) -> list[Overview]:
    """The most recently active first."""
    where, values = filters.where("s.started_at", "s.last_at")
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM sessions s WHERE {where} ORDER BY last_at DESC, id LIMIT ?",
        [*values, -1 if limit is None else limit],
    )
    return [_overview(row) for row in rows]


def hooked_sessions(db: Connection, since: float, *, ended: bool = False) -> list[Overview]:
    """The user's own that our hooks have seen, active since then. The latest first."""
    return [
        each
        for each in list_sessions(db, Filters(since=since))
        if each.live and not each.helper_of and (ended or each.state != "ended")
    ]


def latest_session(db: Connection, filters: Filters) -> str | None:
    """The user's own: not one that a plugin started for itself."""
    where, values = filters.where("s.started_at", "s.last_at")
    row = db.execute(
        f"SELECT id FROM sessions s WHERE {where} AND helper_of IS NULL "
        "ORDER BY last_at DESC, id LIMIT 1",
        values,
    ).fetchone()
    return str(row[0]) if row else None


def count_sessions(db: Connection, filters: Filters) -> int:
    where, values = filters.where("s.started_at", "s.last_at")
    count: int = db.execute(f"SELECT count(*) FROM sessions s WHERE {where}", values).fetchone()[0]
    return count


def find_session(db: Connection, prefix: str) -> str:
    """The id that is, or alone begins with, `prefix`."""
    rows = db.execute(
        "SELECT id, title FROM sessions s WHERE id >= ?1 AND substr(id, 1, length(?1)) = ?1 "
        f"AND {_CAN_BE_NAMED} ORDER BY id LIMIT ?2",
        (prefix, _MOST_CANDIDATES + 1),
    ).fetchall()
    if not rows:
        raise UserError(f"No session starts with '{prefix}'. `ctx-stats sessions` lists them.")
    if len(rows) == 1 or rows[0][0] == prefix:
        return str(rows[0][0])
    listed = "".join(f"\n  {found}  {title or ''}" for found, title in rows[:_MOST_CANDIDATES])
    more = "\n  …" if len(rows) > _MOST_CANDIDATES else ""
    raise UserError(f"Several sessions start with '{prefix}'. Type more of one:{listed}{more}")


def short_id(db: Connection, session: str) -> str:
    """At least eight characters, and as many more as it takes to be the only one."""
    neighbours = db.execute(
        "SELECT (SELECT max(id) FROM sessions WHERE id < ?1), "
        "(SELECT min(id) FROM sessions WHERE id > ?1)",
        (session,),
    ).fetchone()
    length = 8
    while length < len(session) and any(n and n.startswith(session[:length]) for n in neighbours):
        length += 1
    return session[:length]


def load_report(db: Connection, session: str) -> Report:
    *overview, streamed, packed = db.execute(
        f"SELECT {_COLUMNS}, s.streamed, r.packed FROM sessions s "
        "LEFT JOIN readings r ON r.session = s.number WHERE s.id = ?",
        (session,),
    ).fetchone()
    try:
        stored = msgspec.json.decode(zlib.decompress(packed), type=_Packed) if packed else _Packed()
    except zlib.error as error:
        raise DatabaseError("a session's readings can't be unpacked") from error
    if streamed:
        stored.signals.update(msgspec.json.decode(streamed, type=dict[str, Reading]))
    return Report(session=_overview(overview), signals=stored.signals, details=stored.details)


def load_text(db: Connection, session: str, key: str) -> str | None:
    row = db.execute(
        "SELECT body FROM texts WHERE key = ? AND session = "
        "(SELECT number FROM sessions WHERE id = ?)",
        (key, session),
    ).fetchone()
    return from_index(row[0]) if row else None


def call_in_flight(db: Connection, session: Overview) -> str | None:
    """Its text. A request for permission names no call, so that is found by what it asks."""
    call = session.call_in_flight
    if not call and session.state == "waiting":
        call = next((found for (found,) in db.execute(_CALL_ASKED_FOR, (session.id,))), None)
    return load_text(db, session.id, f"command:{call}") if call else None


def _overview(row: Sequence[Any]) -> Overview:
    overview = Overview(**dict(zip(Overview.__struct_fields__, row, strict=True)))
    overview.live = bool(overview.live)
    return overview

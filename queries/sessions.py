"""Which sessions count as running."""

from sqlite3 import Connection

from ctxstats.core.errors import UserError
from ctxstats.signals.report import Overview
from ctxstats.store.filters import IS_SESSION, Filters
from ctxstats.store.sessions import OVERVIEW_COLUMNS, load_text, overview_of_row
from msgspec.structs import replace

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


def list_sessions(db: Connection, filters: Filters, limit: int | None = None) -> list[Overview]:
    """The most recently active first."""
    where, values = filters.where("s.started_at", "s.last_at")
    rows = db.execute(
        f"SELECT {OVERVIEW_COLUMNS} FROM sessions s WHERE {where} "
        "ORDER BY last_at DESC, id LIMIT ?",
        [*values, -1 if limit is None else limit],
    )
    return [overview_of_row(row) for row in rows]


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


def call_in_flight(db: Connection, session: Overview) -> str | None:
    """Its text. A request for permission names no call, so that is found by what it asks."""
    call = session.call_in_flight
    if not call and session.state == "waiting":
        call = next((found for (found,) in db.execute(_CALL_ASKED_FOR, (session.id,))), None)
    return load_text(db, session.id, f"command:{call}") if call else None


# A client that is killed never says that it ended, and one with no hooks never says anything.
_HOOKED_QUIET_SECONDS = 30 * 60
_UNHOOKED_QUIET_SECONDS = 2 * 60


def running_sessions(db: Connection, filters: Filters, now: float) -> list[Overview]:
    """The most recently active first."""
    recent = list_sessions(db, replace(filters, since=now - _HOOKED_QUIET_SECONDS))
    return [session for session in recent if _is_running(session, now)]


def _is_running(session: Overview, now: float) -> bool:
    if session.live:
        return session.state != "ended"
    # Either way, since a log from a machine with a wrong clock can be dated in the future.
    return abs(now - (session.last_at or 0)) < _UNHOOKED_QUIET_SECONDS


_RECENT_SESSIONS = 200


def session_of_call(db: Connection, call: str, *, by_hook: bool = True) -> str | None:
    """For a call in flight, whose session is among the latest. The transcript always counts."""
    row = db.execute(
        "SELECT s.id FROM (SELECT id, number FROM sessions ORDER BY last_at DESC LIMIT ?) s "
        "CROSS JOIN events e ON e.session = s.number AND e.kind IN (?, 'tool_use') "
        "AND e.id = ? WHERE NOT e.copied LIMIT 1",
        (_RECENT_SESSIONS, "call_started" if by_hook else None, call),
    ).fetchone()
    return str(row[0]) if row else None


def server_of_call(db: Connection, session: str, call: str) -> str | None:
    row = db.execute(
        "SELECT server FROM calls WHERE id = ? AND session = "
        "(SELECT number FROM sessions WHERE id = ?)",
        (call, session),
    ).fetchone()
    return row[0] if row else None


_JUDGED = """
SELECT id FROM sessions s
WHERE EXISTS (SELECT 1 FROM events WHERE session = s.number AND kind = 'judged') ORDER BY id
"""


def judged_sessions(db: Connection) -> list[str]:
    return [session for (session,) in db.execute(_JUDGED)]

"""What the transcripts show that no event of our hook reached."""

from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.store.bookkeeping import name_hash

# The client runs no hook for an invalid or cancelled call, and no second one unless the call ran.
_MISSED_CALLS = """
WITH hooked AS MATERIALIZED (
    SELECT number, min(?, (
        SELECT min(at) FROM events
        WHERE session = s.number AND kind IN ('lifecycle', 'call_started', 'call_finished')
    )) AS since
    FROM sessions s WHERE live
)
SELECT count(*), count(DISTINCT r.session), max(r.at)
FROM hooked CROSS JOIN events r ON r.session = hooked.number AND r.kind = 'tool_result'
WHERE NOT r.copied AND r.at >= hooked.since
  AND coalesce(json_extract(r.facts, '$.output.outcome'), 'ok') NOT IN ('invalid', 'cancelled')
  AND (
    NOT EXISTS (
        SELECT 1 FROM events WHERE session = r.session AND kind = 'call_started' AND id = r.id
    ) OR json_extract(r.facts, '$.output.outcome') IS NULL AND NOT EXISTS (
        SELECT 1 FROM events WHERE session = r.session AND kind = 'call_finished' AND id = r.id
    )
  )
"""


class MissedCalls(NamedTuple):
    calls: int
    sessions: int
    last_at: float


def missed_calls(db: Connection, installed_at: float) -> MissedCalls | None:
    """Count the finished calls of hooked sessions that lack an event of the hook.

    A call from before both the install and its session's first event was never due one.
    """
    found = MissedCalls(*db.execute(_MISSED_CALLS, (installed_at,)).fetchone())
    return found if found.calls else None


def is_missed_session(db: Connection, session: str, installed_at: float) -> bool:
    """Return whether no hook saw this session, unless it is known to have begun earlier."""
    if db.execute("SELECT 1 FROM forgotten WHERE hash = ?", (name_hash(session),)).fetchone():
        return False
    query = "SELECT NOT live AND requests AND started_at >= ? FROM sessions WHERE id = ?"
    stored = db.execute(query, (installed_at, session)).fetchone()
    return stored is None or bool(stored[0])

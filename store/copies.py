"""Who owns a message that a resume or a fork has copied into several sessions.

The owner is, in this order: not a session that names another holder as its origin; the one with
the earliest copy; the one whose own lines start first; the one with the lower id. All of that is
in the log, so the order in which files are read makes no difference.
"""

from collections import defaultdict
from typing import NamedTuple

from ..events.types import HOOK_KINDS
from .connection import Db

_NEW_SHARERS = """
WITH pairs AS (
    SELECT new.session AS one, old.session AS other
    FROM events new JOIN events old ON old.line = new.line AND old.session != new.session
    WHERE new.number > ?1
    UNION
    SELECT new.session, old.session
    FROM events new JOIN events old ON old.identity = new.identity AND old.session != new.session
    WHERE new.number > ?1
)
UPDATE sessions SET shares = 1, stale = 1, revision = revision + 1
WHERE number IN (SELECT one FROM pairs UNION SELECT other FROM pairs)
RETURNING id
"""

_HAS_TWIN = """
(EXISTS (SELECT 1 FROM events t WHERE t.line = e.line AND t.session != e.session)
 OR EXISTS (SELECT 1 FROM events t WHERE t.identity = e.identity AND t.session != e.session))
"""

_HOLDINGS = f"""
WITH shared AS (SELECT line, identity FROM events e WHERE session = ? AND {_HAS_TWIN})
SELECT e.number, e.session, s.id, e.at, e.copied, e.line, e.identity,
       json_extract(e.facts, '$.origin')
FROM events e JOIN sessions s ON s.number = e.session
WHERE e.line IN (SELECT line FROM shared) OR e.identity IN (SELECT identity FROM shared)
"""

_OWN_START = f"""
SELECT min(at) FROM events e
WHERE session = ? AND at > 0 AND NOT {_HAS_TWIN}
  AND (line IS NOT NULL OR identity IS NOT NULL OR kind IN {HOOK_KINDS!r})
"""


class _Holding(NamedTuple):
    event: int
    session: int
    session_id: str
    at: float
    copied: int
    line: int | None
    identity: int | None
    origin: str | None


async def mark_sharers(db: Db, after_event: int) -> set[str]:
    """Flag the sessions between which the events after this one show a copy."""
    return {session for (session,) in await db.execute_fetchall(_NEW_SHARERS, (after_event,))}


async def assign_owners(db: Db, session: int) -> set[str]:
    """Decide every message that this session shares. Returns the sessions that this changed."""
    holdings = [_Holding(*row) for row in await db.execute_fetchall(_HOLDINGS, (session,))]
    origins: dict[int, set[str | None]] = defaultdict(set)
    for holding in holdings:
        origins[holding.session].add(holding.origin)
    own_start = {}
    for holder in origins:
        [(start,)] = await db.execute_fetchall(_OWN_START, (holder,))
        # A session with no line of its own is the one that the other continued.
        own_start[holder] = start or 0.0

    changed = []
    for group in _same_messages(holdings):
        holders = {holding.session_id for holding in group}
        ranked = [
            (bool(origins[h.session] & holders), h.at, own_start[h.session], h.session_id)
            for h in group
        ]
        owner = min(ranked)[-1]
        changed += [h for h in group if bool(h.copied) != (h.session_id != owner)]

    await db.executemany(
        "UPDATE events SET copied = NOT copied WHERE number = ?", [(h.event,) for h in changed]
    )
    await db.executemany(
        "UPDATE sessions SET stale = 1, revision = revision + 1 WHERE number = ?",
        [(number,) for number in {h.session for h in changed}],
    )
    return {h.session_id for h in changed}


def _same_messages(holdings: list[_Holding]) -> list[list[_Holding]]:
    """Group by request or call. A copy that has lost that id joins through its line."""
    identity_of_line = {h.line: h.identity for h in holdings if h.line and h.identity}
    groups: dict[int | None, list[_Holding]] = defaultdict(list)
    for holding in holdings:
        key = holding.identity or identity_of_line.get(holding.line or 0) or holding.line
        groups[key].append(holding)
    return list(groups.values())

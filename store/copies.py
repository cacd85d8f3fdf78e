"""Who owns a message that a resume or a fork has copied into several sessions.

The owner is, in this order: not a session that names another holder as its origin; the one with
the earliest copy; the one whose own lines start first; the one with the lower id. All of that is
in the log, so the order in which files are read makes no difference.
"""

import json
from collections import defaultdict
from typing import NamedTuple

from ..events.types import HOOK_KINDS
from .connection import Db

NEW_SHARERS = """
WITH pairs AS (
    SELECT new.session AS one, old.session AS other
    FROM events new CROSS JOIN events old ON old.line = new.line AND old.session != new.session
    WHERE new.number > ?1
    UNION
    SELECT new.session, old.session
    FROM events new CROSS JOIN events old
        ON old.identity = new.identity AND old.session != new.session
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
SELECT e.number, e.session, s.id, e.at, e.copied, e.line, e.identity
FROM events e JOIN sessions s ON s.number = e.session
WHERE e.line IN (SELECT line FROM shared) OR e.identity IN (SELECT identity FROM shared)
"""

# Of all its lines: an answer that depended on which sharer asks would never settle.
_ORIGINS = "SELECT DISTINCT json_extract(facts, '$.origin') FROM events WHERE session = ?"

_STRETCHES = f"""
SELECT min(at), (
    SELECT json_group_array(DISTINCT t.session) FROM events t
    WHERE t.line = e.line OR t.identity = e.identity
) AS holders
FROM events e
WHERE session = ? AND at > 0
  AND (line IS NOT NULL OR identity IS NOT NULL OR kind IN {HOOK_KINDS!r})
GROUP BY holders
"""


class _Holding(NamedTuple):
    event: int
    session: int
    session_id: str
    at: float
    copied: int
    line: int | None
    identity: int | None


class _Holder(NamedTuple):
    origins: set[str | None]
    stretches: list[tuple[float, set[int]]]
    """Its lines by the sessions that hold them, each with the time of the first."""

    def parts_from(self, sessions: set[int]) -> float:
        """When its lines start that these do not all hold. With none, the others continued it."""
        return min((at for at, holders in self.stretches if not sessions <= holders), default=0)

    @property
    def alone_from(self) -> float:
        return min((at for at, holders in self.stretches if len(holders) < 2), default=0)


async def mark_sharers(db: Db, after_event: int) -> set[str]:
    """Flag the sessions between which the events after this one show a copy."""
    return {session for (session,) in await db.execute_fetchall(NEW_SHARERS, (after_event,))}


async def copied_keys(db: Db, session: int) -> set[tuple[str, str]]:
    """The kind and id of each event that this session holds but does not own."""
    query = "SELECT kind, id FROM events WHERE session = ? AND copied"
    return {(kind, name) for kind, name in await db.execute_fetchall(query, (session,))}


async def release_copies(db: Db, session: int) -> set[str]:
    """Before a session is removed, let those that share its messages decide anew. Returns them."""
    holdings = [_Holding(*row) for row in await db.execute_fetchall(_HOLDINGS, (session,))]
    others = [holding for holding in holdings if holding.session != session]
    await _flip_copied(db, [holding for holding in others if holding.copied])
    await _mark_stale(db, others)
    return {holding.session_id for holding in others}


async def assign_owners(db: Db, session: int) -> set[str]:
    """Decide every message that this session shares. Returns the sessions that this changed."""
    holdings = [_Holding(*row) for row in await db.execute_fetchall(_HOLDINGS, (session,))]
    holders = {number: await _holder(db, number) for number in {h.session for h in holdings}}
    changed = []
    for group in _same_messages(holdings):
        owner = _owner(group, holders)
        changed += [h for h in group if bool(h.copied) != (h.session_id != owner)]

    await _flip_copied(db, changed)
    await _mark_stale(db, changed)
    return {h.session_id for h in changed}


async def _holder(db: Db, session: int) -> _Holder:
    origins = await db.execute_fetchall(_ORIGINS, (session,))
    stretches = await db.execute_fetchall(_STRETCHES, (session,))
    return _Holder({row[0] for row in origins}, [(at, set(json.loads(by))) for at, by in stretches])


def _owner(group: list[_Holding], holders: dict[int, _Holder]) -> str:
    ids, numbers = {h.session_id for h in group}, {h.session for h in group}

    def rank(holding: _Holding) -> tuple[bool, float, float, float, str]:
        holder = holders[holding.session]
        names_another = bool(holder.origins & ids)
        own_lines = holder.parts_from(numbers), holder.alone_from
        return names_another, holding.at, *own_lines, holding.session_id

    return min(group, key=rank).session_id


async def _flip_copied(db: Db, holdings: list[_Holding]) -> None:
    await db.executemany(
        "UPDATE events SET copied = NOT copied WHERE number = ?", [(h.event,) for h in holdings]
    )


async def _mark_stale(db: Db, holdings: list[_Holding]) -> None:
    await db.executemany(
        "UPDATE sessions SET stale = 1, revision = revision + 1 WHERE number = ?",
        [(number,) for number in {h.session for h in holdings}],
    )


def _same_messages(holdings: list[_Holding]) -> list[list[_Holding]]:
    """Group by request or call. A copy that has lost that id joins through its line."""
    identity_of_line = {h.line: h.identity for h in holdings if h.line and h.identity}
    groups: dict[int | None, list[_Holding]] = defaultdict(list)
    for holding in holdings:
        key = holding.identity or identity_of_line.get(holding.line or 0) or holding.line
        groups[key].append(holding)
    return list(groups.values())

"""Finding the events that a resume or a fork has copied into several sessions.

An event and its copies have the same `line`, or the same `identity`. `owners.py` decides which
session counts them.
"""

import json
from collections.abc import Collection, Iterable

from .connection import Db
from .lifecycle import mark_stale

MessageKey = tuple[int | None, int | None]  # An event's line and identity.

# The number of the first event of another session that matches the event `e`, or null. Looking
# at only one keeps a fork's cost from growing with the number of its siblings.
FIRST_COPY = """
coalesce(
    (SELECT number FROM events WHERE identity = e.identity AND session != e.session),
    (SELECT number FROM events WHERE line = e.line AND session != e.session)
)
"""

# The events that have any of the keys given to `match_parameters`.
MATCHES = """
(line IN (SELECT value FROM json_each(?1)) OR identity IN (SELECT value FROM json_each(?2)))
"""

MARK_ALL_SHARERS = f"""
UPDATE sessions SET shares = 1, undecided = 1
WHERE number IN (SELECT session FROM events e WHERE {FIRST_COPY} NOTNULL)
"""

# A copy that is neither owned nor copied was its session's alone until now.
_NEW_COPIES = f"""
SELECT new.id, old.id, min(copy.owned OR copy.copied)
FROM events e CROSS JOIN events copy ON copy.number = {FIRST_COPY}
CROSS JOIN sessions new ON new.number = e.session
CROSS JOIN sessions old ON old.number = copy.session
WHERE e.number > ? GROUP BY new.id, old.id
"""

# A fork's own total may continue its parent's.
_FORKS_OF_NEW_TOTALS = """
SELECT id FROM sessions WHERE number IN (
    SELECT copy.session FROM (
        SELECT DISTINCT session FROM events NOT INDEXED WHERE number > ? AND kind = 'client_cost'
    ) parent
    CROSS JOIN events e ON e.session = parent.session AND e.owned
    CROSS JOIN events copy ON copy.line = e.line OR copy.identity = e.identity
    WHERE copy.session != parent.session
) AND EXISTS (SELECT 1 FROM events WHERE session = sessions.number AND kind = 'client_cost')
"""

_HOLDERS = """
WITH chosen AS (
    SELECT line, identity FROM json_each(?) j CROSS JOIN sessions s ON s.id = j.value
    CROSS JOIN events e ON e.session = s.number WHERE s.shares
)
SELECT id FROM sessions WHERE number IN (
    SELECT session FROM events
    WHERE line IN (SELECT line FROM chosen) OR identity IN (SELECT identity FROM chosen)
)
"""


def match_parameters(keys: Collection[MessageKey]) -> tuple[str, str]:
    lines, identities = {line for line, _ in keys}, {identity for _, identity in keys}
    return json.dumps([*lines - {None}]), json.dumps([*identities - {None}])


async def mark_sharers(db: Db, after_event: int) -> list[tuple[str, str]]:
    """Flag the sessions that share an event after this one. Return (new, other) pairs of them."""
    rows = await db.run(_NEW_COPIES, after_event)
    changed = {new for new, _, _ in rows} | {old for _, old, was_shared in rows if not was_shared}
    await db.executemany("UPDATE sessions SET shares = 1, undecided = 1 WHERE id = ?", zip(changed))
    return [(new, old) for new, old, _ in rows]


async def mark_forks_of_new_totals(db: Db, after_event: int) -> set[str]:
    """Mark as stale, and return, the forks of each session that logged a total after this event."""
    forks = set(await db.column(_FORKS_OF_NEW_TOTALS, after_event))
    await mark_stale(db, forks)
    return forks


async def holders_of_copies(db: Db, sessions: Iterable[str]) -> set[str]:
    """Return the other sessions that hold any message of these."""
    names = set(sessions)
    return set(await db.column(_HOLDERS, json.dumps([*names]))) - names


async def copied_keys(db: Db, session: int) -> set[tuple[str, str]]:
    return set(await db.run("SELECT kind, id FROM events WHERE session = ? AND copied", session))

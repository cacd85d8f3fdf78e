"""The usage limits that the clients reported, and the sessions that spent most in each window."""

from math import inf
from sqlite3 import Connection

from msgspec import json

from ..signals.usage_limits import (
    Limit,
    LimitSample,
    Spender,
    Window,
    latest_windows,
    limit_of,
    limits_from_samples,
    open_windows,
)
from ..store.filters import TITLE
from .sessions import short_id

_MAX_SPENDERS = 3

_SAMPLES = """
SELECT at, session, json_extract(facts, '$.client'), json_extract(facts, '$.pool'),
       json_extract(facts, '$.window_minutes'), json_extract(facts, '$.used'),
       json_extract(facts, '$.resets_at')
FROM events WHERE kind = 'limit_seen'
AND json_extract(facts, '$.resets_at') > ? AND json_extract(facts, '$.resets_at') <= ?
"""

_SPENDERS = f"""
SELECT s.number, s.id, {TITLE},
       sum(r.input + r.output + r.cache_read + r.cache_write), sum(r.cost_usd),
       EXISTS (SELECT 1 FROM gaps g WHERE g.session = s.number AND g.at BETWEEN ?1 AND ?2)
FROM sessions s INDEXED BY sessions_by_time CROSS JOIN requests r ON r.session = s.number
WHERE s.last_at >= ?1 AND s.client = ?3 AND r.at BETWEEN ?1 AND ?2
AND (s.number IN (SELECT value FROM json_each(?5))) = ?6
GROUP BY s.number ORDER BY 5 DESC, 4 DESC, 2 LIMIT ?4
"""


def current_limits(db: Connection, now: float) -> list[Limit]:
    """Return the windows that have not reset, each with the sessions that cost most in it.

    That is in dollars, which needs no fit. `limit_report` has the points.
    """
    windows = open_windows(limit_samples(db, now), now)
    limits = []
    for window in latest_windows(windows):
        limits.append(limit := limit_of(window, now))
        limit.spenders = _spenders(db, window, windows)
    return limits


def _spenders(db: Connection, window: Window, windows: list[Window]) -> list[Spender]:
    """Return the costliest sessions, less those that reported only another account or pool."""
    client, pool, minutes = window.kind
    own = window.reporters
    alike = (each for each in windows if each.kind[::2] == (client, minutes))
    listed = own if pool else {session for each in alike for session in each.reporters} - own
    period = window.started_at, window.latest.resets_at
    values = (*period, client, _MAX_SPENDERS, json.encode(listed).decode(), bool(pool))
    return [
        Spender(id, short_id(db, id), title, tokens, cost and round(cost, 9), bool(gap), n in own)
        for n, id, title, tokens, cost, gap in db.execute(_SPENDERS, values).fetchall()
    ]


def limits_without_spenders(db: Connection, now: float) -> list[Limit]:
    """Return the windows that have not reset, without the slower search for who spent in them."""
    return limits_from_samples(limit_samples(db, now), now)


def limit_samples(db: Connection, after: float, until: float = inf) -> list[LimitSample]:
    """Return the readings of the windows that reset in this period."""
    return list(map(LimitSample._make, db.execute(_SAMPLES, (after, until))))

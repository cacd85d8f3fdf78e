"""The usage limits that the clients reported, and the sessions that spent most in each window."""

from sqlite3 import Connection

from ..signals.usage_limits import Limit, LimitSample, Spender, limits_from_samples
from .sessions import short_id

_MAX_SPENDERS = 3

_SAMPLES = """
SELECT at, session, json_extract(facts, '$.client'), json_extract(facts, '$.pool'),
       json_extract(facts, '$.window_minutes'), json_extract(facts, '$.used'),
       json_extract(facts, '$.resets_at')
FROM events WHERE kind = 'limit_seen' AND json_extract(facts, '$.resets_at') > ?
"""

_SPENDERS = """
SELECT s.id, s.title, sum(r.input + r.output + r.cache_read + r.cache_write), sum(r.cost_usd),
       EXISTS (SELECT 1 FROM gaps g WHERE g.session = s.number AND g.at BETWEEN ?1 AND ?2)
FROM sessions s INDEXED BY sessions_by_time CROSS JOIN requests r ON r.session = s.number
WHERE s.last_at >= ?1 AND s.client = ?3 AND r.at BETWEEN ?1 AND ?2
GROUP BY s.number ORDER BY 4 DESC, 3 DESC, 1 LIMIT ?4
"""


def current_limits(db: Connection, now: float) -> list[Limit]:
    """Return the windows that have not reset, each with the sessions that spent most in it."""
    limits = limits_without_spenders(db, now)
    for limit in limits:
        values = (limit.started_at, limit.resets_at, limit.client, _MAX_SPENDERS)
        limit.spenders = [
            Spender(id, short_id(db, id), title, tokens, cost and round(cost, 9), bool(has_gap))
            for id, title, tokens, cost, has_gap in db.execute(_SPENDERS, values).fetchall()
        ]
    return limits


def limits_without_spenders(db: Connection, now: float) -> list[Limit]:
    """Return the windows that have not reset, without the slower search for who spent in them."""
    return limits_from_samples(map(LimitSample._make, db.execute(_SAMPLES, (now,))), now)

"""The usage limits that apply to one session, where a machine may have several accounts."""

from sqlite3 import Connection

from ..signals.usage_limits import RESET_JITTER_SECONDS, Limit
from .limits import limits_without_spenders

_RESETS = """
SELECT DISTINCT json_extract(facts, '$.resets_at') FROM events
WHERE kind = 'limit_seen' AND json_extract(facts, '$.resets_at') > ? AND at >= ?
  AND +session = (SELECT number FROM sessions WHERE id = ?)
"""


def limits_of_session(
    db: Connection, session: str, now: float, reported_since: float | None = None
) -> list[Limit]:
    """Return the current windows that the session reported or, if it reported none, all of them.

    With `reported_since`, return only those that it has reported since then.
    """
    resets = [at for (at,) in db.execute(_RESETS, (now, reported_since or 0, session))]
    if reported_since is not None and not resets:
        return []
    limits = limits_without_spenders(db, now)
    own = [x for x in limits if any(abs(x.resets_at - at) <= RESET_JITTER_SECONDS for at in resets)]
    return own if resets else limits

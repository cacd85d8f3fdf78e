"""Finding the sessions that a model has judged."""

from sqlite3 import Connection

_JUDGED = """
SELECT id FROM sessions s
WHERE EXISTS (SELECT 1 FROM events WHERE session = s.number AND kind = 'judged') ORDER BY id
"""


def judged_sessions(db: Connection) -> list[str]:
    return [session for (session,) in db.execute(_JUDGED)]

"""A stored session as the signals see it, for a command that needs more than its rows."""

from sqlite3 import Connection

from ..signals.session import Knowledge, Session
from .rows import SESSION_EVENTS, decode_events


def load_session(db: Connection, session_id: str, knowledge: Knowledge) -> Session:
    (number,) = db.execute("SELECT number FROM sessions WHERE id = ?", (session_id,)).fetchone()
    events, forked = decode_events(db.execute(SESSION_EVENTS, (number,)))
    session = Session(session_id, knowledge, forked=forked)
    session.apply(events)
    return session

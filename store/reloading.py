"""A stored session as the signals see it."""

import time
from collections.abc import Iterable
from functools import partial
from sqlite3 import Connection
from typing import Any

from ..signals.declare import Sheet
from ..signals.session import Knowledge, Session
from .rows import SESSION_EVENTS, decode_events
from .sessions import load_text


def session_of(session_id: str, event_rows: Iterable[Any], knowledge: Knowledge) -> Session:
    events, forked = decode_events(event_rows)
    session = Session(session_id, knowledge, forked=forked)
    session.apply(events)
    return session


def load_session(db: Connection, session_id: str, knowledge: Knowledge) -> Session:
    (number,) = db.execute("SELECT number FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return session_of(session_id, db.execute(SESSION_EVENTS, (number,)), knowledge)


def load_sheet(db: Connection, session_id: str, knowledge: Knowledge) -> Sheet:
    """As of now. It quotes from `db`, which must stay open."""
    session = load_session(db, session_id, knowledge)
    return Sheet(session, time.time(), partial(load_text, db, session_id))

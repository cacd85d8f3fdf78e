"""Rebuilding a `Session`, as the signals see it, by replaying its stored events."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from sqlite3 import Connection
from typing import Any

from ..events.types import ClientCost, LogRank
from ..signals.declare import Analysis
from ..signals.reconciliation import Parent
from ..signals.session import Session, SignalConfig
from .blocks import FACTS, in_stored_order
from .rows import decode_events
from .sessions import load_text

_OF_PARENT = 2  # What SESSION_ROWS has in place of `copied`, for an event of the parent.

# A session's events, and the client's totals that a fork may have inherited. Its parent is the
# owner of the last line that it copied. Reading by number unpacks each block once.
SESSION_ROWS = f"""
WITH last AS (
    SELECT e.line, e.identity FROM sessions s CROSS JOIN events e ON e.session = s.number
    WHERE s.number = ?1 AND s.shares AND e.copied
      AND e.position < {LogRank.AGENT_LOG.position(0)}
    ORDER BY e.position DESC LIMIT 1
), original AS (
    SELECT e.session, e.position FROM last CROSS JOIN events e
    ON e.line = last.line OR e.identity = last.identity
    WHERE NOT e.copied ORDER BY e.position DESC LIMIT 1
)
SELECT copied, kind, id, at, position, {FACTS} FROM events
WHERE {in_stored_order("events", "session = ?1")}
UNION ALL
SELECT {_OF_PARENT}, e.kind, e.id, e.at, e.position, e.facts FROM original CROSS JOIN events e
ON e.session = original.session AND e.kind = 'client_cost' AND e.position > original.position
"""


def build_session(session_id: str, rows: Iterable[Any], signal_config: SignalConfig) -> Session:
    """Make a session from the rows of SESSION_ROWS. Only those of a fork's parent are kept."""
    others: list[Any] = []

    def own() -> Iterator[Any]:
        for row in rows:
            if row[0]:
                others.append(row)
            else:
                yield row

    events = decode_events(own())
    session = Session(session_id, signal_config, _parent(others) if others else None)
    session.apply(events)
    return session


def _parent(rows: Sequence[Any]) -> Parent:
    costs = decode_events((False, *row[1:]) for row in rows if row[0] == _OF_PARENT)
    copied_until = max(at for copied, _, _, at, _, _ in rows if copied == 1)
    copies = [(False, *row[1:]) for row in rows if row[0] == 1]
    totals = [cost for cost in costs if isinstance(cost, ClientCost)]
    return Parent(copied_until, totals, lambda: decode_events(copies))


def load_session(db: Connection, session_id: str, signal_config: SignalConfig) -> Session:
    (number,) = db.execute("SELECT number FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return build_session(session_id, db.execute(SESSION_ROWS, (number,)), signal_config)


def load_analysis(db: Connection, session_id: str, signal_config: SignalConfig) -> Analysis:
    """Return an analysis of a session as of now. It reads text from `db`, which must stay open."""
    session = load_session(db, session_id, signal_config)
    return Analysis(session, time.time(), partial(load_text, db, session_id))

"""What `watch` asks after every commit. Calls come from the log, since `calls` waits to settle."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.events.types import CallFinished, CallStarted, TaskUpdate, ToolResult, ToolUse
from ctxstats.signals.records import Call
from ctxstats.store.rows import SESSION_EVENTS, decode_events

_OF_A_CALL = "kind IN ('call_started', 'call_finished', 'tool_use', 'tool_result')"
_OF_A_TASK = "kind = 'task_update' AND id BETWEEN ?2 || ':' AND ?2 || ';'"
_EVENTS_A_CALL = 4
_WITNESS = {CallStarted: "started", CallFinished: "finished", ToolUse: "use", ToolResult: "result"}


class Version(NamedTuple):
    """Differs whenever a session's events or readings do."""

    number: int
    revision: int
    stale: int
    settled: int


def version_of(db: Connection, session: str) -> Version:
    query = "SELECT number, revision, stale, streamed IS NULL FROM sessions WHERE id = ?"
    return Version(*db.execute(query, (session,)).fetchone())


def last_event(db: Connection) -> int:
    number: int = db.execute("SELECT coalesce(max(number), 0) FROM events").fetchone()[0]
    return number


def latest_call_ids(db: Connection, session: int, about: int) -> set[str]:
    rows = db.execute(
        f"SELECT id FROM events WHERE session = ? AND {_OF_A_CALL} ORDER BY number DESC LIMIT ?",
        (session, about * _EVENTS_A_CALL),
    )
    return set(list(dict.fromkeys(call for (call,) in rows))[:about])


def call_ids_after(db: Connection, session: int, event: int) -> set[str]:
    # By number, so that it costs the same however long the session is.
    rows = db.execute(
        f"SELECT id FROM events NOT INDEXED WHERE number > ? AND session = ? AND {_OF_A_CALL}",
        (event, session),
    )
    return {call for (call,) in rows}


def load_calls(db: Connection, session: int, ids: Iterable[str]) -> list[Call]:
    """Without those that the session only copied from another."""
    calls = []
    for call in map(Call, ids):
        rows = db.execute(f"{SESSION_EVENTS} AND {_OF_A_CALL} AND id = ?", (session, call.id))
        for event in decode_events(rows)[0]:
            setattr(call, _WITNESS[type(event)], event)
        if call.task:
            rows = db.execute(f"{SESSION_EVENTS} AND {_OF_A_TASK}", (session, call.task))
            call.updates = [e for e in decode_events(rows)[0] if isinstance(e, TaskUpdate)]
        call.merge()
        if call.known:
            calls.append(call)
    return calls


def spent_since(db: Connection, session: int, since: float) -> float:
    query = "SELECT total(cost_usd) FROM requests WHERE session = ? AND at >= ?"
    dollars: float = db.execute(query, (session, since)).fetchone()[0]
    return dollars

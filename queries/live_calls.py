"""The SQL that `watch` runs after every commit.

Calls are read from the event log, since the table `calls` lags until the session is recomputed.
"""

import json
from collections.abc import Iterable, Mapping
from sqlite3 import Connection

from ..events import types
from ..events.precedence import FULL_LOG_ID, is_full_log, is_provisional
from ..events.types import HookRun, TaskUpdate
from ..signals.records import Call
from ..signals.report import Overview
from ..store.rows import SESSION_EVENTS, decode_events

_IS_CALL_EVENT = "kind IN ('call_started', 'call_finished', 'tool_use', 'tool_result')"
_IS_TASK_EVENT = "kind = 'task_update' AND id BETWEEN ?2 || ':' AND ?2 || ';'"
_IS_REWRITE = "kind = 'hook_run' AND json_extract(facts, '$.rewrote_to') != ''"
_EVENTS_PER_CALL = 4
_FIELD_OF_EVENT = {
    types.CallStarted: "started",
    types.CallFinished: "finished",
    types.ToolUse: "use",
    types.ToolResult: "result",
}


def last_event_number(db: Connection) -> int:
    number: int = db.execute("SELECT coalesce(max(number), 0) FROM events").fetchone()[0]
    return number


def has_full_log(db: Connection, session: int) -> bool:
    rows = db.execute(
        f"{SESSION_EVENTS} AND kind = 'whereabouts' AND id = ?", (session, FULL_LOG_ID)
    )
    return any(map(is_full_log, decode_events(rows)))


def latest_call_ids(db: Connection, session: int, count: int) -> set[str]:
    rows = db.execute(
        f"SELECT id FROM events WHERE session = ? AND {_IS_CALL_EVENT} "
        "ORDER BY number DESC LIMIT ?",
        (session, count * _EVENTS_PER_CALL),
    )
    return set(list(dict.fromkeys(call for (call,) in rows))[:count])


def call_ids_after(db: Connection, session: int, event: int) -> set[str]:
    """Return the ids of the calls that have an event numbered higher than `event`."""
    # NOT INDEXED reads by number, which costs the same however long the session is.
    rows = db.execute(
        f"SELECT id FROM events NOT INDEXED WHERE number > ? AND session = ? AND {_IS_CALL_EVENT}",
        (event, session),
    )
    return {call for (call,) in rows}


def load_rewrites(db: Connection, session: int, after: int | None) -> list[HookRun]:
    """Return the hook runs that rewrote a command: all, or those after an event's number."""
    if after is None:
        rows = db.execute(f"{SESSION_EVENTS} AND {_IS_REWRITE}", (session,))
    else:
        by_number = SESSION_EVENTS.replace("FROM events", "FROM events NOT INDEXED")
        rows = db.execute(f"{by_number} AND number > ? AND {_IS_REWRITE}", (session, after))
    return [event for event in decode_events(rows) if isinstance(event, HookRun)]


def load_calls(
    db: Connection,
    session: int,
    ids: Iterable[str],
    rewrites: Mapping[str, tuple[HookRun, ...]],
    row: Overview,
) -> list[Call]:
    """Return these calls, except those that are another session's or that a full log replaced.

    `Call.merge` decides each one's outcome, as it does for the signals. For that it needs
    `rewrites`: the hook runs that rewrote a command, by the id of their call.
    """
    calls, is_full = [], has_full_log(db, session)
    for call in map(Call, ids):
        rows = db.execute(f"{SESSION_EVENTS} AND {_IS_CALL_EVENT} AND id = ?", (session, call.id))
        for event in decode_events(rows):
            if not (is_full and is_provisional(event)):
                setattr(call, _FIELD_OF_EVENT[type(event)], event)
        if call.task:
            rows = db.execute(f"{SESSION_EVENTS} AND {_IS_TASK_EVENT}", (session, call.task))
            call.updates = [e for e in decode_events(rows) if isinstance(e, TaskUpdate)]
        call.hook_runs = rewrites.get(call.id, ())
        # Some clients log a call only once it has ended.
        call.session_has_log = bool(row.requests) and call.id != row.call_in_flight
        call.merge()
        if call.known:
            calls.append(call)
    return calls


def spent_since(db: Connection, session: int, since: float) -> float:
    query = "SELECT total(cost_usd) FROM requests WHERE session = ? AND at >= ?"
    dollars: float = db.execute(query, (session, since)).fetchone()[0]
    return dollars


def billed_sizes(db: Connection, session: int, ids: Iterable[str]) -> dict[str, int]:
    """Return the sizes of these calls' results as of the session's last recomputation."""
    query = (
        "SELECT id, result_tokens FROM calls WHERE session = ? AND result_tokens "
        "AND id IN (SELECT value FROM json_each(?))"
    )
    return dict(db.execute(query, (session, json.dumps([*ids]))))

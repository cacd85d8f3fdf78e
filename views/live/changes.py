"""The lines of `watch --json`: what differs from one board to the next."""

from collections.abc import Iterator
from typing import Any

import msgspec
from ctxstats.core.formatting import iso_timestamp
from ctxstats.core.sanitize import sanitize_json
from ctxstats.queries.board import Board, BoardSession
from ctxstats.views.json_output import SCHEMA, finding_entry, session_entry, timed_entry
from ctxstats.views.limit_text import limit_entry

Entry = dict[str, Any]

# These drift with the clock, which is no change.
_DRIFTING = ("usd_per_hour", "per_hour", "full_at")


class Changes:
    def __init__(self) -> None:
        self._began: float | None = None
        self._told: dict[str, BoardSession] = {}
        self._last = Board(now=0)

    def lines(self, board: Board) -> list[bytes]:
        changes = [self._state(board)] if self._began is None else list(self._changes(board))
        self._last = board
        head = {"schema": SCHEMA, "type": None, "at": iso_timestamp(board.now)}
        return [sanitize_json(msgspec.json.encode(head | change)) + b"\n" for change in changes]

    def _state(self, board: Board) -> Entry:
        self._began = board.now
        self._told = {each.id: each for each in board.sessions if each.running}
        sessions = [
            _session(each) | {"findings": [finding_entry(seen.finding) for seen in each.findings]}
            for each in self._told.values()
        ]
        return {"type": "state", **_link(board), "sessions": sessions, "limits": _limits(board)}

    def _changes(self, board: Board) -> Iterator[Entry]:
        if _link(board) != _link(self._last):
            yield {"type": "daemon", **_link(board)}
        told, self._told = self._told, {}
        for each in board.sessions:
            is_recent = (each.report.session.last_at or 0) >= (self._began or 0)
            if each.running or each.id in told or is_recent:
                self._told[each.id] = each
                yield from self._changes_of(each, told.pop(each.id, None))
        for session, each in told.items():
            if each.running:
                yield {"type": "gone", "session_id": session}
        if list(map(_steady, _limits(board))) != list(map(_steady, _limits(self._last))):
            yield {"type": "limits", "limits": _limits(board)}

    def _changes_of(self, now: BoardSession, before: BoardSession | None) -> Iterator[Entry]:
        if before is None or _steady(_session(now)) != _steady(_session(before)):
            yield {"type": "session", "session": _session(now)}
        calls = {call.id: call.outcome for call in before.calls} if before else {}
        # A session that is resumed brings its old calls with it.
        horizon = 0 if before else self._began or 0
        for call in now.calls:
            is_new = call.id not in calls and call.at >= horizon
            if is_new or calls.get(call.id, call.outcome) != call.outcome:
                yield {"type": "call", "session_id": now.id, "call": timed_entry(call)}
        findings = {seen.key for seen in before.findings} if before else set()
        for seen in now.findings:
            if seen.key not in findings:
                yield {
                    "type": "finding",
                    "session_id": now.id,
                    "finding": finding_entry(seen.finding),
                }


def _link(board: Board) -> Entry:
    return {"connected": board.connected, "problem": board.problem}


def _limits(board: Board) -> list[Entry]:
    return [limit_entry(limit) for limit in board.limits]


def _session(watched: BoardSession) -> Entry:
    report = watched.report
    return session_entry(report.session) | {
        "running": watched.running,
        "state_since": iso_timestamp(report.session.state_since),
        "call_in_flight": timed_entry(watched.in_flight) if watched.in_flight else None,
        "usd_per_hour": None if watched.usd_per_hour is None else round(watched.usd_per_hour, 4),
        "signals": {
            name: reading.value
            for name, reading in report.signals.items()
            if name.startswith("runtime.") and not isinstance(reading.value, list)
        },
    }


def _steady(entry: Entry) -> Entry:
    return {name: value for name, value in entry.items() if name not in _DRIFTING}

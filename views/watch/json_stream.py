"""Produce the lines of `watch --json`: what differs from one board to the next."""

from collections.abc import Iterator

from ...core.formatting import iso_timestamp
from ...queries.board import Board, BoardSession
from ..json_output import (
    SCHEMA,
    Entry,
    finding_entry,
    json_line,
    limit_entry,
    session_entry,
    timed_entry,
)


class ChangeStream:
    def __init__(self) -> None:
        self._began: float | None = None
        self._reported: dict[str, BoardSession] = {}
        self._last = Board(now=0)

    def lines(self, board: Board) -> list[bytes]:
        """Return the whole state for the first board, and after that only the changes."""
        changes = [self._state(board)] if self._began is None else list(self._changes(board))
        self._last = board
        head = {"schema": SCHEMA, "type": None, "at": iso_timestamp(board.now)}
        return [json_line(head | change) for change in changes]

    def _state(self, board: Board) -> Entry:
        self._began = board.now
        self._reported = {each.id: each for each in board.sessions if each.running}
        sessions = [
            _session(each, board.now)
            | {"findings": [finding_entry(seen.finding) for seen in each.findings]}
            for each in self._reported.values()
        ]
        limits = _limits(board)
        return {"type": "state", **_connection(board), "sessions": sessions, "limits": limits}

    def _changes(self, board: Board) -> Iterator[Entry]:
        if _connection(board) != _connection(self._last):
            yield {"type": "daemon", **_connection(board)}
        reported, self._reported = self._reported, {}
        for each in board.sessions:
            is_recent = (each.report.session.last_at or 0) >= (self._began or 0)
            if each.running or each.id in reported or is_recent:
                self._reported[each.id] = each
                yield from self._changes_of(each, reported.pop(each.id, None), board.now)
        for session, each in reported.items():
            if each.running:
                yield {"type": "gone", "session_id": session}
        if list(map(_stable, _limits(board))) != list(map(_stable, _limits(self._last))):
            yield {"type": "limits", "limits": _limits(board)}

    def _changes_of(
        self, shown: BoardSession, before: BoardSession | None, now: float
    ) -> Iterator[Entry]:
        entry = _session(shown, now)
        if before is None or _stable(entry) != _stable(_session(before, self._last.now)):
            yield {"type": "session", "session": entry}
        calls = {call.id: call.outcome for call in before.calls} if before else {}
        # A session that is resumed brings its old calls with it.
        earliest = 0 if before else self._began or 0
        for call in shown.calls:
            is_new = call.id not in calls and call.at >= earliest
            if is_new or calls.get(call.id, call.outcome) != call.outcome:
                yield {"type": "call", "session_id": shown.id, "call": timed_entry(call)}
        findings = {seen.key for seen in before.findings} if before else set()
        for seen in shown.findings:
            if seen.key not in findings:
                finding = finding_entry(seen.finding)
                yield {"type": "finding", "session_id": shown.id, "finding": finding}


def _connection(board: Board) -> Entry:
    return {"connected": board.connected, "problem": board.problem}


def _limits(board: Board) -> list[Entry]:
    return [limit_entry(limit) for limit in board.limits]


def _session(session: BoardSession, now: float) -> Entry:
    report = session.report
    return session_entry(report.session, now) | {
        "branch": session.branch,
        "running": session.running,
        "state_since": iso_timestamp(report.session.state_since),
        "call_in_flight": timed_entry(session.in_flight) if session.in_flight else None,
        "usd_per_hour": None if session.usd_per_hour is None else round(session.usd_per_hour, 4),
        "signals": {
            name: reading.value
            for name, reading in report.signals.items()
            if name.startswith("runtime.") and not isinstance(reading.value, list)
        },
    }


def _stable(entry: Entry) -> Entry:
    """Drop the values that change as time passes, which alone is not worth a line."""
    return {k: v for k, v in entry.items() if k not in ("usd_per_hour", "per_hour", "full_at")}

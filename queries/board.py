"""What `watch` is handed: the state of things at one moment, and a way to look closer."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from sqlite3 import Connection as Db
from typing import TYPE_CHECKING, NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Connection
from ctxstats.events.types import Outcome
from ctxstats.queries import live_calls
from ctxstats.queries.limits import current_limits
from ctxstats.queries.projects import projects_called
from ctxstats.queries.sessions import latest_session, list_sessions, running_sessions, short_id
from ctxstats.signals.records import Call
from ctxstats.signals.report import Finding, Overview, Report
from ctxstats.signals.usage_limits import Limit
from ctxstats.store.database import explain_error, open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import load_report, load_text
from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    pass


class BoardCall(Struct, frozen=True, kw_only=True):
    id: str
    at: float
    tool: str
    text: str | None
    """One line of what it asks for. None if no text is kept."""
    by_subagent: bool
    outcome: str | None
    """None until it has a result."""
    duration_ms: float | None
    result_tokens: int | None


class BoardFinding(Struct, frozen=True):
    key: str
    """Stays the same while the finding's figures grow."""
    at: float
    finding: Finding


class BoardSession(Struct, frozen=True, kw_only=True):
    report: Report
    short_id: str
    running: bool
    calls: list[BoardCall]
    """The latest ones, oldest first."""
    findings: list[BoardFinding]
    in_flight: BoardCall | None
    usd_per_hour: float | None

    @property
    def id(self) -> str:
        return self.report.session.id


class Board(Struct, frozen=True, kw_only=True):
    now: float
    sessions: list[BoardSession] = []
    """Those that run, in the order that they began, then a few that ran last."""
    limits: list[Limit] = []
    recording: bool = False
    """Whether `install` has been run."""
    connected: bool = True
    problem: str | None = None
    """Why the store could not be read. The rest is then as it last was."""


_KEPT_CALLS = 200
_RESTING_SESSIONS = 3
_LONGEST_LINE = 300
_LIMITS_SECONDS = 2
_JUST_ENDED_SECONDS = 60
_BURN_SECONDS = 600
_LEAST_BURN_SECONDS = 60
_TOGETHER_SECONDS = 2
"""Calls that begin this close were asked for together, and may end in any order."""

_LEAST_PAUSE_SECONDS = 0.02
_RETRY_SECONDS = 0.5
_SILENCE_SECONDS = 10
_FIGURES = re.compile(r"\d[\d.,]*(?: ?(?:ms|s|min|h|k|M)\b)?|s\b")


class _Known(NamedTuple):
    version: live_calls.Version
    report: Report
    calls: list[BoardCall]
    findings: list[BoardFinding]


def follow_boards(paths: Paths, project: str | None = None) -> Iterator[Board]:
    """A board after each commit, and at least one a second, with or without a daemon.

    It starts none: one that has gone was stopped on purpose, or comes back with the next hook.
    """
    reader = BoardReader(paths, project)
    while True:
        with suppress(OSError), Connection(paths, _SILENCE_SECONDS) as daemon:
            while True:
                daemon.await_change()
                began = time.monotonic()
                board = reader.read(time.time())
                spent = time.monotonic() - began
                yield board
                # An import commits without a break, and must keep most of the machine.
                time.sleep(max(spent, _LEAST_PAUSE_SECONDS))
        yield replace(reader.read(time.time()), connected=False)
        time.sleep(_RETRY_SECONDS)


class BoardReader:
    def __init__(self, paths: Paths, project: str | None = None) -> None:
        self._database = paths.database
        self._hook_script = paths.hook_script
        self._project = project
        self._filters = Filters(projects=None if project is None else ())
        self._board: Board | None = None
        self._known: dict[str, _Known] = {}
        self._last_event = 0
        self._limits_read_at = 0.0

    def read(self, now: float) -> Board:
        # Opened each time: a reader left open by a stuck consumer would make the WAL grow.
        try:
            with closing(open_for_reading(self._database)) as db:
                db.execute("BEGIN")
                self._board = self._read(db, now)
            return self._board
        except sqlite3.DatabaseError as error:
            problem = str(explain_error(self._database, error))
        except UserError as error:
            problem = str(error)
        return replace(self._board or Board(now=now), now=now, problem=problem)

    def _read(self, db: Db, now: float) -> Board:
        if self._project is not None and not latest_session(db, self._filters):
            # While we watch, its first session may begin, or it may become a part of another.
            self._filters = Filters(projects=projects_called(db, self._project))
        running = running_sessions(db, self._filters, now)
        running.sort(key=lambda session: (session.started_at or 0, session.id))
        chosen = dict.fromkeys((session.id for session in running), True)
        for session in self._resting(db, len(running), now):
            chosen.setdefault(session.id, False)
        self._known = {session: self._refreshed(db, session, now) for session in chosen}
        self._last_event = live_calls.last_event(db)
        sessions = [_watched(db, self._known[name], runs, now) for name, runs in chosen.items()]
        limits, recording = self._limits(db, now), self._hook_script.exists()
        return Board(now=now, sessions=sessions, limits=limits, recording=recording)

    def _limits(self, db: Db, now: float) -> list[Limit]:
        """Not on every commit: who spent most is a sum over a week's requests."""
        if self._board and abs(now - self._limits_read_at) < _LIMITS_SECONDS:
            return self._board.limits
        self._limits_read_at = now
        return current_limits(db, now)

    def _resting(self, db: Db, running: int, now: float) -> list[Overview]:
        """The last few, and however many have ended since the last reading."""
        since = (self._board.now if self._board else now) - _JUST_ENDED_SECONDS
        just_now = list_sessions(db, replace(self._filters, since=since, until=now))
        latest = list_sessions(db, replace(self._filters, until=now), running + _RESTING_SESSIONS)
        return just_now + latest

    def _refreshed(self, db: Db, session: str, now: float) -> _Known:
        version, known = live_calls.version_of(db, session), self._known.get(session)
        if known and known.version == version:
            return known
        report = load_report(db, session)
        ids = (
            live_calls.call_ids_after(db, version.number, self._last_event)
            if self._board
            else set()
        )
        if known is None or self._has_lost_track(db, known, version, report):
            ids |= live_calls.latest_call_ids(db, version.number, _KEPT_CALLS)
            earlier = []
        else:
            earlier = known.calls[-_KEPT_CALLS:]
            ids |= {call.id for call in earlier if call.outcome in (None, Outcome.RUNNING)}
        calls = [call for call in earlier if call.id not in ids]
        calls += [
            _seen(db, report.session, c) for c in live_calls.load_calls(db, version.number, ids)
        ]
        calls.sort(key=lambda call: (call.at, call.id))
        return _Known(version, report, calls, _findings(report, known, now))

    def _has_lost_track(
        self, db: Db, known: _Known, version: live_calls.Version, report: Report
    ) -> bool:
        """Events were deleted, so their numbers may be used again, or they changed owner."""
        return (
            live_calls.last_event(db) < self._last_event
            or version.revision < known.version.revision
            or report.session.tool_calls < known.report.session.tool_calls
        )


def _seen(db: Db, session: Overview, call: Call) -> BoardCall:
    text = load_text(db, session.id, f"command:{call.id}")
    if text and session.cwd and session.cwd != "/":
        text = text.replace(f"{session.cwd}/", "")
    return BoardCall(
        id=call.id,
        at=call.at,
        tool=call.input.tool,
        text=text and " ".join(text.split())[:_LONGEST_LINE],
        by_subagent=bool(call.agent),
        outcome=call.outcome,
        duration_ms=call.elapsed_ms if call.duration_ms is None else call.duration_ms,
        result_tokens=call.output.tokens if call.output else None,
    )


def _findings(report: Report, known: _Known | None, now: float) -> list[BoardFinding]:
    """Each dated when it turned up or, if it was there before us, by its last evidence."""
    times = {seen.key: seen.at for seen in known.findings} if known else {}

    def seen(finding: Finding) -> BoardFinding:
        key = f"{finding.kind} {_FIGURES.sub('', finding.summary)}"
        last_clue = max((clue.at for clue in finding.evidence), default=0)
        first_seen = now if known else last_clue or report.session.last_at or now
        return BoardFinding(key, times.get(key, first_seen), finding)

    return [seen(finding) for finding in report.details.findings]


def _watched(db: Db, known: _Known, running: bool, now: float) -> BoardSession:
    session = known.report.session
    return BoardSession(
        report=known.report,
        short_id=short_id(db, session.id),
        running=running,
        calls=known.calls,
        findings=known.findings,
        in_flight=_in_flight(session, known.calls) if running else None,
        usd_per_hour=_burn_rate(db, known, now) if running else None,
    )


def _in_flight(session: Overview, calls: list[BoardCall]) -> BoardCall | None:
    if session.state not in ("working", "waiting", None) or not calls:
        return None
    latest = (call for call in reversed(calls) if calls[-1].at - call.at <= _TOGETHER_SECONDS)
    return next((call for call in latest if call.outcome is None), None)


def _burn_rate(db: Db, known: _Known, now: float) -> float | None:
    session = known.report.session
    seconds = min(now - (session.started_at or now), _BURN_SECONDS)
    if session.cost_usd is None or seconds < _LEAST_BURN_SECONDS:
        return None
    return live_calls.spent_since(db, known.version.number, now - _BURN_SECONDS) * 3600 / seconds

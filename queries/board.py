"""The board of `watch`: the running and latest sessions with their calls, kept up to date.

The store is read again after each commit, and each time only for what has changed.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from sqlite3 import Connection as Db
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import Connection
from ..events.types import HookRun, Outcome
from ..signals.records import Call
from ..signals.report import Finding, Overview, Report
from ..signals.usage_limits import Limit
from ..store.filters import Filters
from ..store.lifecycle import ChangeMarker, change_marker
from ..store.sessions import load_report, load_text
from . import live_calls, read_transaction
from .limits import current_limits
from .projects import has_own_project
from .scope import resolve_scope
from .sessions import current_branch, latest_session, list_sessions, running_sessions, short_id

_Read = TypeVar("_Read")

_KEPT_CALLS = 200
_RECENT_SESSIONS = 3
_MAX_LINE_CHARS = 300
_LIMITS_SECONDS = 2
_JUST_ENDED_SECONDS = 60
_BURN_SECONDS = 600
_MIN_BURN_SECONDS = 60
_PARALLEL_SECONDS = 2
"""Calls that begin this close together run in parallel, and may end in any order."""

_MIN_PAUSE_SECONDS = 0.02
_RETRY_SECONDS = 0.5
_DAEMON_TIMEOUT_SECONDS = 10
_FIGURES = re.compile(r"\d[\d.,]*(?: ?(?:ms|s|min|h|k|M)\b)?|s\b")
"""Matches what changes in a finding's summary as it grows: numbers, units and plurals."""


class BoardCall(Struct, frozen=True, kw_only=True):
    id: str
    at: float
    tool: str
    text: str | None
    """One line of its input. None if no text is kept."""
    by_subagent: bool
    outcome: str | None
    """None until it has a result."""
    duration_ms: float | None
    result_tokens: int | None


class BoardFinding(Struct, frozen=True):
    key: str
    """An identity that stays the same while the finding's figures grow."""
    at: float
    finding: Finding


class BoardSession(Struct, frozen=True, kw_only=True):
    report: Report
    short_id: str
    running: bool
    branch: str | None
    calls: list[BoardCall]
    """The latest calls, oldest first."""
    findings: list[BoardFinding]
    in_flight: BoardCall | None
    usd_per_hour: float | None

    @property
    def id(self) -> str:
        return self.report.session.id


class Board(Struct, frozen=True, kw_only=True):
    """All that `watch` shows at one moment."""

    now: float
    sessions: list[BoardSession] = []
    """The running sessions, those that need the user first, then a few that ran last."""
    limits: list[Limit] = []
    recording: bool = False
    """Whether `install` has been run."""
    connected: bool = True
    problem: str | None = None
    """Why the store could not be read. The rest is then as it last was."""


class _CachedSession(NamedTuple):
    marker: ChangeMarker
    has_full_log: bool
    report: Report
    calls: list[BoardCall]
    findings: list[BoardFinding]
    rewrites: dict[str, tuple[HookRun, ...]]
    """The hook runs that rewrote a command, by the id of their call."""


def follow_boards(
    paths: Paths, project: str | None = None, calls: int = _KEPT_CALLS
) -> Iterator[Board]:
    """Yield a board after each commit, and at least one a second, with or without a daemon."""
    reader = BoardReader(paths, project, calls)
    return follow(paths, lambda connected: replace(reader.read(time.time()), connected=connected))


def follow(paths: Paths, read: Callable[[bool], _Read]) -> Iterator[_Read]:
    """Read after each commit, and at least once a second. `read` is told if the daemon is there.

    No daemon is started: one that has gone was stopped on purpose, or returns with the next hook.
    """
    while True:
        with suppress(OSError), Connection(paths, _DAEMON_TIMEOUT_SECONDS) as daemon:
            while True:
                daemon.await_change()
                began = time.monotonic()
                found = read(True)
                spent = time.monotonic() - began
                yield found
                # An import commits without a break, and must keep most of the CPU.
                time.sleep(max(spent, _MIN_PAUSE_SECONDS))
        yield read(False)
        time.sleep(_RETRY_SECONDS)


class BoardReader:
    """Reads one board after another, and remembers each session so as to load only changes."""

    def __init__(self, paths: Paths, project: str | None = None, calls: int = _KEPT_CALLS) -> None:
        """`calls` is how many of each session's latest are loaded."""
        self._paths, self._calls = paths, calls
        self._project = project
        self._filters = Filters(projects=None if project is None else ())
        self._has_own_project = False
        self._board: Board | None = None
        self._cache: dict[str, _CachedSession] = {}
        self._last_event = 0
        self._limits_read_at = 0.0

    def read(self, now: float) -> Board:
        """Return the current board or, if the store can't be read, the last with the problem."""
        try:
            # Opened each time: a reader left open by a stuck consumer would make the WAL grow.
            with read_transaction(self._paths) as db:
                self._board = self._read(db, now)
        except UserError as error:
            return replace(self._board or Board(now=now), now=now, problem=str(error))
        return self._board

    def _read(self, db: Db, now: float) -> Board:
        self._find_project(db)
        running = running_sessions(db, self._filters, now)
        chosen = dict.fromkeys((session.id for session in running), True)
        for session in self._recent(db, len(running), now):
            chosen.setdefault(session.id, False)
        self._cache = {session: self._refresh(db, session, now) for session in chosen}
        self._last_event = live_calls.last_event_number(db)
        sessions = [
            _board_session(db, self._cache[name], runs, now) for name, runs in chosen.items()
        ]
        limits, recording = self._limits(db, now), self._paths.hook_script.exists()
        return Board(now=now, sessions=sessions, limits=limits, recording=recording)

    def _find_project(self, db: Db) -> None:
        """Look for the watched project again, until it has sessions of its own.

        While we watch, its first session may begin, or it may become a part of another project.
        """
        if self._project is None or (self._has_own_project and latest_session(db, self._filters)):
            return
        self._filters = resolve_scope(db, self._project)
        self._has_own_project = has_own_project(db, self._project)

    def _limits(self, db: Db, now: float) -> list[Limit]:
        """Return the limits, reread only every few seconds: they sum a week's requests."""
        if self._board and abs(now - self._limits_read_at) < _LIMITS_SECONDS:
            return self._board.limits
        self._limits_read_at = now
        return current_limits(db, now)

    def _recent(self, db: Db, running: int, now: float) -> list[Overview]:
        """Return the latest few sessions, and all that have ended since the last board."""
        since = (self._board.now if self._board else now) - _JUST_ENDED_SECONDS
        just_now = list_sessions(db, replace(self._filters, since=since, until=now))
        latest = list_sessions(db, replace(self._filters, until=now), running + _RECENT_SESSIONS)
        return just_now + latest

    def _refresh(self, db: Db, session: str, now: float) -> _CachedSession:
        """Return the cached session, after loading the calls that are new or changed."""
        marker, cached = change_marker(db, session), self._cache.get(session)
        if cached and cached.marker == marker:
            return cached
        report, number = load_report(db, session), marker.number
        is_full = live_calls.has_full_log(db, number)
        ids = live_calls.call_ids_after(db, number, self._last_event) if self._board else set()
        if (
            cached is None
            or is_full != cached.has_full_log
            or self._lost_events(db, cached, marker, report)
        ):
            ids |= live_calls.latest_call_ids(db, number, self._calls)
            earlier, rewrites, new_rewrites = [], {}, live_calls.load_rewrites(db, number, None)
        else:
            earlier, rewrites = cached.calls[-self._calls :], cached.rewrites
            new_rewrites = live_calls.load_rewrites(db, number, self._last_event)
            ids |= {call.id for call in earlier if call.outcome in (None, Outcome.RUNNING)}
            ids |= {call.id for call in earlier} & {run.call for run in new_rewrites}
        for run in new_rewrites:
            rewrites[run.call] = (*rewrites.get(run.call, ()), run)
        ids.update(filter(None, [report.session.call_in_flight]))
        loaded = live_calls.load_calls(db, number, ids, rewrites, report.session)
        calls = [call for call in earlier if call.id not in ids]
        calls += [_board_call(db, report.session, call) for call in loaded]
        # A result has only its estimate until the bill has sized it.
        sizes = live_calls.billed_sizes(db, number, (call.id for call in calls))
        calls = [replace(c, result_tokens=sizes.get(c.id, c.result_tokens)) for c in calls]
        calls.sort(key=lambda call: (call.at, call.id))
        findings = _board_findings(report, cached, now)
        return _CachedSession(marker, is_full, report, calls, findings, rewrites)

    def _lost_events(self, db: Db, old: _CachedSession, new: ChangeMarker, report: Report) -> bool:
        """Return whether events were deleted, which frees their numbers, or changed their owner."""
        return (
            live_calls.last_event_number(db) < self._last_event
            or new.revision < old.marker.revision
            or report.session.tool_calls < old.report.session.tool_calls
        )


def _board_call(db: Db, session: Overview, call: Call) -> BoardCall:
    text = load_text(db, session.id, f"command:{call.id}")
    if text and session.cwd and session.cwd != "/":
        text = text.replace(f"{session.cwd}/", "")
    took = call.elapsed_ms if call.duration_ms is None else call.duration_ms
    return BoardCall(
        id=call.id,
        at=call.at,
        tool=call.input.tool,
        text=text and " ".join(text.split())[:_MAX_LINE_CHARS],
        by_subagent=bool(call.agent),
        outcome=call.outcome,
        duration_ms=None if call.pending else took,
        result_tokens=call.output.tokens if call.output else None,
    )


def _board_findings(
    report: Report, cached: _CachedSession | None, now: float
) -> list[BoardFinding]:
    """Date each finding by when it appeared or, if before `watch` began, by its last evidence."""
    times = {seen.key: seen.at for seen in cached.findings} if cached else {}

    def seen(finding: Finding) -> BoardFinding:
        key = f"{finding.kind} {_FIGURES.sub('', finding.summary)}"
        last_evidence = max((clue.at for clue in finding.evidence), default=0)
        first_seen = now if cached else last_evidence or report.session.last_at or now
        return BoardFinding(key, times.get(key, first_seen), finding)

    return [seen(finding) for finding in report.details.findings]


def _board_session(db: Db, cached: _CachedSession, running: bool, now: float) -> BoardSession:
    session = cached.report.session
    return BoardSession(
        report=cached.report,
        short_id=short_id(db, session.id),
        running=running,
        branch=current_branch(session) if running else session.latest_branch,
        calls=cached.calls,
        findings=cached.findings,
        in_flight=_in_flight(session, cached.calls) if running else None,
        usd_per_hour=_burn_rate(db, cached, now) if running else None,
    )


def _in_flight(session: Overview, calls: list[BoardCall]) -> BoardCall | None:
    """Return the call that the session runs or waits on. Without hooks, its log has to tell."""
    if session.live:
        return next((call for call in reversed(calls) if call.id == session.call_in_flight), None)
    latest = (call for call in reversed(calls) if calls[-1].at - call.at <= _PARALLEL_SECONDS)
    return next((call for call in latest if call.outcome is None), None)


def _burn_rate(db: Db, cached: _CachedSession, now: float) -> float | None:
    """Return the dollars per hour over the last ten minutes, or None if it is too early to say."""
    session = cached.report.session
    seconds = min(now - (session.started_at or now), _BURN_SECONDS)
    if session.cost_usd is None or seconds < _MIN_BURN_SECONDS:
        return None
    return live_calls.spent_since(db, cached.marker.number, now - _BURN_SECONDS) * 3600 / seconds

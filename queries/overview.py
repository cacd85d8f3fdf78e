"""The overview: what runs now, the usage limits, the last seven days, and what to look into."""

from datetime import date, timedelta
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..core.formatting import counted
from ..core.paths import Paths
from ..signals.bill import Bill
from ..signals.display_names import server_name
from ..signals.report import Overview
from ..signals.totals import Totals, UsageRow
from ..signals.usage_limits import Limit
from ..store.filters import Filters
from ..store.sessions import findings_of
from . import spending
from .limits import current_limits
from .plugins import pooled_bills
from .sessions import call_in_flight, current_branch, list_sessions, running_sessions, short_id
from .storage import Storage
from .times import local_midnight

_MIN_UNUSED_SESSIONS = 3
_MIN_SUGGESTION_USD = 0.05


class RunningSession(NamedTuple):
    session: Overview
    call: str | None
    """The text of the call in flight."""
    branch: str | None


class Suggestion(NamedTuple):
    """A cost that is worth looking into, and the command that shows it."""

    summary: str
    cost_usd: float
    command: str


class Week(NamedTuple):
    """Today and the six days before it."""

    totals: Totals
    daily_usd: list[float]
    projects: list[UsageRow]
    suggestion: Suggestion | None


class CurrentOverview(Struct):
    now: float
    running: list[RunningSession]
    latest: Overview | None
    """The most recently active session. None if no session matches."""
    limits: list[Limit]
    week: Week
    storage: Storage


def current_overview(db: Connection, filters: Filters, paths: Paths, now: float) -> CurrentOverview:
    running = running_sessions(db, filters, now)
    return CurrentOverview(
        now=now,
        running=[RunningSession(s, call_in_flight(db, s), current_branch(s)) for s in running],
        latest=next(iter(list_sessions(db, filters, limit=1)), None),
        limits=current_limits(db, now),
        week=_last_week(db, filters, date.fromtimestamp(now)),
        storage=Storage.of(paths, db),
    )


def _last_week(db: Connection, filters: Filters, today: date) -> Week:
    days = [today - timedelta(back) for back in range(6, -1, -1)]
    week = replace(filters, since=local_midnight(days[0]), until=local_midnight(today, 1))
    costs = {row.key: row.cost_usd for row in spending.usage_by(db, week, "day")}
    return Week(
        spending.totals(db, week),
        [costs.get(day.isoformat()) or 0 for day in days],
        spending.usage_by(db, week, "project"),
        _suggestion(db, week),
    )


def _suggestion(db: Connection, filters: Filters) -> Suggestion | None:
    """Return the costliest of the findings and of the MCP servers that were loaded but not used."""
    suggestions = [
        _unused_server(bill)
        for bill in pooled_bills(db, filters)
        if bill.is_unused and bill.sessions >= _MIN_UNUSED_SESSIONS
    ]
    if finding := _costliest_finding(db, filters):
        suggestions.append(finding)
    worthwhile = [each for each in suggestions if each.cost_usd >= _MIN_SUGGESTION_USD]
    return max(worthwhile, key=lambda each: each.cost_usd, default=None)


def _unused_server(bill: Bill) -> Suggestion:
    name, sessions = server_name(bill.name), counted(bill.sessions, "session")
    kind = "plugin" if bill.kind == "plugin" else "MCP"
    summary = f"{name} ({kind}) was loaded in {sessions} and never used"
    return Suggestion(summary, bill.cost_usd or 0, "ctx-stats plugins --since 7d")


def _costliest_finding(db: Connection, filters: Filters) -> Suggestion | None:
    where, values = filters.where_sessions()
    best, best_usd = None, 0.0
    for session, cost in db.execute(
        f"SELECT id, cost_usd FROM sessions s WHERE {where} AND helper_of IS NULL "
        "AND cost_usd > 0 AND NOT unredacted ORDER BY cost_usd DESC, id",
        values,
    ).fetchall():
        # No finding costs more than its session, so the cheaper ones need not be opened.
        if cost <= best_usd:
            break
        for finding in findings_of(db, session):
            if finding.cost_usd and finding.cost_usd > best_usd:
                command = f"ctx-stats explain {finding.signal} {short_id(db, session)}"
                best_usd = finding.cost_usd
                best = Suggestion(finding.summary, best_usd, command)
    return best

"""TODO: say what this module does."""

from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.signals.display_names import server_name
from ctxstats.signals.report import Bill, Finding, Overview
from ctxstats.signals.totals import Totals, UsageRow
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import findings_of
from ctxstats.views.labels import counted


def costliest_finding(db: Connection, filters: Filters) -> tuple[str, Finding] | None:
    """With its session. One that has no price is not considered."""
    where, values = filters.where("s.started_at", "s.last_at")
    best, most = None, 0.0
    for session, cost in db.execute(
        f"SELECT id, cost_usd FROM sessions s WHERE {where} AND helper_of IS NULL "
        "AND cost_usd > 0 ORDER BY cost_usd DESC, id",
        values,
    ).fetchall():
        # No finding costs more than its session, so the cheaper ones need not be opened.
        if cost <= most:
            break
        for finding in findings_of(db, session):
            if finding.cost_usd and finding.cost_usd > most:
                best, most = (session, finding), finding.cost_usd
    return best


class RunningSession(NamedTuple):
    session: Overview
    call: str | None
    """The one in flight."""


class Suggestion(NamedTuple):
    summary: str
    cost_usd: float
    command: str


class Week(NamedTuple):
    totals: Totals
    days: list[float]
    projects: list[UsageRow]
    look: Suggestion | None


def look_at_finding(finding: Finding, session: str) -> Suggestion:
    command = f"ctx-stats explain {finding.signal} {session}"
    return Suggestion(finding.summary, finding.cost_usd or 0, command)


def look_at_server(bill: Bill) -> Suggestion:
    name, sessions = server_name(bill.name), counted(bill.sessions, "session")
    summary = f"{name} (MCP) was loaded in {sessions} and never used"
    return Suggestion(summary, bill.cost_usd or 0, "ctx-stats plugins --since 7d")

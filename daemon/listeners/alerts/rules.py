"""What calls for an alert right now. Only what hooks or a running daemon saw counts."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.core.config import AlertKind, AlertSettings
from ctxstats.core.formatting import money
from ctxstats.daemon.listeners.status_file import loop_ends_at
from ctxstats.events.types import Client
from ctxstats.queries import spending
from ctxstats.queries.limits import limits_without_spenders
from ctxstats.queries.sessions import call_in_flight, hooked_sessions, short_id
from ctxstats.signals.report import Overview
from ctxstats.signals.session_info import State
from ctxstats.store.sessions import findings_of
from ctxstats.views.cost_text import format_cost, marked_money
from ctxstats.views.limit_text import client_name, limit_line
from msgspec.structs import replace

_FRESH_SECONDS = 600
_DAY = 86_400


class Alert(NamedTuple):
    kind: AlertKind
    key: str
    """The same for as long as it is the same alert."""
    until: float
    """When that key may be forgotten."""
    message: str
    """Our own words and numbers, so it may go on a command line."""
    session: Overview | None = None
    detail: str | None = None
    """Text from the session."""


def due_alerts(db: Connection, rules: AlertSettings, since: float, now: float) -> list[Alert]:
    """`since` is when the daemon started."""
    sessions = hooked_sessions(db, now - _FRESH_SECONDS - rules.waiting_seconds, ended=True)
    alerts = list(_limits_near(db, rules, since, now))
    if sessions:
        alerts += _day_over_budget(db, rules, now)
    for session in sessions:
        name = "Session " + re.sub(r"[^\w-]", "", short_id(db, session.id), flags=re.ASCII)[:36]
        alerts += _over_budget(session, name, rules, now)
        alerts += _loops(db, session, name, now)
        alerts += _waiting(db, session, name, rules, now)
    return [alert for alert in alerts if alert.kind in rules.on]


def _limits_near(db: Connection, rules: AlertSettings, since: float, now: float) -> Iterator[Alert]:
    for limit in limits_without_spenders(db, now):
        # Codex's come from its logs, which an import reads too.
        is_news = limit.client == Client.CLAUDE or limit.seen_at >= since
        if is_news and round(limit.used * 100, 2) >= rules.limit_percent:
            key = f"{limit.client} {limit.pool} {limit.window_minutes}"
            message = f"{client_name(limit)} is at {limit_line(replace(limit, pool=''), now)}."
            yield Alert("limit", key, limit.resets_at, message, detail=limit.pool or None)


def _day_over_budget(db: Connection, rules: AlertSettings, now: float) -> Iterator[Alert]:
    if (budget := rules.daily_budget_usd) is None:
        return
    today = date.fromtimestamp(now)
    midnight = datetime.combine(today, datetime.min.time()).timestamp()
    cost, is_lower_bound = spending.cost_between(db, midnight, now + _FRESH_SECONDS)
    if cost > budget:
        spent = marked_money(cost, is_lower_bound)
        message = f"Today has cost {spent}, past its budget of {money(budget)}."
        yield Alert("budget", f"{today} {budget}", midnight + 2 * _DAY, message)


def _over_budget(session: Overview, name: str, rules: AlertSettings, now: float) -> Iterator[Alert]:
    budget, cost = rules.session_budget_usd, session.cost_usd
    if budget is not None and cost is not None and cost > budget:
        message = f"{name} has cost {format_cost(session)}, past its budget of {money(budget)}."
        yield Alert("budget", str(budget), _days_on(now, 400), message, session)


def _loops(db: Connection, session: Overview, name: str, now: float) -> Iterator[Alert]:
    for finding in findings_of(db, session.id):
        if (until := loop_ends_at(finding)) > now and session.state != State.ENDED:
            # By when it began: its wording changes as it goes on, and when its text is pruned.
            key = str(finding.evidence[0].at)
            message = f"{name} keeps repeating a call that fails."
            yield Alert("loop", key, until + _FRESH_SECONDS, message, session, finding.summary)


def _waiting(
    db: Connection, session: Overview, name: str, rules: AlertSettings, now: float
) -> Iterator[Alert]:
    began = session.state_since or now
    if session.state == State.WAITING and now - began >= rules.waiting_seconds:
        message, asked = f"{name} is waiting for you.", call_in_flight(db, session)
        yield Alert("waiting", str(began), _days_on(now, 7), message, session, asked)


def _days_on(now: float, days: int) -> float:
    """In whole days, so that what was sent is not written down again on every look."""
    return (now // _DAY + days) * _DAY

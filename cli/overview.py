"""A bare `ctx-stats`: what runs now, limits, the week, what is worth a look."""

import argparse
import time
from datetime import date, timedelta
from sqlite3 import Connection

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.core.paths import Paths
from ctxstats.queries import spending
from ctxstats.queries.limits import current_limits
from ctxstats.queries.overview import (
    RunningSession,
    Suggestion,
    Week,
    costliest_finding,
    look_at_finding,
    look_at_server,
)
from ctxstats.queries.plugins import pooled_bills
from ctxstats.queries.sessions import call_in_flight, list_sessions, running_sessions, short_id
from ctxstats.queries.storage import Storage
from ctxstats.queries.times import local_midnight
from ctxstats.store.filters import Filters
from ctxstats.views.json_output import session_entry
from ctxstats.views.limit_text import limit_entry
from ctxstats.views.listings import show_nothing
from ctxstats.views.overview_screen import show_overview
from ctxstats.views.terminal import Screen
from msgspec.structs import replace

_MANY_SESSIONS = 3
_WORTH_A_LOOK_USD = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)
    options.add_json(parser)
    parser.set_defaults(since=None, until=None)


def run(args: argparse.Namespace) -> int:
    now = time.time()
    with read_store() as store:
        db, filters = store.db, options.filters_of(args, store.db)
        running = running_sessions(db, filters, now)
        week, limits = _week(db, filters), current_limits(db, now)
        storage = Storage.of(Paths.from_environment(), db)
        if args.json:
            store.print_json(
                running=[session_entry(each) for each in running],
                limits=[limit_entry(each) for each in limits],
                week=week.totals,
                look=week.look._asdict() if week.look else None,
                store=storage.entry(),
            )
        elif latest := list_sessions(db, filters, limit=1):
            calls = [RunningSession(each, call_in_flight(db, each)) for each in running]
            screen = Screen()
            show_overview(
                screen, calls, latest[0], limits, week, storage.notices(), store.short_id, now
            )
            if not is_recording():
                screen.next_step("No hooks are installed. To record live:", "ctx-stats install")
        else:
            show_nothing(Screen(), recording=is_recording(), filtered=filters != Filters())
    return 0


def _week(db: Connection, filters: Filters) -> Week:
    days = [date.today() - timedelta(back) for back in range(6, -1, -1)]
    since, until = map(local_midnight, (days[0], days[-1] + timedelta(1)))
    week = replace(filters, since=since, until=until)
    costs = {row.key: row.cost_usd for row in spending.usage_by(db, week, "day")}
    return Week(
        spending.totals(db, week),
        [costs.get(day.isoformat()) or 0 for day in days],
        spending.usage_by(db, week, "project"),
        _look(db, week),
    )


def _look(db: Connection, week: Filters) -> Suggestion | None:
    """What cost most of the week's findings, and of the servers that only took up room."""
    looks = [
        look_at_server(bill)
        for bill in pooled_bills(db, week)
        if bill.kind == "mcp_server" and not bill.calls and bill.sessions >= _MANY_SESSIONS
    ]
    if found := costliest_finding(db, week):
        looks.append(look_at_finding(found[1], short_id(db, found[0])))
    worthwhile = [look for look in looks if look.cost_usd >= _WORTH_A_LOOK_USD]
    return max(worthwhile, key=lambda look: look.cost_usd, default=None)

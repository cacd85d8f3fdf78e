"""A bare `ctx-stats`: what runs now, and what the week cost."""

import argparse
import time
from datetime import date, timedelta
from sqlite3 import Connection

from msgspec.structs import replace

from ..signals.report import Overview
from ..store import usage
from ..store.filters import Filters
from ..store.sessions import list_sessions, load_text
from ..views.documents import session_entry
from ..views.listings import show_nothing
from ..views.overview import Running, Week, show_overview
from ..views.terminal import Screen
from . import options
from .asking import answering

# A client that is killed never says that it ended, and one with no hooks never says anything.
_HOOKED_QUIET_SECONDS = 30 * 60
_UNHOOKED_QUIET_SECONDS = 2 * 60


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", help="a project's folder or its name")
    options.add_json(parser)
    parser.set_defaults(since=None, until=None)


def run(args: argparse.Namespace) -> int:
    now = time.time()
    with answering() as store:
        db, filters = store.db, options.filters_of(args, store.db)
        recent = list_sessions(db, replace(filters, since=now - _HOOKED_QUIET_SECONDS))
        running = [session for session in recent if _is_running(session, now)]
        week = _week(db, filters)
        if args.json:
            store.print_json(running=[session_entry(each) for each in running], week=week.totals)
        elif latest := list_sessions(db, filters, limit=1):
            calls = [Running(each, _call_in_flight(db, each)) for each in running]
            show_overview(Screen(), calls, latest[0], week, store.short_id, now)
        else:
            show_nothing(Screen(), filtered=filters != Filters())
    return 0


def _is_running(session: Overview, now: float) -> bool:
    if session.live:
        return session.state != "ended"
    # Either way, since a log from a machine with a wrong clock can be dated in the future.
    return abs(now - (session.last_at or 0)) < _UNHOOKED_QUIET_SECONDS


def _call_in_flight(db: Connection, session: Overview) -> str | None:
    call = session.call_in_flight
    return load_text(db, session.id, f"command:{call}") if call else None


def _week(db: Connection, filters: Filters) -> Week:
    days = [date.today() - timedelta(back) for back in range(6, -1, -1)]
    since, until = map(options.local_midnight, (days[0], days[-1] + timedelta(1)))
    week = replace(filters, since=since, until=until)
    costs = {row.key: row.cost_usd for row in usage.usage_by(db, week, "day")}
    return Week(
        usage.totals(db, week),
        [costs.get(day.isoformat()) or 0 for day in days],
        usage.usage_by(db, week, "project"),
    )

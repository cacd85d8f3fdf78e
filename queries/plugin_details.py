"""One plugin's bill in full: its trend, its delay by tool, its sessions and its contents."""

import time
from collections import defaultdict
from datetime import date, timedelta
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from ..core.errors import UserError
from ..events.inventory import Extension
from ..events.types import InventoryTaken
from ..signals.bill import Bill, DelayFigure
from ..signals.bill_sums import delay_at, sum_of_one
from ..signals.display_names import bill_label
from ..signals.plugin_measurement import PluginMeasurement
from ..signals.totals import Totals
from ..store.filters import Filters
from ..store.rows import decode_events
from .measurements import measurements
from .plugins import BillRow, bill_rows, by_session, pooled
from .sessions import count_sessions
from .spending import totals

_MAX_DAYS_BY_DAY = 14
_MAX_SESSIONS = 5
_MAX_LISTED = 10


class SessionBill(NamedTuple):
    session: str
    title: str | None
    started_at: float | None
    bill: Bill


class PluginDetails(Struct, kw_only=True):
    """One bill with its trend and its evidence."""

    bill: Bill
    spent: Totals
    sessions: int
    namesakes: list[str]
    """The kinds of the other bills that have its name."""
    step: str
    """`day` or `week`."""
    trend: dict[str, Bill]
    """By the first day of each step in which a session of it began."""
    by_tool: dict[str, DelayFigure]
    costliest: list[SessionBill]
    contents: Extension | None
    """What the latest inventory lists of it."""
    measurement: PluginMeasurement | None


def plugin_details(db: Connection, filters: Filters, wanted: str) -> PluginDetails:
    rows, measured = bill_rows(db, filters), measurements(db)
    bills = pooled(rows, measured)
    kind, _, name = wanted.partition(":")
    of_kind = [each for each in bills if each.kind == kind and name]
    bill = _find(name, of_kind) if of_kind else _find(wanted, bills)
    rows = [row for row in rows if (row.kind, row.name) == (bill.kind, bill.name)]

    def sum_of(some: list[BillRow]) -> Bill:
        return sum_of_one(bill.kind, bill.name, (row.figures for row in some), measured)

    step, steps = _by_step(rows)
    each = [SessionBill(*own[0][:3], sum_of(own)) for own in by_session(rows)]
    each.sort(key=lambda one: (-(one.bill.cost_usd or 0), -one.bill.time_in_hooks_ms))
    tools = sorted({waits.kind.tool for waits in bill.waits} - {""})
    by_tool = {tool: delay_at("call", bill, measured, tool) for tool in tools}
    listed = [row.session for row in rows if "moments" in row.figures]
    return PluginDetails(
        bill=bill,
        spent=totals(db, filters),
        sessions=count_sessions(db, filters),
        namesakes=[each.kind for each in bills if each.name == bill.name and each is not bill],
        step=step,
        trend={start: sum_of(some) for start, some in steps.items()},
        by_tool=dict(sorted(by_tool.items(), key=lambda pair: -pair[1].count)),
        costliest=each[:_MAX_SESSIONS],
        contents=_contents(db, listed[-1], bill) if listed else None,
        measurement=measured.get((bill.name, bill.revision or "")),
    )


def _find(wanted: str, bills: list[Bill]) -> Bill:
    """Return the bill of that name, or else the only one whose name holds it."""
    spellings = wanted.casefold(), wanted.partition("@")[0].casefold()
    labels = [(bill, bill_label(bill.kind, bill.name)) for bill in bills]
    exact = [b for b, label in labels if {b.name.casefold(), label.casefold()} & {*spellings}]
    partly = [bill for bill in bills if spellings[0] in bill.name.casefold()]
    if exact or len(partly) == 1:
        return min(exact or partly, key=lambda bill: (bill.name != wanted, bill.kind != "plugin"))
    names = [*dict.fromkeys(bill_label(b.kind, b.name) for b in partly or bills)][:_MAX_LISTED]
    listed = "".join(f"\n  {name}" for name in names)
    if partly:
        raise UserError(f"Several names hold '{wanted}'. Choose one:{listed}")
    others = f" These do:{listed}" if names else ""
    raise UserError(f"No plugin, hook or MCP server '{wanted}' shows in these sessions.{others}")


def _by_step(rows: list[BillRow]) -> tuple[str, dict[str, list[BillRow]]]:
    days = [(date(*time.localtime(row.started_at)[:3]), row) for row in rows if row.started_at]
    by_day = len({day for day, _ in days}) <= _MAX_DAYS_BY_DAY
    steps = defaultdict(list)
    for day, row in days:
        steps[(day - timedelta(0 if by_day else day.weekday())).isoformat()].append(row)
    return "day" if by_day else "week", steps


def _contents(db: Connection, session: str, bill: Bill) -> Extension | None:
    rows = db.execute(
        "SELECT e.copied, e.kind, e.id, e.at, e.position, e.facts FROM events e "
        "JOIN sessions s ON s.number = e.session "
        "WHERE s.id = ? AND e.kind = 'inventory' ORDER BY e.at DESC",
        (session,),
    )
    taken = (event for event in decode_events(rows) if isinstance(event, InventoryTaken))
    listed = (each for event in taken for each in event.extensions)
    return next((each for each in listed if (each.kind, each.name) == (bill.kind, bill.name)), None)

"""What each plugin, hook and MCP server cost. A session counts whole if any of it is in range."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..core.errors import UserError
from ..events.inventory import Extension
from ..events.measures import content_hash
from ..events.types import InventoryTaken
from ..signals.bill import Bill, DelayFigure
from ..signals.bill_sums import Figures, Measurements, delay_at, sum_bills, sum_of_one
from ..signals.display_names import bill_label
from ..signals.plugin_measurement import PluginMeasurement
from ..signals.totals import Totals
from ..store.filters import Filters
from ..store.rows import decode_events
from .measurements import measurements
from .sessions import count_sessions
from .spending import totals

_MAX_DAYS_BY_DAY = 14
_MAX_SESSIONS = 5
_MAX_LISTED = 10
_OF_A_WHOLE_ROW = ("sessions", "unpriced_sessions", "waits", "moments", "source")


class PluginCosts(Struct):
    bills: list[Bill]
    """The costliest first."""
    spent: Totals
    """All that the sessions spent, of which each bill is a share."""
    sessions: int
    measured: Measurements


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


class _Row(NamedTuple):
    session: str
    title: str | None
    started_at: float | None
    kind: str
    name: str
    figures: Figures


def plugin_costs(db: Connection, filters: Filters) -> PluginCosts:
    spent, sessions = totals(db, filters), count_sessions(db, filters)
    return PluginCosts(pooled_bills(db, filters), spent, sessions, measurements(db))


def pooled_bills(db: Connection, filters: Filters) -> list[Bill]:
    """Return each plugin's, hook's and server's bills added up, the costliest first."""
    return sum_bills((row[3:] for row in _joined(list(_rows(db, filters)))), measurements(db))


def session_bills(db: Connection, filters: Filters) -> Iterator[tuple[str, Bill]]:
    for row in _rows(db, filters):
        yield row.session, msgspec.convert({"kind": row.kind, "name": row.name} | row.figures, Bill)


def plugin_details(db: Connection, filters: Filters, wanted: str) -> PluginDetails:
    rows, measured = _joined(list(_rows(db, filters))), measurements(db)
    bills = sum_bills((row[3:] for row in rows), measured)
    kind, _, name = wanted.partition(":")
    of_kind = [each for each in bills if each.kind == kind and name]
    bill = _find(name, of_kind) if of_kind else _find(wanted, bills)
    rows = [row for row in rows if (row.kind, row.name) == (bill.kind, bill.name)]

    def sum_of(some: list[_Row]) -> Bill:
        return sum_of_one(bill.kind, bill.name, (row.figures for row in some), measured)

    step, steps = _by_step(rows)
    each = [SessionBill(*own[0][:3], sum_of(own)) for own in _by_session(rows)]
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


def _joined(rows: list[_Row]) -> list[_Row]:
    """Give a plugin the rows of sessions with no inventory, where other sessions show they are its.

    Skills are its by their prefix. A hook is, if it has the plugin's command, and the session has
    the plugin's skills or server too.
    """
    commands: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.kind == "plugin":
            commands[row.name].update(row.figures.get("commands", ()))
    joined = []
    for group in _by_session(rows):
        own = [
            r._replace(kind="plugin") if r.kind == "skills" and r.name in commands else r
            for r in group
        ]
        unlisted = [
            row.name for row in own if row.kind == "plugin" and "moments" not in row.figures
        ]
        for row in own:
            command = content_hash(row.name) if row.kind == "hook" and unlisted else None
            owners = [name for name in unlisted if command in commands[name]]
            joined.append(_as_part_of(owners[0], row) if len(owners) == 1 else row)
    return joined


def _by_session(rows: list[_Row]) -> Iterator[list[_Row]]:
    return (list(group) for _, group in groupby(rows, lambda row: row.session))


def _as_part_of(plugin: str, hook: _Row) -> _Row:
    """Return a hook's row as more of a plugin's, whose delays its few timed runs can't give."""
    figures = {key: value for key, value in hook.figures.items() if key not in _OF_A_WHOLE_ROW}
    figures["other_hook_ms"] = figures.get("hook_ms", 0)
    return hook._replace(kind="plugin", name=plugin, figures=figures)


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


def _by_step(rows: list[_Row]) -> tuple[str, dict[str, list[_Row]]]:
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
    taken = (event for event in decode_events(rows)[0] if isinstance(event, InventoryTaken))
    listed = (each for event in taken for each in event.extensions)
    return next((each for each in listed if (each.kind, each.name) == (bill.kind, bill.name)), None)


def _rows(db: Connection, filters: Filters) -> Iterator[_Row]:
    """Yield each stored bill, those of the oldest session first."""
    where, values = filters.where_sessions()
    rows = db.execute(
        "SELECT s.id, s.title, s.started_at, b.kind, b.name, b.figures FROM sessions s "
        f"JOIN bills b ON b.session = s.number WHERE {where} ORDER BY s.started_at, s.id",
        values,
    )
    return (_Row._make((*key, msgspec.json.decode(figures))) for *key, figures in rows)

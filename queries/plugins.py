"""What each plugin, hook and MCP server cost. A session counts whole if any of it is in range."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..events.measures import content_hash
from ..signals.bill import Bill
from ..signals.bill_sums import Figures, Measurements, sum_bills
from ..signals.totals import Totals
from ..store.filters import TITLE, Filters
from .measurements import measurements
from .sessions import count_sessions, unread_sessions
from .spending import totals

_OF_A_WHOLE_ROW = ("sessions", "unpriced_sessions", "waits", "moments", "source")


class PluginCosts(Struct):
    bills: list[Bill]
    """The costliest first."""
    spent: Totals
    """All that the sessions spent, of which each bill is a share."""
    sessions: int
    measured: Measurements
    unread: int
    """How many of the sessions have no bills yet."""


class BillRow(NamedTuple):
    session: str
    title: str | None
    started_at: float | None
    kind: str
    name: str
    figures: Figures


def plugin_costs(db: Connection, filters: Filters) -> PluginCosts:
    spent, sessions = totals(db, filters), count_sessions(db, filters)
    measured, unread = measurements(db), len(unread_sessions(db, filters))
    return PluginCosts(pooled(bill_rows(db, filters), measured), spent, sessions, measured, unread)


def pooled_bills(db: Connection, filters: Filters) -> list[Bill]:
    """Return each plugin's, hook's and server's bills added up, the costliest first."""
    return pooled(bill_rows(db, filters), measurements(db))


def pooled(rows: list[BillRow], measured: Measurements) -> list[Bill]:
    return sum_bills(((row.kind, row.name, row.figures) for row in rows), measured)


def session_bills(db: Connection, filters: Filters) -> Iterator[tuple[str, Bill]]:
    for row in _rows(db, filters):
        yield row.session, msgspec.convert({"kind": row.kind, "name": row.name} | row.figures, Bill)


def bill_rows(db: Connection, filters: Filters) -> list[BillRow]:
    """Return the sessions' bills, oldest first, each under its plugin where that is known.

    A session with no inventory borrows from the others. Skills are a plugin's by their prefix. A
    hook is, if it has the plugin's command, and the session has the plugin's skills or server too.
    """
    rows = list(_rows(db, filters))
    commands: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.kind == "plugin":
            commands[row.name].update(row.figures.get("commands", ()))
    joined = []
    for group in by_session(rows):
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


def by_session(rows: list[BillRow]) -> Iterator[list[BillRow]]:
    return (list(group) for _, group in groupby(rows, lambda row: row.session))


def _as_part_of(plugin: str, hook: BillRow) -> BillRow:
    """Return a hook's row as more of a plugin's, whose delays its few timed runs can't give."""
    figures = {key: value for key, value in hook.figures.items() if key not in _OF_A_WHOLE_ROW}
    figures["other_hook_ms"] = figures.get("hook_ms", 0)
    return hook._replace(kind="plugin", name=plugin, figures=figures)


def _rows(db: Connection, filters: Filters) -> Iterator[BillRow]:
    """Yield each stored bill, those of the oldest session first."""
    where, values = filters.where_sessions()
    rows = db.execute(
        f"SELECT s.id, {TITLE}, s.started_at, b.kind, b.name, b.figures FROM sessions s "
        f"JOIN bills b ON b.session = s.number WHERE {where} ORDER BY s.started_at, s.id",
        values,
    )
    return (BillRow._make((*key, msgspec.json.decode(figures))) for *key, figures in rows)

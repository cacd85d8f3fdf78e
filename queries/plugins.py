"""What each plugin, hook and MCP server cost. A session counts whole if any of it is in range."""

from collections import Counter
from collections.abc import Iterator, Mapping
from sqlite3 import Connection
from typing import Any

import msgspec

from ..signals.report import Bill
from ..signals.totals import Totals
from ..store.filters import Filters
from .sessions import count_sessions
from .spending import totals


class PluginCosts(msgspec.Struct):
    bills: list[Bill]
    """The costliest first."""
    spent: Totals
    """All that the sessions spent, of which each bill is a share."""
    sessions: int


def plugin_costs(db: Connection, filters: Filters) -> PluginCosts:
    return PluginCosts(pooled_bills(db, filters), totals(db, filters), count_sessions(db, filters))


def pooled_bills(db: Connection, filters: Filters) -> list[Bill]:
    """Return each plugin's, hook's and server's bills added up, the costliest first."""
    sums: dict[tuple[str, str], Counter[Any]] = {}
    for _, kind, name, figures in _rows(db, filters):
        sums.setdefault((kind, name), Counter(sessions=0)).update(figures)
    bills = [_bill(kind, name, figures).rounded() for (kind, name), figures in sums.items()]
    return sorted(bills, key=lambda bill: (-(bill.cost_usd or 0), -bill.hook_ms, bill.name))


def session_bills(db: Connection, filters: Filters) -> Iterator[tuple[str, Bill]]:
    return ((session, _bill(*row)) for session, *row in _rows(db, filters))


def _rows(db: Connection, filters: Filters) -> Iterator[tuple[Any, ...]]:
    """Yield each stored bill's session, kind, name and figures."""
    where, values = filters.where_sessions()
    rows = db.execute(
        "SELECT s.id, b.kind, b.name, b.figures FROM sessions s "
        f"JOIN bills b ON b.session = s.number WHERE {where}",
        values,
    )
    return ((*key, msgspec.json.decode(figures)) for *key, figures in rows)


def _bill(kind: str, name: str, figures: Mapping[str, object]) -> Bill:
    return msgspec.convert({"kind": kind, "name": name, **figures}, Bill)

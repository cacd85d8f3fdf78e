"""What each plugin, hook and MCP server cost over many sessions."""

from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection, Cursor
from typing import Any

import msgspec
from ctxstats.signals.report import Bill
from ctxstats.store.filters import Filters


def bill_of(kind: str, name: str, figures: str) -> Bill:
    """From a row of `bills`."""
    return msgspec.convert({"kind": kind, "name": name, **msgspec.json.decode(figures)}, Bill)


def session_bills(db: Connection, filters: Filters) -> Iterator[tuple[str, Bill]]:
    """Each with its session. A session counts whole if any of it falls in the period."""
    return ((session, bill_of(*row)) for session, *row in _rows(db, filters))


def pooled_bills(db: Connection, filters: Filters) -> list[Bill]:
    """The costliest first. A session counts whole if any of it falls in the period."""
    sums: dict[tuple[str, str], Counter[Any]] = {}
    for _, kind, name, figures in _rows(db, filters):
        sums.setdefault((kind, name), Counter(sessions=0)).update(msgspec.json.decode(figures))
    bills = [
        msgspec.convert({"kind": kind, "name": name, **figures}, Bill).rounded()
        for (kind, name), figures in sums.items()
    ]
    return sorted(bills, key=lambda bill: (-(bill.cost_usd or 0), -bill.hook_ms, bill.name))


def _rows(db: Connection, filters: Filters) -> Cursor:
    where, values = filters.where("s.started_at", "s.last_at")
    return db.execute(
        "SELECT s.id, b.kind, b.name, b.figures FROM sessions s "
        f"JOIN bills b ON b.session = s.number WHERE {where}",
        values,
    )

"""What each plugin, hook and MCP server cost over many sessions."""

from collections import Counter
from sqlite3 import Connection
from typing import Any

import msgspec

from ..signals.report import Bill
from .filters import Filters


def pooled_bills(db: Connection, filters: Filters) -> list[Bill]:
    """The costliest first. A session counts whole if any of it falls in the period."""
    where, values = filters.where("s.started_at", "s.last_at")
    sums: dict[tuple[str, str], Counter[Any]] = {}
    for kind, name, figures in db.execute(
        "SELECT b.kind, b.name, b.figures FROM sessions s JOIN bills b ON b.session = s.number "
        f"WHERE {where}",
        values,
    ):
        sums.setdefault((kind, name), Counter(sessions=0)).update(msgspec.json.decode(figures))
    bills = [
        msgspec.convert({"kind": kind, "name": name, **figures}, Bill).rounded()
        for (kind, name), figures in sums.items()
    ]
    return sorted(bills, key=lambda bill: (-(bill.cost_usd or 0), -bill.hook_ms, bill.name))

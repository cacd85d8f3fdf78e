"""Where the team's tokens and dollars went."""

import time
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import Any

from ...signals.answers import ToolUsage, Totals, Unpriced, UsageRow
from ...views.period import pooled
from .scanning import Scanner

_DAY = 86_400
_PERIODS: dict[str, Callable[[date], str]] = {
    "day": str,
    "week": lambda day: str(day - timedelta(day.weekday())),
    "month": lambda day: f"{day:%Y-%m}",
}
_KEYS = {
    "project": "project",
    "machine": "machine",
    "model": "usage.model",
    "agent": "concat(if(client = '', 'unknown', client), '/', "
    "if(usage.agent_type = '', 'main', usage.agent_type))",
}
GROUPINGS = (*_PERIODS, *_KEYS, "session", "tool")

_FIELDS = (*Totals.__struct_fields__, "unpriced_requests")
_SUMS = [f"sum(usage.{name})" for name in _FIELDS]


def usage_by(scanner: Scanner, grouping: str) -> list[UsageRow]:
    """Periods in their order; anything else costliest first."""
    where = scanner.in_period("usage.at")
    if grouping in _KEYS:
        found = scanner.grouped([_KEYS[grouping]], _SUMS, where, nest="usage")
        return _costliest_first(list(map(_row, found)))
    # The server may not know this machine's time zone, so it only keeps the days apart.
    found = scanner.grouped([_within_one_day()], ["min(usage.at)", *_SUMS], where, nest="usage")
    period = _PERIODS[grouping]
    days = ((period(date.fromtimestamp(d[1])) if d[1] else None, _row(d[1:])) for d in found)
    return sorted(_rounded(pooled(days)), key=lambda row: row.key or "")


def _within_one_day() -> str:
    """SQL for a number that changes at midnight, by summer and by winter time alike."""
    months = (time.time() - n * 30 * _DAY for n in range(-12, 120))
    offsets = sorted({time.localtime(at).tm_gmtoff for at in months})
    return " + ".join(f"intDiv(usage.at + {_DAY + offset}, {_DAY})" for offset in offsets)


def costliest_sessions(scanner: Scanner, most: int) -> list[UsageRow]:
    inside = scanner.in_period("t")
    sums = {
        name: f"arraySum(usage.{name})"
        if inside == "1"
        else f"arraySum((x, t) -> if({inside}, x, 0), usage.{name}, usage.at)"
        for name in _FIELDS
    }
    column = {name: f"c{n}" for n, name in enumerate(_FIELDS, 1)}
    order = "round({cost_usd}, 9) DESC, {input} + {output} + {cache_write} + {cache_read} DESC, c0"
    active = f"arrayExists(t -> t >= 0 AND {inside}, usage.at)"
    found = scanner.greatest(["session", *sums.values()], active, order.format(**column), most)
    return _costliest_first(list(map(_row, found)))


def totals(scanner: Scanner) -> Totals:
    found = scanner.grouped(["forgotten"], _SUMS, scanner.in_period("usage.at"), nest="usage")
    return total_of(list(map(_row, found)))


def total_of(rows: Sequence[UsageRow]) -> Totals:
    (whole,) = _rounded(pooled((None, row) for row in (Totals(), *rows)))
    return Totals(**{name: getattr(whole, name) for name in Totals.__struct_fields__})


def usage_by_tool(scanner: Scanner) -> list[ToolUsage]:
    sums = [
        f"{'max' if name.startswith('largest') else 'sum'}(tools.{name})"
        for name in ToolUsage.__struct_fields__[2:]
    ]
    rows = []
    where = scanner.in_period("tools.at")
    for name, *found in scanner.grouped(["tools.tool"], sums, where, nest="tools"):
        tool, _, server = name.partition("@")
        row = ToolUsage(tool, server or None, *found)
        row.carry_usd = row.carry_usd if row.tool_calls > row.unpriced_calls else None
        rows.append(row)
    return sorted(rows, key=lambda row: (-(row.carry_usd or 0), -row.result_tokens, row.key))


def unpriced(scanner: Scanner) -> list[Unpriced]:
    sums = ["sum(usage.unpriced_requests)", "sum(usage.unpriced_tokens)"]
    where = f"usage.unpriced_requests > 0 AND {scanner.in_period('usage.at')}"
    found = scanner.grouped(["usage.model"], sums, where, nest="usage")
    return [Unpriced(*row) for row in sorted(found)]


def _row(found: Sequence[Any]) -> UsageRow:
    key, *sums, unpriced_requests = found
    row = UsageRow(key=key or None, **dict(zip(_FIELDS, sums, strict=False)))
    if row.requests == unpriced_requests:
        row.cost_usd = None
    return row


def _rounded(rows: list[UsageRow]) -> list[UsageRow]:
    for row in rows:
        row.cost_usd = row.cost_usd and round(row.cost_usd, 9)
    return rows


def _costliest_first(rows: list[UsageRow]) -> list[UsageRow]:
    return sorted(_rounded(rows), key=lambda r: (-(r.cost_usd or 0), -r.tokens, r.key or ""))

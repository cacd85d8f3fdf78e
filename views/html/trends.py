"""Lay out the column charts of a period."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from ...core.formatting import money, percent
from ...signals.totals import UsageRow, merge_rows
from ..cost_text import format_cost
from ..labels import Format
from ..period_text import cached_share, day_name
from .charts import Dot, Tick, axis_scale

_MAX_DAYS, _MAX_WEEKS = 62, 104


class Trend(NamedTuple):
    title: str
    width: float
    columns: list[Dot]  # The left edge and the height of each.
    levels: list[Tick]
    ticks: list[Tick]


def trends(
    days: dict[date, UsageRow], link: Callable[[date, date], str] = lambda *_: ""
) -> Iterator[Trend]:
    """Yield column charts by day or, for a long period, by week or more.

    `link` gives a column's address from its first and last day.
    """
    if len(days) < 2:
        return
    first, length = min(days), (max(days) - min(days)).days + 1
    unit, size = ("day", 1) if length <= _MAX_DAYS else ("week", 7)
    if length > _MAX_WEEKS * 7:
        size = -(-length // _MAX_WEEKS)
        unit = f"{size} days"
    starts = [first + timedelta(offset) for offset in range(0, length, size)]
    pooled = merge_rows((str(starts[(d - first).days // size]), row) for d, row in days.items())
    rows = {date.fromisoformat(row.key or ""): row for row in pooled}
    measures: list[tuple[str, Callable[[UsageRow], float | None], Format]] = [
        (f"Cost per {unit}", lambda row: row.cost_usd, money),
        (f"Tool calls per {unit}", lambda row: row.tool_calls, "{:,g}".format),
        ("Share of input from cache", cached_share, percent),
    ]
    slot = 1 / len(starts)
    ticks = [Tick(0, day_name(starts[0])), Tick(1, day_name(starts[-1]))]
    if len(starts) > 2:
        middle = len(starts) // 2
        ticks.insert(1, Tick((middle + 0.5) * slot, day_name(starts[middle])))
    for title, of, show in measures:
        values = {day: value for day, row in rows.items() if (value := of(row))}
        top, levels = axis_scale(max(values.values(), default=0), show)
        columns = []
        for n, day in enumerate(starts):
            if value := values.get(day):
                text = format_cost(rows[day]) if show is money else show(value)
                label, last = f"{day_name(day)}: {text}", day + timedelta(size - 1)
                columns.append(Dot((n + 0.15) * slot, value / top, label, link(day, last)))
        if columns:
            yield Trend(title, slot * 0.7, columns, levels, ticks)

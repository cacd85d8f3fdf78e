"""Usage totals across sessions, as plain values for queries, views and sharing."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from .gaps import Reason, added_reasons
from .report import BreakTotal, Cause, PartKind, Report

if TYPE_CHECKING:
    from .bill import Bill

_COUNTS = ["requests", "tool_calls", "compactions", "input", "output", "cache_read", "cache_write"]
_COUNTS += ["unpriced_tokens", "unpriced_requests", "unlogged_tokens"]


def known_total(costs: Iterable[float | None]) -> float | None:
    """Add up the costs that are known. Return None if none is."""
    known = [cost for cost in costs if cost is not None]
    return round(math.fsum(known), 9) if known else None


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Add up the costs. Return None if any is unknown."""
    known = list(costs)
    return None if None in known else round(math.fsum(cost or 0 for cost in known), 9)


def breaks_by_cause(breaks: Iterable[BreakTotal]) -> list[BreakTotal]:
    """Add up cache breaks by cause, the costliest first."""
    totals: dict[Cause, BreakTotal] = {}
    for each in breaks:
        total = totals.setdefault(each.cause, BreakTotal(each.cause, 0, 0, None))
        total.count += each.count
        total.tokens += each.tokens
        total.cost_usd = known_total((total.cost_usd, each.cost_usd))
    return sorted(totals.values(), key=lambda t: (-(t.cost_usd or 0), -t.tokens, t.cause))


class Totals(Struct, kw_only=True):
    requests: int = 0
    tool_calls: int = 0
    compactions: int = 0
    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0
    cost_usd: float | None = None
    """The cost of everything that has a price; None if nothing has."""
    unpriced_tokens: int = 0
    unpriced_requests: int = 0
    unlogged_usd: float | None = None
    """The part of the cost that was billed outside the transcripts. Likewise for the tokens."""
    unlogged_tokens: int = 0
    lower_bound: bool | None = False
    """None only for a team, where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []

    def mark(self, reasons: list[Reason]) -> None:
        self.lower_bound, self.lower_bound_reasons = bool(reasons), reasons

    @property
    def has_unpriced(self) -> bool:
        return bool(self.unpriced_requests or self.unpriced_tokens)

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_write + self.cache_read


class UsageRow(Totals):
    """The totals of one day, project, model, agent type or session, which `key` names."""

    key: str | None
    title: str | None = None
    project_label: str | None = None


class ToolUsage(Struct):
    key: str
    server: str | None
    tool_calls: int
    result_tokens: int
    largest_result_tokens: int
    carry_usd: float | None
    unpriced_calls: int


class Unpriced(Struct):
    model: str
    requests: int
    tokens: int


class PeriodSummary(Struct, kw_only=True):
    """Totals, usage tables and reports for a period.

    Bills and readings cover whole sessions. The rest counts only what fell inside the period.
    """

    totals: Totals
    days: list[UsageRow]
    projects: list[UsageRow]
    models: list[UsageRow]
    costliest: list[UsageRow]
    parts: list[tuple[PartKind, float]]
    bills: "list[Bill]"
    reports: list[Report]


def merge_rows(named: Iterable[tuple[str | None, Totals]]) -> list[UsageRow]:
    """Add up the totals that have the same name, and return a new row for each name.

    A reason for a lower bound counts a session once for each of the parts that it is in.
    """
    rows: dict[str | None, UsageRow] = {}
    for name, part in named:
        row = rows.setdefault(name, UsageRow(key=name))
        for count in _COUNTS:
            setattr(row, count, getattr(row, count) + getattr(part, count))
        row.cost_usd = known_total((row.cost_usd, part.cost_usd))
        row.unlogged_usd = known_total((row.unlogged_usd, part.unlogged_usd))
        row.mark(added_reasons(row.lower_bound_reasons + part.lower_bound_reasons))
    return list(rows.values())

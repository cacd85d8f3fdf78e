"""The summary of a period, or of several sessions."""

from collections.abc import Iterable

from ctxstats.signals.answers import Totals, UsageRow, known_total
from ctxstats.signals.gaps import added_reasons
from ctxstats.signals.report import Bill, Report
from msgspec import Struct


class PeriodSummary(Struct, kw_only=True):
    """Totals, usage tables and reports for a period.

    The usage rows count only what fell inside the period. Reports and bills cover whole sessions.
    """

    totals: Totals
    days: list[UsageRow]
    projects: list[UsageRow]
    models: list[UsageRow]
    costliest: list[UsageRow]
    bills: list[Bill]
    reports: list[Report]


def merge_rows(named: Iterable[tuple[str | None, Totals]]) -> list[UsageRow]:
    """Add up the totals that have the same name, and return a new row for each name.

    A reason for a lower bound counts a session once for each of the parts that it is in.
    """
    rows: dict[str | None, UsageRow] = {}
    for name, part in named:
        row = rows.setdefault(name, UsageRow(key=name))
        row.requests += part.requests
        row.tool_calls += part.tool_calls
        row.compactions += part.compactions
        row.input += part.input
        row.output += part.output
        row.cache_read += part.cache_read
        row.cache_write += part.cache_write
        row.unpriced_tokens += part.unpriced_tokens
        row.unpriced_requests += part.unpriced_requests
        row.unlogged_tokens += part.unlogged_tokens
        row.cost_usd = known_total((row.cost_usd, part.cost_usd))
        row.unlogged_usd = known_total((row.unlogged_usd, part.unlogged_usd))
        row.mark(added_reasons(row.lower_bound_reasons + part.lower_bound_reasons))
    return list(rows.values())

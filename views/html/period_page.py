"""The HTML page of several sessions, or of a period."""

from collections.abc import Callable, Iterator

from ...core.formatting import (
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    money,
    percent,
)
from ...core.sanitize import one_line
from ...signals.totals import PeriodSummary, UsageRow
from .. import period_text
from ..cost_text import format_bill_cost, format_cost
from ..labels import model_name, project_name
from ..part_names import KIND_NAMES
from ..period_text import bill_facts, bill_name
from .charts import Bar, bars
from .render import render
from .trends import trends

_MAX_ROWS = 10


def period_page(period: PeriodSummary, *, shared: bool) -> str:
    advice = "Try a longer period, or --all."
    bills = [
        Bar(bill_name(bill), format_bill_cost(bill), bill.cost_usd or 0, bill_facts(bill))
        for bill in period.bills[:_MAX_ROWS]
    ]
    return render(
        "period.html",
        shared=shared,
        title=period_text.heading(period) if period.reports else "No session matches",
        facts=dot_joined(*sorted({r.session.client or "" for r in period.reports})),
        answer=period_text.cost_sentence(period) if period.reports else advice,
        figures=list(_figures(period)) if period.reports else [],
        findings=period_text.finding_totals(period),
        trends=list(trends(period_text.rows_by_day(period.days))),
        projects=_costs(period.projects, project_name),
        models=_costs(period.models, lambda row: model_name(row.key)),
        money=bars(((KIND_NAMES[kind], usd) for kind, usd in period.parts), approx_money),
        bills=bills,
        more_bills=max(len(period.bills) - _MAX_ROWS, 0),
        costliest=list(_costliest(period, shared)),
        is_misdated=len(period_text.rows_by_day(period.days)) < len(period.days),
        rates=list(period_text.pooled_rates(period)),
    )


def _figures(period: PeriodSummary) -> Iterator[tuple[str, str]]:
    totals = period.totals
    if totals.cost_usd is not None:
        yield "Cost", format_cost(totals)
    yield "Sessions", f"{len(period.reports):,}"
    yield "Tool calls", f"{totals.tool_calls:,}"
    yield "Tokens", compact(totals.tokens)
    if (cached := period_text.cached_share(totals)) is not None:
        yield "From cache", percent(cached)
    yield "Compactions", f"{totals.compactions:,}"


def _costs(rows: list[UsageRow], name: Callable[[UsageRow], str]) -> list[Bar]:
    named = [(name(row) if row.key else "unknown", row) for row in rows]
    floors = (label for label, row in named if row.lower_bound)
    return bars(((label, row.cost_usd or 0) for label, row in named), money, floors)


def _costliest(period: PeriodSummary, shared: bool) -> Iterator[Bar]:
    sessions = {report.session.id: report.session for report in period.reports}
    for row in period.costliest[:_MAX_ROWS]:
        session = sessions.get(row.key or "")
        facts = dot_joined(
            date_and_time(session.started_at) if session else None,
            project_name(session) if session and session.project else None,
            counted(row.tool_calls, "call"),
            None if shared else row.key,
        )
        name = one_line((row.key or "") if shared else row.title or "Untitled session", 80)
        if row.cost_usd:
            yield Bar(name, format_cost(row), row.cost_usd, facts)

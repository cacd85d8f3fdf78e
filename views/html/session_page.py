"""The HTML page of one session."""

from collections.abc import Iterator

from ...core.formatting import (
    approx_money,
    compact,
    counted,
    dot_joined,
    milliseconds,
    money,
    percent,
    time_span,
)
from ...core.sanitize import one_line
from ...signals.catalogue import SECTIONS
from ...signals.chart_series import Activity, ChartData
from ...signals.declare import Signal
from ...signals.display_names import server_name
from ...signals.reading import Reading
from ...signals.report import Report
from ..cost_text import format_cost
from ..labels import tool_name
from ..part_names import part_name
from ..session_text import SessionText, non_input_costs, slowest_first
from ..signal_text import format_reading
from .charts import Bar, bars, context_curve
from .render import render
from .timeline import timeline

_MAX_ROWS = 6
_ACTIVITIES = {
    Activity.MODEL: "the model",
    Activity.SUBAGENTS: "waiting on subagents",
    Activity.COMPACTION: "compaction",
}
_CHARTED = ("CONTEXT", "HEAVIEST", "MCP")


def session_page(report: Report, chart_data: ChartData, *, shared: bool) -> str:
    return render("session.html", **session_content(report, chart_data, shared=shared))


def session_content(report: Report, chart_data: ChartData, *, shared: bool) -> dict[str, object]:
    """Return what the page's head and `session_sections.html` show."""
    text, session = SessionText(report), report.session
    working = [segment for segment in chart_data.time if segment.activity is not Activity.WAITING]
    time = ((_ACTIVITIES.get(s.activity) or tool_name(s.tool or ""), s.seconds) for s in working)
    at_work = sum(segment.seconds for segment in working)
    waiting = (session.last_at or 0) - (session.started_at or 0) - at_work
    return dict(  # noqa: C408 (they are passed on as keywords)
        shared=shared,
        title="A session" if shared else one_line(text.title, 140),
        facts=dot_joined(session.client, text.facts(), None if shared else session.id),
        answer=text.answer(),
        figures=list(_figures(report, chart_data, at_work)),
        findings=report.details.findings,
        chart_data=chart_data,
        curve=context_curve(chart_data),
        money=bars(_cost_parts(report), approx_money),
        time=bars(time, lambda seconds: f"~{milliseconds(seconds * 1000)}"),
        waiting=time_span(waiting) if waiting >= 1 else None,
        prompts=list(_prompts(report)),
        heaviest=list(_heaviest(text)),
        timeline=timeline(chart_data),
        latencies=list(_latencies(report)),
        blocks=[block for block in text.blocks() if block[0] not in _CHARTED],
        format_reading=format_reading,
        sections={name: _signal_rows(signals, report) for name, signals in SECTIONS.items()},
    )


def _figures(report: Report, chart_data: ChartData, seconds: float) -> Iterator[tuple[str, str]]:
    session, cached = report.session, report.signals.get("usage.prompt_cache_hit_rate")
    if session.cost_usd is not None:
        yield "Cost", format_cost(session)
    if seconds:
        yield "At work", f"~{time_span(seconds)}"
    yield "Tool calls", f"{session.tool_calls:,}"
    if chart_data.context:
        yield "Peak context", compact(max(chart_data.context))
    if cached and cached.value is not None:
        yield "From cache", percent(cached.value)
    if session.compactions is not None:
        yield "Compactions", f"{session.compactions:,}"


def _cost_parts(report: Report) -> Iterator[tuple[str, float]]:
    details, total = report.details, report.session.cost_usd
    if total and details.input_usd is not None:
        yield from (
            (part_name(part.kind, part.name), part.cost_usd) for part in details.input_parts
        )
        yield from non_input_costs(report)


def _prompts(report: Report) -> Iterator[Bar]:
    for each in sorted(report.details.prompts, key=lambda p: -(p.cost_usd or 0))[:_MAX_ROWS]:
        if each.cost_usd:
            text = one_line(each.text or "(text not kept)", 80)
            yield Bar(text, money(each.cost_usd), each.cost_usd, counted(each.requests, "request"))


def _heaviest(text: SessionText) -> Iterator[Bar]:
    for each in text.heaviest()[:_MAX_ROWS]:
        size = f"~{compact(each.tokens)} tokens" if each.tokens else ""
        yield Bar(each.what, approx_money(each.cost_usd), each.cost_usd, size)


def _latencies(report: Report) -> Iterator[tuple[str, Reading, bool]]:
    """Yield each server and then its tools: the name, the latency, and whether it is a tool."""
    whole = report.signals.get("runtime.mcp_server_latency_ms", Reading(None))
    for server, reading in slowest_first(whole):
        yield server_name(server), reading, False
        yield from ((tool, part, True) for tool, part in slowest_first(reading))


def _signal_rows(signals: tuple[Signal, ...], report: Report) -> list[tuple[Signal, Reading]]:
    pairs = [(each, report.signals[each.id]) for each in signals if each.id in report.signals]
    return sorted(pairs, key=lambda pair: (pair[1].value is None, not pair[0].primary))

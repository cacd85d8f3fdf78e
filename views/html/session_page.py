"""The HTML page of one session."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxstats.core.formatting import (
    approx_money,
    compact,
    counted,
    dot_joined,
    milliseconds,
    money,
    percent,
    time_span,
)
from ctxstats.core.sanitize import one_line
from ctxstats.signals.catalogue import SECTIONS
from ctxstats.signals.chart_series import Activity, ChartData
from ctxstats.signals.declare import Signal
from ctxstats.signals.display_names import server_name
from ctxstats.signals.reading import Basis, Reading
from ctxstats.signals.report import Report
from ctxstats.views.cost_text import format_cost
from ctxstats.views.html.charts import Bar, bars, context_curve
from ctxstats.views.html.render import render
from ctxstats.views.html.timeline import timeline
from ctxstats.views.labels import tool_name
from ctxstats.views.session_text import SessionText, non_input_costs, part_name, slowest_first
from ctxstats.views.signal_text import format_reading

_MAX_ROWS = 6
_ACTIVITIES = {
    Activity.MODEL: "the model",
    Activity.SUBAGENTS: "waiting on subagents",
    Activity.COMPACTION: "compaction",
}
_CHARTED = ("CONTEXT", "HEAVIEST", "MCP")


class SignalRow(NamedTuple):
    signal: Signal
    reading: Reading
    value: str


class LatencyRow(NamedTuple):
    name: str
    is_tool: bool
    mark: str
    times: dict[str, float]


def session_page(report: Report, chart_data: ChartData, *, shared: bool) -> str:
    text = SessionText(report)
    working = [segment for segment in chart_data.time if segment.activity is not Activity.WAITING]
    time = ((_ACTIVITIES.get(s.activity) or tool_name(s.tool or ""), s.seconds) for s in working)
    at_work = sum(segment.seconds for segment in working)
    waiting = (report.session.last_at or 0) - (report.session.started_at or 0) - at_work
    return render(
        "session.html",
        shared=shared,
        title="A session" if shared else one_line(text.title, 140),
        facts=dot_joined(
            report.session.client, text.facts(), None if shared else report.session.id
        ),
        answer=text.answer(),
        figures=list(_figures(report, chart_data, at_work)),
        findings=report.details.findings,
        chart_data=chart_data,
        curve=context_curve(chart_data),
        money=bars(_cost_parts(report), approx_money),
        time=bars(time, lambda seconds: f"~{milliseconds(seconds * 1000)}"),
        waiting=time_span(waiting) if waiting >= 1 else None,
        prompts=_prompts(report),
        heaviest=_heaviest(text),
        timeline=timeline(chart_data),
        latencies=list(_latencies(report)),
        blocks=[block for block in text.blocks() if block[0] not in _CHARTED],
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
        yield from ((part_name(part), part.cost_usd) for part in details.input_parts)
        yield from non_input_costs(report)


def _prompts(report: Report) -> list[Bar]:
    priced = [each for each in report.details.prompts if each.cost_usd]
    ranked = sorted(priced, key=lambda each: -(each.cost_usd or 0))[:_MAX_ROWS]
    return [
        Bar(
            one_line(each.text or "(text not kept)", 80),
            money(each.cost_usd),
            (each.cost_usd or 0) / (ranked[0].cost_usd or 1),
            counted(each.requests, "request"),
        )
        for each in ranked
    ]


def _heaviest(text: SessionText) -> list[Bar]:
    heavy = text.heaviest()[:_MAX_ROWS]
    top = max((each.cost_usd for each in heavy), default=1)
    return [
        Bar(
            h.what,
            approx_money(h.cost_usd),
            h.cost_usd / top,
            f"~{compact(h.tokens)} tokens" * bool(h.tokens),
        )
        for h in heavy
    ]


def _latencies(report: Report) -> Iterator[LatencyRow]:
    whole = report.signals.get("runtime.mcp_server_latency_ms", Reading(None))
    for server, reading in slowest_first(whole):
        yield _latency(server_name(server), False, reading)
        yield from (_latency(tool, True, part) for tool, part in slowest_first(reading))


def _latency(name: str, is_tool: bool, reading: Reading) -> LatencyRow:
    return LatencyRow(name, is_tool, "~" if reading.basis is Basis.ESTIMATED else "", reading.value)


def _signal_rows(signals: tuple[Signal, ...], report: Report) -> list[SignalRow]:
    """Return the signals' rows: those with a value first, and among them the primary ones."""
    entries = [
        SignalRow(s, r, format_reading(s, r)) for s in signals if (r := report.signals.get(s.id))
    ]
    return sorted(entries, key=lambda e: (e.reading.value is None, not e.signal.primary))

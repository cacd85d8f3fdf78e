"""A session as a Markdown page, and a period as a short note."""

import re
from collections.abc import Callable, Iterator

from ctxstats.core.formatting import approx_money, compact, counted, dot_joined, percent
from ctxstats.core.sanitize import one_line
from ctxstats.sharing.summary import LEFT_OUT
from ctxstats.signals.catalogue import SECTIONS
from ctxstats.signals.report import Report
from ctxstats.signals.totals import PeriodSummary, UsageRow
from ctxstats.views import period_text as sums
from ctxstats.views.cost_text import format_bill_cost, format_cost
from ctxstats.views.labels import model_name, project_name
from ctxstats.views.session_text import SessionText
from ctxstats.views.signal_text import format_reading

# What could open emphasis, code, a link, a tag, an entity, a table cell or a formula.
# A dollar sign before a digit, or a tilde after a space, can close nothing, so prices stay bare.
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|&#!]|\$(?!\d)|(?<! )~|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
)
_MOST = 3


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", one_line(text))


def session_page(report: Report, *, shared: bool = False) -> str:
    """A shared one is a short note, with no table of signals."""
    ending = ("", LEFT_OUT) if shared else _signal_tables(report)
    return "\n".join([*_lines(report, shared), *ending]) + "\n"


def period_note(period: PeriodSummary, *, shared: bool) -> str:
    lines = list(_period_lines(period, shared)) if period.reports else ["No session matches."]
    return "\n".join([*lines, "", LEFT_OUT] if shared else lines) + "\n"


def _period_lines(period: PeriodSummary, shared: bool) -> Iterator[str]:
    yield from (f"# {sums.heading(period)}", "", escape(sums.answer(period)), "")
    for label, facts in _period_facts(period, shared):
        if facts:
            yield f"- **{label}:** {escape(facts)}"
    if habits := sums.habits(period)[:_MOST]:
        yield from ("", "## Worth a look", "")
    for habit in habits:
        yield f"- **{habit.wording.summary}** in {escape(habit.extent)}. {habit.wording.action}"


def _period_facts(period: PeriodSummary, shared: bool) -> Iterator[tuple[str, str | None]]:
    totals, cached = period.totals, sums.cached_share(period.totals)
    read = f"{compact(totals.tokens - totals.output)} read"
    share = None if cached is None else f"{percent(cached)} of them from cache"
    yield "Tokens", dot_joined(read, share, f"{compact(totals.output)} written")
    yield "Models", _leading(period.models, lambda row: model_name(row.key))
    if shared:
        costs = [format_cost(row) for row in period.costliest[:_MOST] if row.cost_usd]
        yield "Costliest sessions", dot_joined(*costs)
    else:
        yield "Projects", _leading(period.projects, project_name)
        yield "Costliest sessions", _leading(period.costliest, _title)
    yield "Compactions", f"{totals.compactions:,}" if totals.compactions else None
    bills = [bill for bill in period.bills if bill.cost_usd][:_MOST]
    yield (
        "Plugins and servers",
        dot_joined(*(f"{sums.bill_name(b)} {format_bill_cost(b)}" for b in bills)),
    )
    yield from sums.rates(period)


def _title(row: UsageRow) -> str:
    return f"“{one_line(row.title, 40)}”" if row.title else row.key or ""


def _leading(rows: list[UsageRow], name: Callable[[UsageRow], str]) -> str:
    rest = f"and {counted(len(rows) - _MOST, 'other')}" if len(rows) > _MOST else None
    return dot_joined(*(f"{name(row)} {format_cost(row)}" for row in rows[:_MOST]), rest)


def _lines(report: Report, shared: bool) -> Iterator[str]:
    story = SessionText(report)
    yield "# A session" if shared else f"# {escape(story.title)}"
    yield ""
    yield escape(dot_joined(None if shared else f"Session {report.session.id}", story.facts()))
    yield ""
    yield escape(story.answer())
    yield ""
    for label, lines in story.blocks():
        name = label if label == "MCP" else label.capitalize()
        yield f"- **{name}:** " + "; ".join(map(escape, lines))
    if report.details.findings:
        yield from ("", "## Worth a look", "")
    for finding in report.details.findings:
        cost = f", {approx_money(finding.cost_usd)}" if finding.cost_usd else ""
        yield f"- **{escape(finding.summary + cost)}.** {escape(finding.action)}"


def _signal_tables(report: Report) -> Iterator[str]:
    for section, signals in SECTIONS.items():
        yield from ("", f"## {section}", "", "| Signal | Value | Note |", "|---|---|---|")
        for signal in sorted(signals, key=lambda signal: not signal.primary):
            if reading := report.signals.get(signal.id):
                value, note = format_reading(signal, reading), reading.reason or signal.meaning
                yield f"| `{signal.id}` | {escape(value)} | {escape(note)} |"

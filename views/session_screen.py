"""The screens of `show`: the summary and `--cost`."""

from rich.text import Text

from ..core.formatting import (
    UNKNOWN,
    approx_money,
    compact,
    counted,
    dot_joined,
    money,
    percent,
    time_of_day,
)
from ..core.sanitize import one_line, sanitize
from ..signals.break_advice import BREAK_ADVICE
from ..signals.report import Details, Finding, Report
from .cost_text import format_cost
from .labels import bar
from .part_names import ROUGH_SPLIT, part_name
from .session_text import SessionText, finding_line, non_input_costs
from .terminal import BAR, Column, Screen, numeric

_SHOWN_BY = {"heavy_start": "--at first", "unused_server": "--cost", "oversized_results": "--cost"}
_BAR_WIDTH = 12
_MAX_PROMPTS = 10
_MAX_PARTS = 14


def show_session(screen: Screen, report: Report, short_id: str, *, every_signal: bool) -> None:
    text = SessionText(report)
    rest = sanitize(f" · {dot_joined(short_id, text.facts())}")
    title = one_line(text.title, screen.width)
    if len(title) + len(rest) <= screen.width:
        screen.line(Text.assemble((title, "bold"), (rest, "dim")))
    else:
        screen.line(title, "bold")
        screen.note(rest.removeprefix(" · "))
    screen.line(text.answer())
    screen.line()
    for label, lines in text.blocks():
        screen.block(label, lines)
    _show_findings(screen, report.details.findings, short_id)
    if every_signal:
        _show_signals(screen, report)
        return
    unknown = sum(reading.value is None for reading in report.signals.values())
    screen.line()
    label = "Every signal:    "
    if text.has_context_plugin:
        label = f"{len(report.signals) - unknown} signals have a value, {unknown} don't:"
    screen.next_step(label, f"ctx-stats show {short_id} --all")
    if report.details.input_parts:
        screen.next_step("Why it cost that:".ljust(len(label)), f"ctx-stats show {short_id} --cost")
    screen.next_step("The conversation:".ljust(len(label)), f"ctx-stats read {short_id}")


def show_cost(screen: Screen, report: Report, short_id: str) -> None:
    text, details = SessionText(report), report.details
    screen.line(text.title, "bold")
    screen.line(text.answer())
    screen.line()
    if details.input_usd is None or not report.session.cost_usd:
        _show_breaks(screen, details)
        if report.session.requests:
            screen.next_step("Its tokens, by part:", f"ctx-stats show {short_id} --at peak")
        return
    _show_prompts(screen, details)
    _show_parts(screen, report, report.session.cost_usd)
    _show_breaks(screen, details)
    if rows := [(h.what, _tokens(h.tokens), approx_money(h.cost_usd)) for h in text.heaviest()]:
        screen.table([Column("HEAVIEST", min_width=30), *numeric("~TOKENS", "CARRY")], rows)
        screen.line()
    screen.note(
        "CARRY is what text costs by staying in the context: it is paid for again on every turn "
        "until it leaves. The bill gives the size of each step, and an estimate divides that among "
        "the step's texts."
    )
    if report.session.rough_split:
        screen.note(f"This split is rough: {ROUGH_SPLIT}")
    screen.next_step("What one request held:", f"ctx-stats show {short_id} --at peak")


def _show_findings(screen: Screen, findings: list[Finding], short_id: str) -> None:
    for number, finding in enumerate(findings):
        screen.line()
        lines = [Text(sanitize(finding_line(finding)), "bold"), Text(sanitize(finding.action))]
        screen.block("" if number else "FINDINGS", lines, style="bold yellow")
        command = f"explain {finding.signal.partition('.')[2]} {short_id}"
        if option := _SHOWN_BY.get(finding.kind):
            command = f"show {short_id} {option}"
        screen.next_step(" " * 10, f"ctx-stats {command}")


def _show_signals(screen: Screen, report: Report) -> None:
    from ..signals.catalogue import SECTIONS
    from .signal_text import format_reading

    for section, signals in SECTIONS.items():
        screen.line()
        screen.line(section, "bold")
        absent: dict[str, list[str]] = {}
        for signal in sorted(signals, key=lambda signal: not signal.primary):
            reading = report.signals.get(signal.id)
            if reading and reading.value is not None:
                screen.line(f"{signal.id:<42}{format_reading(signal, reading)}", indent=2)
            elif reading:
                absent.setdefault(reading.reason or "", []).append(signal.id.partition(".")[2])
        for reason, names in absent.items():
            screen.line(f"{', '.join(names)}: {reason}", "dim", indent=2)


def _tokens(tokens: int | None) -> str:
    return compact(tokens) if tokens else ""


def _show_prompts(screen: Screen, details: Details) -> None:
    costliest = sorted(details.prompts, key=lambda each: -(each.cost_usd or 0))[:_MAX_PROMPTS]
    top, rows = costliest[0].cost_usd or 0, []
    for each in sorted(costliest, key=lambda each: each.at):
        cost = money(each.cost_usd), bar(each.cost_usd or 0, top, _BAR_WIDTH)
        rows.append((time_of_day(each.at), each.text or UNKNOWN, *cost, f"{each.requests:,}"))
    columns = [Column("AT"), Column("PROMPT", min_width=24), *numeric("COST"), BAR]
    screen.table(columns + numeric("REQUESTS"), rows)
    if hidden := len(details.prompts) - len(costliest):
        screen.note(f"{counted(hidden, 'cheaper prompt')} left out.")
    screen.line()


def _show_breaks(screen: Screen, details: Details) -> None:
    rows = [
        (
            BREAK_ADVICE[each.cause].when,
            f"{each.count:,}",
            compact(each.tokens),
            approx_money(each.cost_usd),
        )
        for each in details.cache_breaks
    ]
    if rows:
        screen.table(
            [Column("CACHE BREAKS", min_width=30), *numeric("TIMES", "TOKENS", "COST")], rows
        )
        screen.line()


def _show_parts(screen: Screen, report: Report, total: float) -> None:
    parts = report.details.input_parts
    attributed = [part for part in parts if part.kind != "unattributed"]
    estimates = [
        (part_name(p.kind, p.name), _tokens(p.tokens), p.cost_usd) for p in attributed[:_MAX_PARTS]
    ]
    if rest := attributed[_MAX_PARTS:]:
        estimates.append((counted(len(rest), "smaller part"), "", sum(p.cost_usd for p in rest)))
    estimates += [(part_name(p.kind, p.name), "", p.cost_usd) for p in parts if p not in attributed]
    lines = [(name, tokens, approx_money(usd), usd) for name, tokens, usd in estimates]
    lines += [(name, "", money(usd), usd) for name, usd in non_input_costs(report)]
    top = max(usd for *_, usd in lines)
    rows = [(*cells, percent(usd / total), bar(usd, top, _BAR_WIDTH)) for *cells, usd in lines]
    rows.append(("total", "", format_cost(report.session), "", ""))
    screen.table([Column("PART", min_width=30), *numeric("~TOKENS", "COST", "SHARE"), BAR], rows)
    screen.line()

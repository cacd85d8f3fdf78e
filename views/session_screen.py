"""The screens of `show`: the summary, `--cost` and `--lost`."""

from ctxstats.core.formatting import (
    UNKNOWN,
    approx_money,
    compact,
    counted,
    dot_joined,
    money,
    percent,
    time_of_day,
)
from ctxstats.core.sanitize import one_line, sanitize
from ctxstats.signals.reading import Reading
from ctxstats.signals.report import Details, Finding, Report
from ctxstats.views.cost_text import format_cost
from ctxstats.views.labels import bar
from ctxstats.views.session_text import SessionText, finding_line, non_input_costs, part_name
from ctxstats.views.terminal import Column, Screen
from rich.text import Text

_LOSS_HEADINGS = {
    "instruction": "Instructions that I gave earlier, and that still hold:",
    "file": "Files that you already edited:",
    "error": "Errors that were still open:",
}
_BAR_WIDTH = 12
_MAX_PROMPTS = 10
_MAX_PARTS = 14


def show_session(screen: Screen, report: Report, short_id: str, *, every_signal: bool) -> None:
    """Print the session's summary and findings and, if asked, every signal."""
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
    label = f"{len(report.signals) - unknown} signals have a value, {unknown} don't:"
    screen.next_step(label, f"ctx-stats show {short_id} --all")
    if report.details.input_parts:
        screen.next_step("Why it cost that:".ljust(len(label)), f"ctx-stats show {short_id} --cost")


def show_cost(screen: Screen, report: Report) -> None:
    """Print the cost of each prompt, the parts of the bill, and the heaviest content."""
    text, details = SessionText(report), report.details
    screen.line(text.title, "bold")
    screen.line(text.answer())
    if details.input_usd is None or not report.session.cost_usd:
        return
    screen.line()
    _show_prompts(screen, details)
    _show_parts(screen, report, report.session.cost_usd)
    columns = [Column("HEAVIEST", min_width=30), Column("~TOKENS", True), Column("CARRY", True)]
    if heavy := text.heaviest():
        screen.table(
            columns, [(h.what, _tokens(h.tokens), approx_money(h.cost_usd)) for h in heavy]
        )
        screen.line()
    screen.note(
        "CARRY is what text costs by staying in the context: it is paid for again on every turn "
        "until a compaction. The parts are estimated from sizes, and add up to what was billed. "
        "Start-up tokens count again for each compaction and subagent."
    )


def show_losses(screen: Screen, losses: Reading | None) -> None:
    """Print what compactions lost, as text to paste back into the session."""
    if losses is None or losses.value is None:
        screen.line(losses.reason or "" if losses else "This is still being computed.")
        return
    if not losses.value:
        screen.line("Every instruction, edited file and open error seems to have survived.")
        return
    screen.verbatim("The compaction dropped some of our context.")
    for kind, heading in _LOSS_HEADINGS.items():
        texts = [
            row["text"] or "(its text was pruned)" for row in losses.value if row["kind"] == kind
        ]
        if texts:
            screen.line()
            screen.verbatim(heading)
        for text in dict.fromkeys(texts):
            screen.verbatim(f"- {one_line(text)}")


def _show_findings(screen: Screen, findings: list[Finding], short_id: str) -> None:
    for number, finding in enumerate(findings):
        screen.line()
        lines = [Text(sanitize(finding_line(finding)), "bold"), Text(sanitize(finding.action))]
        screen.block("" if number else "FINDINGS", lines, style="bold yellow")
        name = finding.signal.partition(".")[2]
        screen.next_step(" " * 10, f"ctx-stats explain {name} {short_id}")


def _show_signals(screen: Screen, report: Report) -> None:
    from ctxstats.signals.catalogue import SECTIONS
    from ctxstats.views.signal_text import format_reading

    for section, signals in SECTIONS.items():
        readings = [(s, report.signals[s.id]) for s in signals if s.id in report.signals]
        readings.sort(key=lambda pair: not pair[0].primary)
        screen.line()
        screen.line(section, "bold")
        known = [(f"{s.id:<42}", format_reading(s, r)) for s, r in readings if r.value is not None]
        for name, value in known:
            screen.line(f"{name}{value}", indent=2)
        absent: dict[str, list[str]] = {}
        for signal, reading in readings:
            if reading.value is None:
                absent.setdefault(reading.reason or "", []).append(signal.id.partition(".")[2])
        for reason, names in absent.items():
            screen.line(f"{', '.join(names)}: {reason}", "dim", indent=2)


def _tokens(tokens: int | None) -> str:
    return compact(tokens) if tokens else ""


def _show_prompts(screen: Screen, details: Details) -> None:
    costliest = sorted(details.prompts, key=lambda each: -(each.cost_usd or 0))[:_MAX_PROMPTS]
    top = costliest[0].cost_usd or 0
    rows = [
        (
            time_of_day(each.at),
            each.text or UNKNOWN,
            money(each.cost_usd),
            bar(each.cost_usd or 0, top, _BAR_WIDTH),
            f"{each.requests:,}",
        )
        for each in sorted(costliest, key=lambda each: each.at)
    ]
    titles = [Column("AT"), Column("PROMPT", min_width=24), Column("COST", True)]
    screen.table([*titles, Column("", style="cyan"), Column("REQUESTS", True)], rows)
    if len(details.prompts) > len(costliest):
        screen.note(f"{counted(len(details.prompts) - len(costliest), 'cheaper prompt')} left out.")
    screen.line()


def _show_parts(screen: Screen, report: Report, total: float) -> None:
    details = report.details
    attributed = [part for part in details.input_parts if part.kind != "unattributed"]
    shown, rest = attributed[:_MAX_PARTS], attributed[_MAX_PARTS:]
    lines = [(part_name(p), p.tokens, p.cost_usd, approx_money) for p in shown]
    if rest:
        lines.append(
            (counted(len(rest), "smaller part"), None, sum(p.cost_usd for p in rest), approx_money)
        )
    lines += [
        (part_name(p), None, p.cost_usd, approx_money)
        for p in details.input_parts
        if p not in attributed
    ]
    lines += [(name, None, dollars, money) for name, dollars in non_input_costs(report)]
    top = max(dollars for _, _, dollars, _ in lines)
    rows = [
        (
            name,
            _tokens(tokens),
            shown_as(dollars),
            percent(dollars / total),
            bar(dollars, top, _BAR_WIDTH),
        )
        for name, tokens, dollars, shown_as in lines
    ]
    columns = [
        Column("PART", min_width=30),
        *(Column(t, True) for t in ("~TOKENS", "COST", "SHARE")),
    ]
    whole = ("total", "", format_cost(report.session), "", "")
    screen.table([*columns, Column("", style="cyan")], [*rows, whole])
    screen.line()

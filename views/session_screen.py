"""The screen of `show`."""

from ctxstats.core.formatting import dot_joined
from ctxstats.core.sanitize import one_line, sanitize
from ctxstats.signals.report import Finding, Report
from ctxstats.views.session_text import SessionText, finding_line
from ctxstats.views.terminal import Screen
from rich.text import Text


def show_session(screen: Screen, report: Report, short_id: str, *, every_signal: bool) -> None:
    story = SessionText(report)
    rest = sanitize(f" · {dot_joined(short_id, story.facts())}")
    title = one_line(story.title, screen.width)
    if len(title) + len(rest) <= screen.width:
        screen.line(Text.assemble((title, "bold"), (rest, "dim")))
    else:
        screen.line(title, "bold")
        screen.note(rest.removeprefix(" · "))
    screen.line(story.answer())
    screen.line()
    for label, lines in story.blocks():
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


def _show_findings(screen: Screen, findings: list[Finding], short_id: str) -> None:
    for number, finding in enumerate(findings):
        screen.line()
        lines = [Text(sanitize(finding_line(finding)), "bold"), Text(sanitize(finding.action))]
        screen.block("" if number else "LOOK", lines, style="bold yellow")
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

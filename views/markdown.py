"""A session as a Markdown page."""

import re
from collections.abc import Iterator

from ..signals.catalogue import SECTIONS
from ..signals.report import Report
from .inert import one_line
from .readings import describe
from .story import Story, finding_line, joined

# What could open emphasis, code, a link, a tag, an entity, a table cell or a formula.
_ACTIVE = re.compile(r"[\\`*\[\]<>|&~#!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escape(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", one_line(text))


def session_page(report: Report) -> str:
    return "\n".join(_lines(report)) + "\n"


def _lines(report: Report) -> Iterator[str]:
    story = Story(report)
    yield f"# {escape(story.title)}"
    yield ""
    yield escape(joined(f"Session {report.session.id}", story.facts()))
    yield ""
    yield escape(story.answer())
    yield ""
    for label, lines in story.blocks():
        name = label if label == "MCP" else label.capitalize()
        yield f"- **{name}:** " + "; ".join(map(escape, lines))
    if report.details.findings:
        yield from ("", "## Worth a look", "")
    for finding in report.details.findings:
        yield f"- **{escape(finding_line(finding))}.** {escape(finding.action)}"
    yield from _signal_tables(report)


def _signal_tables(report: Report) -> Iterator[str]:
    for section, signals in SECTIONS.items():
        yield from ("", f"## {section}", "", "| Signal | Value | Note |", "|---|---|---|")
        for signal in sorted(signals, key=lambda signal: not signal.primary):
            if reading := report.signals.get(signal.id):
                value, note = describe(signal, reading), reading.reason or signal.meaning
                yield f"| `{signal.id}` | {escape(value)} | {escape(note)} |"

"""What an evaluation found, ready for any format, and its text and Markdown."""

from collections.abc import Iterator

from ctxstats.core.sanitize import one_line
from ctxstats.evals.thresholds import Checked
from ctxstats.views.markdown import escape
from ctxstats.views.terminal import Column, Screen
from msgspec import Struct


class Table(Struct):
    """A column of names, then columns of numbers."""

    titles: list[str]
    rows: list[list[str]]


class CaseLine(Struct, kw_only=True):
    id: str
    failure: str | None
    broken: bool = False
    """It could not be judged, as opposed to being judged wrong."""
    evidence: list[str] = []
    seconds: float = 0.0


class Report(Struct, kw_only=True):
    title: str
    answer: str
    metrics: dict[str, float | None]
    reasons: dict[str, str] = {}
    """Why a metric is null."""
    tables: list[Table]
    notes: list[str]
    cases: list[CaseLine]
    """Those with evidence or a failure are listed."""
    content: dict[str, object]
    """The JSON's keys."""


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def show(screen: Screen, report: Report, checks: list[Checked]) -> None:
    screen.line(report.answer, "bold")
    for table in report.tables:
        screen.line()
        columns = [Column(one_line(title), right=n > 0) for n, title in enumerate(table.titles)]
        screen.table(columns, table.rows)
    if report.notes:
        screen.line()
    for note in report.notes:
        screen.note(one_line(note))
    if listed := _listed(report):
        screen.line()
    for case in listed:
        _show_verdict(screen, not case.failure, _headline(case))
        for line in case.evidence:
            screen.line(one_line(line), "dim", indent=6)
    if checks:
        screen.line()
    for each in checks:
        _show_verdict(screen, each.passed, each.message)


def markdown(report: Report, checks: list[Checked]) -> str:
    return "\n".join(_markdown_lines(report, checks)) + "\n"


def _markdown_lines(report: Report, checks: list[Checked]) -> Iterator[str]:
    yield from (f"# {report.title}", "", f"**{escape(report.answer)}**")
    for table in report.tables:
        yield from ("", _row(table.titles), "|---|" + "--:|" * (len(table.titles) - 1))
        yield from map(_row, table.rows)
    for note in report.notes:
        yield from ("", escape(note))
    if checks:
        yield from ("", "## Thresholds", "")
    yield from (f"- **{_word(each.passed)}** {escape(each.message)}" for each in checks)
    if listed := _listed(report):
        yield from ("", "## Cases", "")
    for case in listed:
        yield f"- **{_word(not case.failure)}** {escape(_headline(case))}"
        yield from (f"  - {escape(line)}" for line in case.evidence)


def _listed(report: Report) -> list[CaseLine]:
    """Failures last, where a terminal or a CI log leaves the eye."""
    listed = (case for case in report.cases if case.failure or case.evidence)
    return sorted(listed, key=lambda case: bool(case.failure))


def _headline(case: CaseLine) -> str:
    return f"{case.id}: {case.failure}" if case.failure else case.id


def _show_verdict(screen: Screen, passed: bool, text: str) -> None:
    screen.block(_word(passed), [one_line(text)], 6, "green" if passed else "bold red")


def _word(passed: bool) -> str:
    return "ok" if passed else "FAIL"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"

"""An evaluation's report, and its forms: a screen, Markdown and JUnit XML."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import Struct

from ..core.sanitize import one_line
from ..views.markdown import escape
from ..views.terminal import Column, Screen
from .thresholds import ThresholdResult

# XML forbids these two as well as what `one_line` replaces.
_NOT_CHARACTERS = re.compile("[\ufffe\uffff]")


class Table(Struct):
    """A column of names, then columns of numbers."""

    titles: list[str]
    rows: list[list[str]]


class CaseSummary(Struct, kw_only=True):
    id: str
    failure: str | None
    broken: bool = False
    """Whether the case could not be judged at all, as opposed to being judged wrong."""
    evidence: list[str] = []
    seconds: float = 0.0


class EvalReport(Struct, kw_only=True):
    """What an evaluation found, independent of the output format."""

    title: str
    answer: str
    metrics: dict[str, float | None]
    reasons: dict[str, str] = {}
    """Why a metric is null."""
    tables: list[Table]
    notes: list[str]
    cases: list[CaseSummary]
    """All cases. The screen and Markdown list only those with evidence or a failure."""
    content: dict[str, object]
    """The keys and values of the JSON output."""


def format_metric(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def show_report(screen: Screen, report: EvalReport, checks: list[ThresholdResult]) -> None:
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


def to_markdown(report: EvalReport, checks: list[ThresholdResult]) -> str:
    lines = [f"# {report.title}", "", f"**{escape(report.answer)}**"]
    for table in report.tables:
        lines += ["", _row(table.titles), "|---|" + "--:|" * (len(table.titles) - 1)]
        lines += map(_row, table.rows)
    for note in report.notes:
        lines += ["", escape(note)]
    if checks:
        lines += ["", "## Thresholds", ""]
    lines += [f"- **{_status(each.passed)}** {escape(each.message)}" for each in checks]
    if listed := _listed(report):
        lines += ["", "## Cases", ""]
    for case in listed:
        lines.append(f"- **{_status(not case.failure)}** {escape(_headline(case))}")
        lines += [f"  - {escape(line)}" for line in case.evidence]
    return "\n".join(lines) + "\n"


def to_junit(name: str, report: EvalReport, checks: list[ThresholdResult]) -> bytes:
    bounds = [
        CaseSummary(id=str(c), failure=None if c.passed else c.message, broken=c.value is None)
        for c in checks
    ]
    root = Element("testsuites", _junit_totals(name, [*report.cases, *bounds]))
    root.append(_junit_suite(f"{name}.cases", report.cases))
    if bounds:
        root.append(_junit_suite(f"{name}.thresholds", bounds))
    indent(root)
    encoded: bytes = tostring(root, "utf-8", xml_declaration=True)
    return encoded + b"\n"


def _listed(report: EvalReport) -> list[CaseSummary]:
    """Return the cases to list. Failures come last, where a reader of a log will see them."""
    listed = (case for case in report.cases if case.failure or case.evidence)
    return sorted(listed, key=lambda case: bool(case.failure))


def _headline(case: CaseSummary) -> str:
    return f"{case.id}: {case.failure}" if case.failure else case.id


def _show_verdict(screen: Screen, passed: bool, text: str) -> None:
    screen.block(_status(passed), [one_line(text)], 6, "green" if passed else "bold red")


def _status(passed: bool) -> str:
    return "ok" if passed else "FAIL"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(map(escape, cells))} |"


def _junit_suite(name: str, cases: list[CaseSummary]) -> Element:
    suite = Element("testsuite", _junit_totals(name, cases))
    for case in cases:
        seconds = f"{case.seconds:.3f}"
        test = SubElement(suite, "testcase", classname=name, name=_xml_text(case.id), time=seconds)
        evidence = "\n".join(map(_xml_text, case.evidence))
        if case.failure:
            message = _xml_text(case.failure)
            kind = "error" if case.broken else "failure"
            SubElement(test, kind, message=message).text = evidence or message
        elif evidence:
            SubElement(test, "system-out").text = evidence
    return suite


def _junit_totals(name: str, cases: list[CaseSummary]) -> dict[str, str]:
    failed = [case for case in cases if case.failure]
    errors = sum(case.broken for case in failed)
    return {
        "name": name,
        "tests": str(len(cases)),
        "failures": str(len(failed) - errors),
        "errors": str(errors),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _xml_text(text: str) -> str:
    return _NOT_CHARACTERS.sub("\ufffd", one_line(text))

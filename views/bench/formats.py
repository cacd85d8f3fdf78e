"""A benchmark's report as a screen, Markdown, HTML or JSON."""

from collections.abc import Iterator

import msgspec
from rich.text import Text

from ...core.sanitize import one_line
from ...stats.intervals import NEUTRAL_WITHIN
from ...stats.results import Aggregate, Verdict
from ..json_output import json_document
from ..markdown import escape
from ..terminal import Column, Screen, numeric
from .content import CAVEAT, SHARING_NOTE, ArmReport, BenchReport, build_report, monthly_saving
from .plot import Axis, plot_lines, shared_axis

_STYLES = {Verdict.IMPROVED: "bold green", Verdict.REGRESSED: "bold red"}
_COLUMNS = [Column("mean of a run"), *numeric("baseline", "arm", "change", "95% interval")]

_SUMMARY = [Column("arm", min_width=12), Column("verdict"), Column("change", right=True)]

_FEW_ARMS = 2
_MARKDOWN_WIDTH = 84


def show_aggregate(screen: Screen, aggregate: Aggregate, spend: float | None = None) -> None:
    """Print the screen of `bench report`, which also ends `bench run`."""
    report = build_report(aggregate, spend)
    screen.line(report.answer, "bold")
    screen.note(report.facts)
    axis = shared_axis(report)
    for arm in report.arms:
        screen.line()
        _show_arm(screen, arm, axis)
    if len(report.arms) > _FEW_ARMS:  # At the end, where a long report leaves its reader.
        screen.line()
        ranked = sorted(report.arms, key=lambda arm: arm.result.effect.change or 0)
        screen.table(_SUMMARY, ((a.name, a.result.verdict, a.intervals[0].figures) for a in ranked))
    if report.arms:
        screen.line()
        screen.note(CAVEAT)


def report_document(
    aggregate: Aggregate, kind: str, *, shared: bool, monthly_spend: float | None
) -> bytes:
    """Return the report as a file of the given kind: `md`, `html` or `json`."""
    if kind != "json":
        write = _page if kind == "html" else _markdown
        return write(build_report(aggregate, monthly_spend), shared=shared).encode()
    content = msgspec.to_builtins(aggregate) | ({"left_out": SHARING_NOTE} if shared else {})
    if monthly_spend is not None:
        for name, result in aggregate.arms.items():
            saving = monthly_saving(result, aggregate.measure, monthly_spend)
            content["arms"][name]["monthly_saving_usd"] = saving
    return json_document(**content)


def _show_arm(screen: Screen, arm: ArmReport, axis: Axis) -> None:
    result = arm.result
    verdict = (str(result.verdict), _STYLES.get(result.verdict, "bold yellow"))
    name = (f"{one_line(arm.name)}: ", "bold")
    screen.line(Text.assemble(name, verdict, (f" ({result.evidence})", "dim")))
    screen.line(arm.reason)
    screen.block("GATE", [arm.gate], 9)
    for warning in result.warnings:
        screen.block("WARNING", [warning], 9, "bold yellow")
    if result.effect.change is not None:
        screen.line()
        screen.note(arm.plot_title)
        for line in plot_lines(arm, axis, screen.width):
            screen.verbatim(line)
    if arm.changes:
        screen.line()
        screen.table(_COLUMNS, (change[:5] for change in arm.changes))
    for note in arm.notes:
        screen.line(note)


def _markdown(report: BenchReport, *, shared: bool) -> str:
    lines = ["# Benchmark", "", f"**{escape(report.answer)}**", "", escape(report.facts)]
    axis = shared_axis(report)
    for arm in report.arms:
        lines += _markdown_arm(arm, axis)
    lines += ["", escape(CAVEAT)]
    return "\n".join([*lines, "", SHARING_NOTE] if shared else lines) + "\n"


def _markdown_arm(arm: ArmReport, axis: Axis) -> Iterator[str]:
    result = arm.result
    yield from ("", f"## {escape(arm.name)}: {result.verdict} ({result.evidence})", "")
    yield from (escape(arm.reason), "", f"- **Gate:** {escape(arm.gate)}")
    yield from (f"- **Warning:** {escape(warning)}" for warning in result.warnings)
    if result.effect.change is not None:
        yield from ("", f"{arm.plot_title}:", "")
        # Indented, since no text can close such a block.
        yield from (f"    {line}" for line in plot_lines(arm, axis, _MARKDOWN_WIDTH))
    if arm.changes:
        yield from ("", "| Mean of a run | Baseline | Arm | Change | 95% interval |")
        yield "|---|--:|--:|--:|--:|"
    for change in arm.changes:
        yield f"| {' | '.join(map(escape, change[:5]))} |"
    for note in arm.notes:
        yield from ("", escape(note))


def _page(report: BenchReport, *, shared: bool) -> str:
    from ..html.render import render  # Jinja is slow to import.

    remarks = [CAVEAT, SHARING_NOTE] if shared else [CAVEAT]
    content = report._asdict() | {"axis": shared_axis(report), "band": NEUTRAL_WITHIN}
    return render("bench.html", shared=shared, title="Benchmark", remarks=remarks, **content)

"""The screen of `bench report`, which also ends `bench run`."""

from collections.abc import Iterator

from ctxstats.core.sanitize import one_line
from ctxstats.stats.intervals import NEUTRAL_WITHIN
from ctxstats.stats.results import Aggregate, Verdict
from ctxstats.views.bench.content import (
    INTERVALS_NOTE,
    SCOPE_NOTE,
    SHARING_NOTE,
    ArmReport,
    BenchReport,
    build_report,
)
from ctxstats.views.bench.plot import Axis, plot_lines, shared_axis
from ctxstats.views.html.render import render
from ctxstats.views.markdown import escape
from ctxstats.views.terminal import Column, Screen
from rich.text import Text

_STYLES = {Verdict.IMPROVED: "bold green", Verdict.REGRESSED: "bold red"}
_COLUMNS = [
    Column("mean of a run"),
    *(Column(title, right=True) for title in ("baseline", "arm", "change", "95% interval")),
]


def show_aggregate(
    screen: Screen, aggregate: Aggregate, monthly_spend: float | None = None
) -> None:
    told = build_report(aggregate, monthly_spend)
    screen.line(told.answer, "bold")
    screen.note(told.facts)
    axis = shared_axis(told)
    for arm in told.arms:
        screen.line()
        _show_verdict(screen, arm)
        _show_evidence(screen, arm, axis)
    if told.arms:
        screen.line()
        screen.note(f"{SCOPE_NOTE} {INTERVALS_NOTE}")


def _show_verdict(screen: Screen, arm: ArmReport) -> None:
    result = arm.result
    verdict = (str(result.verdict), _STYLES.get(result.verdict, "bold yellow"))
    name = (f"{one_line(arm.name)}: ", "bold")
    screen.line(Text.assemble(name, verdict, (f" ({result.evidence})", "dim")))
    screen.line(arm.grounds)
    screen.block("GATE", [arm.gate], 9)
    for warning in result.warnings:
        screen.block("WARNING", [warning], 9, "bold yellow")


def _show_evidence(screen: Screen, arm: ArmReport, axis: Axis) -> None:
    if arm.result.effect.change is not None:
        screen.line()
        screen.note(arm.plot_title)
        for line in plot_lines(arm, axis, screen.width):
            screen.verbatim(line)
    if arm.changes:
        screen.line()
        screen.table(_COLUMNS, (change[:5] for change in arm.changes))
    for note in arm.notes:
        screen.line(note)


_MARKDOWN_WIDTH = 84


def _markdown(told: BenchReport, *, shared: bool) -> str:
    lines = [f"# {told.title}", "", f"**{escape(told.answer)}**", "", escape(told.facts)]
    axis = shared_axis(told)
    for arm in told.arms:
        lines += _markdown_arm(arm, axis)
    lines += ["", escape(f"{SCOPE_NOTE} {INTERVALS_NOTE}")]
    return "\n".join([*lines, "", SHARING_NOTE] if shared else lines) + "\n"


def _markdown_arm(arm: ArmReport, axis: Axis) -> Iterator[str]:
    result = arm.result
    yield from ("", f"## {escape(arm.name)}: {result.verdict} ({result.evidence})", "")
    yield from (escape(arm.grounds), "", f"- **Gate:** {escape(arm.gate)}")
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


def _page(told: BenchReport, *, shared: bool) -> str:
    axis = shared_axis(told)
    return render(
        "bench.html",
        shared=shared,
        title=told.title,
        facts=told.facts,
        answer=told.answer,
        figures=[],
        arms=told.arms,
        axis=axis,
        band=NEUTRAL_WITHIN,
        remarks=[f"{SCOPE_NOTE} {INTERVALS_NOTE}", SHARING_NOTE if shared else ""],
    )

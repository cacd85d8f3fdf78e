"""The screen of `bench report`, which also ends `bench run`."""

from ctxstats.core.sanitize import one_line
from ctxstats.stats.results import Aggregate, Verdict
from ctxstats.views.bench.account import MEANS, SCOPE, ArmAccount, account
from ctxstats.views.bench.lines import plot_lines, shared_axis
from ctxstats.views.bench.plot import Axis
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
    told = account(aggregate, monthly_spend)
    screen.line(told.answer, "bold")
    screen.note(told.facts)
    axis = shared_axis(told)
    for arm in told.arms:
        screen.line()
        _show_verdict(screen, arm)
        _show_evidence(screen, arm, axis)
    if told.arms:
        screen.line()
        screen.note(f"{SCOPE} {MEANS}")


def _show_verdict(screen: Screen, arm: ArmAccount) -> None:
    result = arm.result
    verdict = (str(result.verdict), _STYLES.get(result.verdict, "bold yellow"))
    name = (f"{one_line(arm.name)}: ", "bold")
    screen.line(Text.assemble(name, verdict, (f" ({result.evidence})", "dim")))
    screen.line(arm.grounds)
    screen.block("GATE", [arm.gate], 9)
    for warning in result.warnings:
        screen.block("WARNING", [warning], 9, "bold yellow")


def _show_evidence(screen: Screen, arm: ArmAccount, axis: Axis) -> None:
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

"""A benchmark's report as Markdown."""

from collections.abc import Iterator

from ctxstats.views.bench.account import LEFT_OUT, MEANS, SCOPE, Account, ArmAccount
from ctxstats.views.bench.lines import plot_lines, shared_axis
from ctxstats.views.bench.plot import Axis
from ctxstats.views.markdown import escape

_WIDTH = 84


def report_note(told: Account, *, shared: bool) -> str:
    lines = [f"# {told.title}", "", f"**{escape(told.answer)}**", "", escape(told.facts)]
    axis = shared_axis(told)
    for arm in told.arms:
        lines += _arm_lines(arm, axis)
    lines += ["", escape(f"{SCOPE} {MEANS}")]
    return "\n".join([*lines, "", LEFT_OUT] if shared else lines) + "\n"


def _arm_lines(arm: ArmAccount, axis: Axis) -> Iterator[str]:
    result = arm.result
    yield from ("", f"## {escape(arm.name)}: {result.verdict} ({result.evidence})", "")
    yield from (escape(arm.grounds), "", f"- **Gate:** {escape(arm.gate)}")
    yield from (f"- **Warning:** {escape(warning)}" for warning in result.warnings)
    if result.effect.change is not None:
        yield from ("", f"{arm.plot_title}:", "")
        # Indented, since no text can close such a block.
        yield from (f"    {line}" for line in plot_lines(arm, axis, _WIDTH))
    if arm.changes:
        yield from ("", "| Mean of a run | Baseline | Arm | Change | 95% interval |")
        yield "|---|--:|--:|--:|--:|"
    for change in arm.changes:
        yield f"| {' | '.join(map(escape, change[:5]))} |"
    for note in arm.notes:
        yield from ("", escape(note))

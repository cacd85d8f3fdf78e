"""An arm's interval plot as lines of text, for the terminal and for Markdown."""

from collections.abc import Iterator

from ctxstats.core.sanitize import one_line
from ctxstats.views.bench.account import Account, ArmAccount
from ctxstats.views.bench.plot import Axis
from rich.cells import cell_len, set_cell_size

_WIDEST_LABEL = 18
_NARROWEST_PLOT, _WIDEST_PLOT = 11, 41


def shared_axis(told: Account) -> Axis:
    """One for all arms, so that their plots compare. A single task's wide interval may leave it."""
    ends = [end for arm in told.arms for end in arm.result.effect.interval or ()]
    return Axis([*ends, *(row.effect.change or 0 for arm in told.arms for row in arm.intervals)])


def plot_lines(arm: ArmAccount, axis: Axis, width: int) -> Iterator[str]:
    labels = [one_line(row.label, _WIDEST_LABEL) for row in arm.intervals]
    lead = max(map(cell_len, labels)) + 2
    room = width - lead - 2 - max(len(row.figures) for row in arm.intervals)
    columns = (min(max(room, _NARROWEST_PLOT), _WIDEST_PLOT) - 1) | 1
    for label, row in zip(labels, arm.intervals, strict=True):
        yield f"{set_cell_size(label, lead)}{axis.drawn(row.effect, columns)}  {row.figures}"
    yield " " * lead + axis.ruler(columns)

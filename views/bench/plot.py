"""Interval plots: where each mark goes, and the plot drawn in characters."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from ...core.sanitize import one_line
from ...stats.results import Effect
from .content import ArmReport, BenchReport

_AXIS_LIMITS = (0.1, 0.2, 0.3, 0.5, 1.0)

_MAX_LABEL_WIDTH = 18
_MIN_PLOT_WIDTH, _MAX_PLOT_WIDTH = 11, 41


class Marks(NamedTuple):
    """Positions from 0 to 1. An end that is off the axis stops at its edge, and is marked cut."""

    point: float
    low: float
    high: float
    low_is_cut: bool
    high_is_cut: bool


class Axis:
    """An axis from -`limit` to +`limit`, with zero change in the middle."""

    def __init__(self, changes: Iterable[float]) -> None:
        widest = max(map(abs, changes), default=0)
        self.limit = next((limit for limit in _AXIS_LIMITS if limit >= widest), _AXIS_LIMITS[-1])
        self.labels = (f"-{self.limit:.0%}", "0", f"+{self.limit:.0%}")

    def place(self, change: float) -> float:
        return min(max(0.5 + change / self.limit / 2, 0), 1)

    def marks(self, effect: Effect) -> Marks | None:
        if effect.change is None:
            return None
        low, high = effect.interval or (effect.change, effect.change)
        point, left, right = map(self.place, (effect.change, low, high))
        return Marks(point, left, right, low < -self.limit, high > self.limit)

    def draw(self, effect: Effect, width: int) -> str:
        """Draw one interval in `width` characters. The width must be odd."""
        cells = [" "] * width
        cells[width // 2] = "│"
        if marks := self.marks(effect):
            point, low, high = (round(place * (width - 1)) for place in marks[:3])
            for column in range(low, high + 1):
                cells[column] = "┼" if column == width // 2 else "─"
            cells[low] = "<" if marks.low_is_cut else "├"
            cells[high] = ">" if marks.high_is_cut else "┤"
            cells[point] = "●"
        return "".join(cells)


def shared_axis(report: BenchReport) -> Axis:
    """Return one axis for all arms, to compare them. One task's wide interval may run off it."""
    ends = [end for arm in report.arms for end in arm.result.effect.interval or ()]
    return Axis([*ends, *(row.effect.change or 0 for arm in report.arms for row in arm.intervals)])


def plot_lines(arm: ArmReport, axis: Axis, width: int) -> Iterator[str]:
    """Yield an arm's plot as lines of text, for the terminal and for Markdown."""
    labels = [one_line(row.label, _MAX_LABEL_WIDTH) for row in arm.intervals]
    lead = max(map(cell_len, labels)) + 2
    room = width - lead - 2 - max(len(row.figures) for row in arm.intervals)
    columns = (min(max(room, _MIN_PLOT_WIDTH), _MAX_PLOT_WIDTH) - 1) | 1
    for label, row in zip(labels, arm.intervals, strict=True):
        yield f"{set_cell_size(label, lead)}{axis.draw(row.effect, columns)}  {row.figures}"
    left, middle, right = axis.labels
    yield " " * lead + left.ljust(columns // 2) + middle + right.rjust(columns // 2)

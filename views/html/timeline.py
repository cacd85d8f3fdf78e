"""Lay out calls in time: a lane for each of the main thread's tools, and for each subagent."""

from bisect import bisect_right
from collections import defaultdict
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...core.formatting import counted, date_and_time, milliseconds, time_of_day
from ...events.types import Outcome
from ...signals.chart_series import ChartCall, ChartData
from ..labels import tool_name
from .charts import Tick

_Groups = list[tuple[str, list[ChartCall]]]

_MAX_GAP_SECONDS = 120
_COLUMNS = 400  # Calls that start in one column share a mark, for a small page.
_MAX_TOOLS, _MAX_SUBAGENTS = 8, 10
_CSS_CLASSES = {
    **dict.fromkeys((Outcome.FAILED, Outcome.INVALID), "failed"),
    **dict.fromkeys((Outcome.SUBSTITUTED, Outcome.BLOCKED, Outcome.DECLINED), "stopped"),
}


class Mark(NamedTuple):
    x: float
    width: float
    css_class: str
    text: str


class Lane(NamedTuple):
    name: str
    calls: int
    is_subagent: bool
    marks: list[Mark]


class Timeline(NamedTuple):
    prompts: list[Tick]
    lanes: list[Lane]
    ticks: list[Tick]
    has_shortened_gaps: bool


class _Axis:
    """A time axis that shortens long gaps, or one night would flatten the whole session."""

    def __init__(self, moments: list[float]) -> None:
        self._moments = sorted(set(moments))
        gaps = [later - earlier for earlier, later in pairwise(self._moments)]
        self._offsets = [0, *accumulate(min(gap, _MAX_GAP_SECONDS) for gap in gaps)]
        self._length = self._offsets[-1] or 1
        self.has_shortened_gaps = max(gaps, default=0) > _MAX_GAP_SECONDS

    def place(self, moment: float) -> float:
        return self._offsets[bisect_right(self._moments, moment) - 1] / self._length

    def ticks(self) -> list[Tick]:
        length = self._moments[-1] - self._moments[0]
        shares = (0, 0.5, 1) if length else (0,)
        show = date_and_time if length > 20 * 3600 else partial(time_of_day, seconds=length < 600)
        return [Tick(share, show(self._moment(share))) for share in shares]

    def _moment(self, share: float) -> float:
        offset = share * self._length
        index = bisect_right(self._offsets, offset) - 1
        return self._moments[index] + offset - self._offsets[index]


def timeline(chart_data: ChartData) -> Timeline | None:
    if not chart_data.calls:
        return None
    ends = [moment for call in chart_data.calls for moment in (call.at, call.at + call.seconds)]
    axis = _Axis(chart_data.prompts_at + ends)
    tools, subagents = defaultdict(list), defaultdict(list)
    for call in chart_data.calls:
        if call.agent:
            subagents[f"{chart_data.subagents[call.agent - 1]} #{call.agent}"].append(call)
        else:
            tools[tool_name(call.tool)].append(call)
    busiest = sorted(tools.items(), key=lambda lane: -len(lane[1]))
    groups = _capped(busiest, _MAX_TOOLS, "more tools")
    groups += _capped(list(subagents.items()), _MAX_SUBAGENTS, "more subagents")
    lanes = [Lane(name, len(own), bool(own[0].agent), _marks(own, axis)) for name, own in groups]
    prompts = [Tick(axis.place(at), f"Prompt at {time_of_day(at)}") for at in chart_data.prompts_at]
    return Timeline(prompts, lanes, axis.ticks(), axis.has_shortened_gaps)


def _capped(lanes: _Groups, limit: int, noun: str) -> _Groups:
    """Return at most `limit` lanes, merging the rest into the last one."""
    if len(lanes) <= limit:
        return lanes
    rest = lanes[limit - 1 :]
    return [*lanes[: limit - 1], (f"{len(rest)} {noun}", [c for _, calls in rest for c in calls])]


def _marks(calls: list[ChartCall], axis: _Axis) -> list[Mark]:
    columns = defaultdict(list)
    for call in calls:
        css_class = _CSS_CLASSES.get(call.outcome, "ran") if call.outcome else "ran"
        columns[css_class, int(axis.place(call.at) * _COLUMNS)].append(call)
    marks = []
    for (css_class, _), group in columns.items():
        start = axis.place(min(call.at for call in group))
        end = axis.place(max(call.at + call.seconds for call in group))
        marks.append(Mark(start, max(end - start, 1 / _COLUMNS), css_class, _tooltip(group)))
    # What went wrong is drawn last, on top.
    return sorted(marks, key=lambda mark: mark.css_class != "ran")


def _tooltip(group: list[ChartCall]) -> str:
    first = group[0]
    took = milliseconds(first.seconds * 1000)
    ended = f"{first.outcome}, {took}" if first.outcome else "no result"
    more = f", and {counted(len(group) - 1, 'more call')}" if len(group) > 1 else ""
    return f"{time_of_day(first.at, seconds=True)} {first.label} ({ended}){more}"

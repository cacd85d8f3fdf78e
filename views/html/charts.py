"""Lay out charts. Positions are shares of the width or height, so they fit any screen."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ctxstats.core.formatting import approx_money, compact, counted, percent
from ctxstats.signals.chart_series import ChartBreak, ChartData
from ctxstats.views.cost_text import marked_money

_MAX_POINTS = 1000
_MAX_BARS = 8
_MIN_SHARE = 0.005


class Tick(NamedTuple):
    place: float
    text: str


class Bar(NamedTuple):
    name: str
    value: str
    length: float
    note: str


class Dot(NamedTuple):
    x: float
    y: float
    text: str


class Curve(NamedTuple):
    points: str
    """The SVG polyline's points, in a box of 1000 by 1000."""
    levels: list[Tick]
    ticks: list[Tick]
    compactions: list[Tick]
    breaks: list[Dot]


def axis_scale(highest: float, show: Callable[[float], str]) -> tuple[float, list[Tick]]:
    """Return a round top for the axis, and its grid lines."""
    least = (highest or 1) / 4
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    steps = max(math.ceil(highest / step), 1)
    return step * steps, [Tick(1 - n / steps, show(step * n)) for n in range(1, steps + 1)]


def bars(
    parts: Iterable[tuple[str, float]],
    show: Callable[[float], str],
    lower_bounds: Iterable[str] = (),
) -> list[Bar]:
    """Return bars, the largest first. Parts with one name are merged, as are the smallest.

    `lower_bounds` names the parts whose dollars are a lower bound.
    """
    sums: dict[str, float] = {}
    for name, value in parts:
        sums[name] = sums.get(name, 0) + value
    ranked = sorted((part for part in sums.items() if part[1] > 0), key=lambda part: -part[1])
    least = sum(sums.values()) * _MIN_SHARE
    kept = sum(value >= least for _, value in ranked[:_MAX_BARS])
    lower = set(lower_bounds)
    if len(rest := dict(ranked[kept:])) > 1:
        others = counted(len(rest), "other")
        ranked[kept:] = [(others, sum(rest.values()))]
        lower |= {others} if lower & rest.keys() else set()
    values = [value for _, value in ranked]
    top, whole = max(values, default=0), sum(values)
    return [
        Bar(name, marked_money(v, True) if name in lower else show(v), v / top, percent(v / whole))
        for name, v in ranked
    ]


def context_curve(chart_data: ChartData) -> Curve | None:
    """Lay out the context's size at each turn, or return None for under two turns."""
    sizes = chart_data.context
    if len(sizes) < 2:
        return None
    last = len(sizes) - 1
    top, levels = axis_scale(max(sizes), compact)
    points = (
        f"{n / last * 1000:.1f},{1000 - sizes[n] / top * 1000:.0f}" for n in _turns_to_draw(sizes)
    )
    ticked = sorted({0, last // 4, last // 2, last * 3 // 4, last})
    return Curve(
        points=" ".join(points),
        levels=levels,
        ticks=[Tick(n / last, f"{n + 1:,}" if n else "turn 1") for n in ticked],
        compactions=[
            Tick(min(max(n - 0.5, 0) / last, 1), f"Compaction after turn {n:,}")
            for n in chart_data.compacted_before
        ],
        breaks=[
            Dot(b.turn / last, 1 - sizes[b.turn] / top, _break_tooltip(b))
            for b in _visible_breaks(chart_data)
        ],
    )


def _turns_to_draw(sizes: list[int]) -> list[int]:
    """Return the turns to draw. A long session keeps the peak and trough of each stretch."""
    width = math.ceil(len(sizes) / _MAX_POINTS)
    kept = {0, len(sizes) - 1}
    for start in range(0, len(sizes), width):
        stretch = range(start, min(start + width, len(sizes)))
        kept |= {min(stretch, key=sizes.__getitem__), max(stretch, key=sizes.__getitem__)}
    return sorted(kept)


def _visible_breaks(chart_data: ChartData) -> Iterable[ChartBreak]:
    """Return the cache breaks, keeping only the largest of those drawn on one spot."""
    rising = sorted(chart_data.breaks, key=lambda each: each.tokens)
    return {each.turn * _MAX_POINTS // len(chart_data.context): each for each in rising}.values()


def _break_tooltip(each: ChartBreak) -> str:
    cost = f", {approx_money(each.cost_usd)}" if each.cost_usd else ""
    paid = f"{compact(each.tokens)} tokens paid for again{cost}"
    return f"Cache break at turn {each.turn + 1:,} (cause: {each.cause}): {paid}"

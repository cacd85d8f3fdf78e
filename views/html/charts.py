"""Lay out charts. Positions are shares of the width or height, so they fit any screen."""

import math
from collections.abc import Iterable, Iterator
from operator import add
from typing import NamedTuple

from ...core.formatting import approx_money, compact, counted, percent
from ...signals.chart_series import ChartBreak, ContextSeries
from ...signals.origins import Origin
from ..cost_text import marked_money
from ..labels import Format
from ..part_names import ORIGIN_NAMES

_MAX_POINTS, _MAX_MARKS = 400, 100
_MAX_BARS = 8
_MIN_SHARE = 0.005


class Tick(NamedTuple):
    place: float
    text: str


class Dot(NamedTuple):
    x: float
    y: float
    text: str
    link: str = ""


class Bar(NamedTuple):
    name: str
    value: str
    size: float  # In any unit. The template scales it to the largest.
    note: str
    link: str = ""
    before: float | None = None  # The size in the period before.
    change: str = ""


class Layer(NamedTuple):
    origin: Origin
    name: str
    points: str  # Of its upper edge. Each layer is drawn over the one above it.


class Curve(NamedTuple):
    points: str  # Of an SVG polyline, in a box of 1000 by 1000.
    layers: list[Layer]  # The top one first.
    levels: list[Tick]
    ticks: list[Tick]
    compactions: list[Tick]
    breaks: list[Dot]
    label: str
    compactions_label: str
    breaks_label: str


def axis_scale(highest: float, show: Format) -> tuple[float, list[Tick]]:
    """Return a round top for the axis, and its grid lines."""
    least = (highest or 1) / 4
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    steps = max(math.ceil(highest / step), 1)
    return step * steps, [Tick(1 - n / steps, show(step * n)) for n in range(1, steps + 1)]


def bars(
    parts: Iterable[tuple[str, float]], show: Format, lower_bounds: Iterable[str] = ()
) -> list[Bar]:
    """Return bars, the largest first. Parts with one name are merged, as are the smallest."""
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
    whole = sum(value for _, value in ranked)
    return [
        Bar(name, marked_money(v, True) if name in lower else show(v), v, percent(v / whole))
        for name, v in ranked
    ]


def context_curve(data: ContextSeries) -> Curve | None:
    sizes, last = data.context, len(data.context) - 1
    if last < 1:
        return None
    top, levels = axis_scale(max(sizes), compact)
    drawn = _drawn(sizes)

    def edge(heights: list[int]) -> str:
        pairs = zip(drawn, heights, strict=True)
        return " ".join(f"{n / last * 1000:.1f},{1000 - h / top * 1000:.0f}" for n, h in pairs)

    layers, heights = [], [0] * len(drawn)
    for origin in Origin:
        if any(tokens := data.origins.get(origin, ())):
            heights = list(map(add, heights, (tokens[n] for n in drawn)))
            layers.append(Layer(origin, ORIGIN_NAMES[origin], edge(heights)))
    ticked = sorted({0, last // 4, last // 2, last * 3 // 4, last})
    ticks = [Tick(n / last, f"{n + 1:,}") for n in ticked]
    compactions = [
        Tick(min(max(n - 0.5, 0) / last, 1), f"Compaction after request {n:,}")
        for n in {n * _MAX_MARKS // len(sizes): n for n in data.compacted_before}.values()
    ]
    # Of the cache breaks that fall on one spot, only the largest is drawn.
    rising = sorted(data.breaks, key=lambda each: (each.cost_usd or 0, each.tokens or 0))
    visible = {each.turn * _MAX_MARKS // len(sizes): each for each in rising}.values()
    breaks = [Dot(b.turn / last, 1 - sizes[b.turn] / top, _break_tooltip(b)) for b in visible]
    return Curve(
        edge([sizes[n] for n in drawn]),
        layers[::-1],
        levels,
        ticks,
        compactions,
        breaks,
        f"Tokens in the context at each request, by origin, up to {compact(max(sizes))}",
        counted(len(data.compacted_before), "compaction"),
        ", ".join([counted(len(rising), "cache break"), *_paid_again(rising)]),
    )


def _drawn(sizes: list[int]) -> list[int]:
    """Return the turns to draw. A long session keeps the peak and trough of each stretch."""
    width = math.ceil(len(sizes) / _MAX_POINTS)
    kept = {0, len(sizes) - 1}
    for start in range(0, len(sizes), width):
        stretch = range(start, min(start + width, len(sizes)))
        kept |= {min(stretch, key=sizes.__getitem__), max(stretch, key=sizes.__getitem__)}
    return sorted(kept)


def _break_tooltip(each: ChartBreak) -> str:
    cause = f" (cause: {each.cause})" if each.cause else ""
    return f"Cache break at request {each.turn + 1:,}{cause}: {', '.join(_paid_again([each]))}"


def _paid_again(breaks: list[ChartBreak]) -> Iterator[str]:
    if tokens := sum(each.tokens or 0 for each in breaks):
        yield f"{compact(tokens)} tokens paid for again"
    if all(each.cost_usd is not None for each in breaks):
        yield approx_money(sum(each.cost_usd or 0 for each in breaks))

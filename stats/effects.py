"""The change in a measure over a suite's pairs, as a share of the baseline's."""

from collections.abc import Iterable, Sequence
from statistics import fmean, median

from .intervals import paired_spread
from .results import Effect

Sides = Sequence[tuple[float, float]]
"""The arm's amount and the baseline's, in each pair of one task."""

RUNAWAY = 2
"""A run that takes this many times its task's median has lost its way."""


def shares_of(tasks: Iterable[Sides]) -> list[float]:
    """Return a value for each pair, whose mean is the change and whose spread is its noise.

    Each amount is divided by its task's mean over both sides, so that a costly task does not drown
    the rest. The change is the ratio of the two sides' sums of these, less one. Ranks or logarithms
    would be steadier still, but would forgive an arm its rare and very costly runs.
    """
    scaled = [
        (arm / scale, baseline / scale)
        for sides in tasks
        if sides and (scale := fmean(arm + baseline for arm, baseline in sides) / 2)
        for arm, baseline in sides
    ]
    if not (usual := fmean([baseline for _, baseline in scaled] or [0])):
        return []
    # Rounded, so that pairs with the same change give an interval of no width.
    return [round((arm - baseline) / usual, 12) for arm, baseline in scaled]


def effect_of(shares: Sequence[float], confidence: float) -> Effect:
    """Return the mean of the shares, with its t interval."""
    spread = paired_spread(shares, confidence)
    interval = spread.ci95
    if interval and spread.mean is not None:
        # No arm saves more than everything.
        interval = max(interval[0], min(-1.0, spread.mean)), interval[1]
    return Effect(n=spread.n, change=spread.mean, interval=interval, confidence=confidence)


def runaways(tasks: Iterable[Sides]) -> tuple[int, int]:
    """Return how many of the arm's runs ran away, and how many of the baseline's."""
    counts = [0, 0]
    for sides in filter(None, tasks):
        limit = RUNAWAY * max(median(side) for side in zip(*sides, strict=True))
        for index, side in enumerate(zip(*sides, strict=True)):
            counts[index] += sum(amount > limit for amount in side)
    return counts[0], counts[1]

"""The change in the named measure, as a share of the baseline's."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ctxstats.stats.pairs import Amount, Pair
from ctxstats.stats.results import Effect
from ctxstats.stats.statistics import paired


def changes(tasks: dict[str, list[Pair]], amount: Amount) -> dict[str, list[float]]:
    """Each passing pair's difference over its task's baseline mean, so no task drowns another.

    Not the mean of logarithms, which would forgive an arm its rare and very costly runs.
    """
    sides = {task: passing_sides(pairs, amount) for task, pairs in tasks.items()}
    baselines = [theirs for both in sides.values() for _, theirs in both]
    found: dict[str, list[float]] = {task: [] for task in tasks}
    for task, both in sides.items():
        # Nothing is a share of zero, so a task whose baseline spent none borrows the suite's mean.
        if both and (scale := fmean(theirs for _, theirs in both) or fmean(baselines)):
            found[task] = [(ours - theirs) / scale for ours, theirs in both]
    return found


def passing_sides(pairs: Iterable[Pair], amount: Amount) -> list[tuple[float, float]]:
    return [both for pair in pairs if pair.both_passed and (both := pair.sides(amount))]


def effect_of(shares: Sequence[float], confidence: float) -> Effect:
    spread = paired(shares, confidence)
    interval = spread.ci95
    if interval and spread.mean is not None:
        # No arm saves more than everything.
        interval = max(interval[0], min(-1.0, spread.mean)), interval[1]
    return Effect(n=spread.n, change=spread.mean, interval=interval, confidence=confidence)

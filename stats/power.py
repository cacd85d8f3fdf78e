"""How many pairs it takes to see a change, four times in five."""

from bisect import bisect_left
from math import hypot, sqrt

from ctxstats.stats.distributions import t_quantile
from ctxstats.stats.statistics import confidence_for

FEWEST_PAIRS = 3
NEUTRAL_WITHIN = 0.05
USUAL_NOISE = 0.12
"""How much one task's cost varies from run to run, as a share of its mean."""

_POWER = 0.8
_MOST_PAIRS = 1_000_000


def smallest_saving(pairs: int, arms: int, noise: float = USUAL_NOISE) -> float | None:
    """As a share of the baseline. `pairs` is for one arm, and `arms` leaves out the baseline.

    None where so few pairs could show no saving at all.
    """
    if pairs < FEWEST_PAIRS:
        return None
    reach = _reach(pairs, confidence_for(arms)) * noise
    # A cheaper arm varies less in absolute terms.
    thousandths = bisect_left(
        range(1000), True, key=lambda each: each / 1000 >= reach * hypot(1, 1 - each / 1000)
    )
    return thousandths / 1000 if thousandths < 1000 else None


def pairs_to_settle(change: float, deviation: float | None, confidence: float) -> int:
    """Pairs in all for the interval to clear zero or fit the neutral band, if the change holds."""
    if deviation is None:
        deviation = USUAL_NOISE * hypot(1, 1 + change)
    room = max(abs(change), NEUTRAL_WITHIN - abs(change))
    return bisect_left(
        range(_MOST_PAIRS),
        True,
        lo=FEWEST_PAIRS,
        key=lambda pairs: _reach(pairs, confidence) * deviation <= room,
    )


def _reach(pairs: int, confidence: float) -> float:
    """The smallest change that would show, in standard deviations of a pair's difference."""
    quantiles = t_quantile((1 + confidence) / 2, pairs - 1) + t_quantile(_POWER, pairs - 1)
    return quantiles / sqrt(pairs)

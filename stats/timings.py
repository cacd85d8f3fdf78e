"""How much longer one thing takes than another, from a few timings on a busy machine.

The estimate is a trimmed mean, so that one stall of the machine does not count, with Yuen's
interval. With under five timings nothing is trimmed, and that is Welch's interval.
"""

from collections.abc import Sequence
from statistics import fmean, variance

from ..signals.plugin_measurement import Delay
from .cohort_intervals import Estimate, difference

_TRIMMED = 0.2
_DRIFT, _DRIFT_COUNT = 0.1, 30
"""How far a typical time differs from one process to the next, as a share, and its weight."""


def typical(timings: Sequence[float]) -> Estimate:
    """Return the trimmed mean of two timings or more, with its variance."""
    ordered, n = sorted(timings), len(timings)
    cut = int(n * _TRIMMED)
    kept = ordered[cut : n - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    spread = variance(winsorized) * (n - 1) / (len(kept) * (len(kept) - 1))
    return Estimate(fmean(kept), spread, len(kept))


def less(whole: Estimate, part: Estimate) -> Estimate:
    """Return the difference of two independent estimates, with Satterthwaite's count."""
    spread = whole.variance + part.variance
    shares = sum((side.variance / spread) ** 2 / (side.n - 1) for side in (whole, part) if spread)
    count = 1 + int(1 / shares + 1e-9) if spread else whole.n
    return Estimate(whole.value - part.value, spread, count)


def with_drift(added: Estimate, baseline: Estimate) -> Estimate:
    """Widen a difference between two processes: one's timings agree better than two's do."""
    return less(added, Estimate(0, (_DRIFT * baseline.value) ** 2, _DRIFT_COUNT))


def as_delay(added: Estimate) -> Delay:
    """Return added milliseconds with their 95% interval. Below zero there is only noise."""
    low, high = difference(added, Estimate(0, 0, 2))
    return Delay(*(round(max(ms, 0.0), 1) for ms in (added.value, low, high)))

"""How much longer one thing takes than another, from a few timings on a busy machine.

The estimate is a trimmed mean, so that one stall of the machine does not count, with Yuen's
interval. With under five timings nothing is trimmed, and that is Welch's interval.
"""

from collections.abc import Sequence
from statistics import fmean, variance

from ..signals.plugin_measurement import Delay
from .cohort_intervals import Estimate, difference

_TRIMMED = 0.2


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


def average(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent estimates."""
    total = estimates[0]
    for each in estimates[1:]:
        total = less(total, each._replace(value=-each.value))
    return Estimate(total.value / len(estimates), total.variance / len(estimates) ** 2, total.n)


def as_delay(added: Estimate) -> Delay:
    """Return added milliseconds with their 95% interval. Below zero there is only noise."""
    low, high = difference(added, Estimate(0, 0, 2))
    return Delay(*(round(max(ms, 0.0), 1) for ms in (added.value, low, high)))

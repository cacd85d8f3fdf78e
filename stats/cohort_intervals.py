"""Intervals for the difference of two pooled quotients, from sums alone.

A quotient's variance is taken over its units (the delta method), since the calls of one session
are not independent of each other. For a mean, this is Welch's interval.
"""

import math
from typing import NamedTuple

from .cohort_sums import Moments
from .distributions import t_quantile
from .intervals import RISK

Interval = tuple[float, float]

# Robbins's normal mixture, with the weight that makes it narrowest near 200 units.
_MIXTURE = 8.2 / 200
_ROUNDING = 1e-12


class Estimate(NamedTuple):
    value: float
    variance: float
    n: int


def estimate(sums: Moments, *, share: bool = False) -> Estimate | None:
    """Return the quotient and its variance, or None with under two units. A `share` is 0 to 1."""
    value = sums.value
    if value is None or sums.n < 2:
        return None
    residuals = sums.above_squared - 2 * value * sums.products + value**2 * sums.below_squared
    if residuals <= _ROUNDING * sums.above_squared:
        residuals = 0
    variance = residuals * sums.n / (sums.n - 1) / sums.below**2
    if share:
        # Agresti and Caffo's floor: no failure in ten calls has no variance, but proves little.
        likely = (sums.above + 1) / (sums.below + 2)
        variance = max(variance, likely * (1 - likely) / (sums.below + 2))
    return Estimate(value, variance, sums.n)


def difference(arm: Estimate, baseline: Estimate, *, share: bool = False) -> Interval:
    """Return the 95% interval of the arm minus the baseline. A share moves by at most 1."""
    low, high = _welch_interval(arm.value - baseline.value, arm, baseline, RISK / 2)
    return (max(low, -1), min(high, 1)) if share else (low, high)


def change(arm: Estimate, baseline: Estimate, *, any_time: bool = False) -> Interval | None:
    """Return the interval of the relative change, or None unless both values are positive.

    With `any_time`, the interval stays valid however often the result is checked.
    """
    if arm.value <= 0 or baseline.value <= 0:
        return None
    arm, baseline = (
        Estimate(math.log(side.value), side.variance / side.value**2, side.n)
        for side in (arm, baseline)
    )
    tail = _any_time_tail(arm.n + baseline.n) if any_time else RISK / 2
    low, high = _welch_interval(arm.value - baseline.value, arm, baseline, tail)
    return math.expm1(low), math.expm1(min(high, 100))


def any_time_deviations(units: int) -> float:
    """Return the any-time interval's half-width in standard errors. For one look it is 1.96."""
    weight = units * _MIXTURE
    return math.sqrt((1 + 1 / weight) * math.log((1 + weight) / RISK**2))


def _any_time_tail(units: int) -> float:
    return math.erfc(any_time_deviations(units) / math.sqrt(2)) / 2


def _welch_interval(middle: float, arm: Estimate, baseline: Estimate, tail: float) -> Interval:
    variance = arm.variance + baseline.variance
    if not variance:
        return middle, middle
    freedom = 1 / sum((side.variance / variance) ** 2 / (side.n - 1) for side in (arm, baseline))
    margin = -t_quantile(tail, freedom) * math.sqrt(variance)
    return middle - margin, middle + margin

"""Confidence intervals, the sign test, and how many pairs it takes to detect a change."""

from bisect import bisect_left
from collections.abc import Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean, median, stdev

from msgspec.structs import replace

from .distributions import beta_quantile, fair_coin_cdf, t_quantile
from .results import Spread

RISK = 0.05
"""The accepted chance of a false claim."""

MIN_PAIRS = 3
"""The fewest pairs that a verdict can rest on."""
NEUTRAL_WITHIN = 0.05
"""A change known to be smaller than this share is neutral."""
DEFAULT_NOISE = 0.2
"""How much one task's cost varies from run to run, as a share of its mean. See docs/verdicts.md."""

_POWER = 0.8
_MAX_PAIRS = 1_000_000


def confidence_for(arms: int) -> float:
    """Return the confidence level at which all arms share one `RISK` (Bonferroni)."""
    return 1 - RISK / max(arms, 1)


def paired_spread(differences: Sequence[float], confidence: float = 0.95) -> Spread:
    """Return the mean of the differences, with its t interval."""
    n = len(differences)
    if not n:
        return Spread(n=0, reason="No pair has this value on both sides.")
    mean = fmean(differences)
    spread = Spread(
        n=n, mean=mean, median=median(differences), min=min(differences), max=max(differences)
    )
    if n == 1:
        return replace(spread, reason="One pair gives no interval.")
    if spread.min == spread.max:
        same = differences[0]
        reason = "Every pair gave the same difference, so the interval has no width."
        return replace(spread, mean=same, stdev=0.0, ci95=(same, same), reason=reason)
    deviation = stdev(differences)
    margin = t_quantile((1 + confidence) / 2, n - 1) * (deviation / sqrt(n))
    return replace(spread, stdev=deviation, ci95=(mean - margin, mean + margin))


def share_interval(hits: int, n: int) -> tuple[float, float]:
    """Return a share's 95% Clopper-Pearson interval. A t interval would call 3 of 3 certain."""
    low = beta_quantile(RISK / 2, hits, n - hits + 1) if hits else 0.0
    high = beta_quantile(1 - RISK / 2, hits + 1, n - hits) if hits < n else 1.0
    return low, high


def share_difference_interval(won: int, lost: int, n: int) -> tuple[float, float]:
    """Return the 95% Bonett-Price interval for the difference of two paired pass rates."""
    up, down = (won + 1) / (n + 2), (lost + 1) / (n + 2)
    margin = NormalDist().inv_cdf(1 - RISK / 2) * sqrt((up + down - (up - down) ** 2) / (n + 2))
    return max(up - down - margin, -1), min(up - down + margin, 1)


def sign_test(lost: int, won: int) -> float:
    """Return the chance that equal arms lose at least this many of the pairs that differ."""
    return fair_coin_cdf(won, won + lost)


def smallest_saving(pairs: int, arms: int, noise: float = DEFAULT_NOISE) -> float | None:
    """Return the smallest saving that would show four times in five, as a share.

    `pairs` is for one arm, and `arms` does not count the baseline. None means too few pairs.
    """
    if pairs < MIN_PAIRS:
        return None
    detectable = _detectable_effect(pairs, confidence_for(arms)) * noise
    # A cheaper arm varies less in absolute terms.
    thousandths = bisect_left(
        range(1000), True, key=lambda each: each / 1000 >= detectable * hypot(1, 1 - each / 1000)
    )
    return thousandths / 1000 if thousandths < 1000 else None


def pairs_needed(change: float, deviation: float | None, confidence: float) -> int:
    """Return the total pairs at which the interval would exclude zero or fit the neutral band."""
    if deviation is None:
        deviation = DEFAULT_NOISE * hypot(1, 1 + change)
    room = max(abs(change), NEUTRAL_WITHIN - abs(change))
    return bisect_left(
        range(_MAX_PAIRS),
        True,
        lo=MIN_PAIRS,
        key=lambda pairs: _detectable_effect(pairs, confidence) * deviation <= room,
    )


def _detectable_effect(pairs: int, confidence: float) -> float:
    """Return the smallest detectable change, in standard deviations of a pair's difference."""
    quantiles = t_quantile((1 + confidence) / 2, pairs - 1) + t_quantile(_POWER, pairs - 1)
    return quantiles / sqrt(pairs)

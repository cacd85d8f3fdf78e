"""The verdict of a trial, in which a coin chose each side. docs/trials.md gives the method."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from .cohort_figures import COST
from .cohort_intervals import Estimate, Interval, any_time_deviations, change, estimate
from .cohort_quality import SIGNS, QualitySign
from .cohort_tosses import Adjustment, Side, Tosses
from .intervals import NEUTRAL_WITHIN
from .results import Effect, Verdict

MIN_TOSSES = 5
"""The fewest tosses on each side for a verdict. Fewer would not show how sessions vary."""
RUNAWAY = 10
"""The interval allows for sessions that cost this many times the mean, and have not come yet."""
# Well under the risk of a false claim, since a side can also have had just too few runaways.
_CHANCE_OF_NO_RUNAWAY = 0.01
_MAX_TOSSES = 10**6


class TrialResult(Struct, kw_only=True):
    verdict: Verdict
    evidence: str  # `first pass` or `repeated`
    reason: str
    measure: str = COST
    effect: Effect
    """The change in cost. Its interval stays valid however often the result is checked."""
    adjustment: Adjustment
    quality: list[QualitySign]
    more_tosses_needed: int | None = None
    more_usd_needed: float | None = None
    """What the work of those tosses would cost, at the trial's mean so far."""


def trial_result(tosses: Tosses, quality: Sequence[QualitySign] = ()) -> TrialResult:
    adjustment = tosses.adjustment
    plain, sides = tosses.sides[Adjustment.NONE], tosses.sides[adjustment]
    priced = sum(side.exact.n for side in plain)
    result = TrialResult(
        verdict=Verdict.INCONCLUSIVE,
        evidence="first pass",
        reason=f"A verdict takes {MIN_TOSSES} priced tosses on each side.",
        effect=Effect(n=priced),
        adjustment=adjustment,
        quality=list(quality),
    )
    if missing := sum(max(MIN_TOSSES - side.exact.n, 0) for side in plain):
        return _needing(missing, result, tosses)
    on, off = map(_estimate, sides)
    if not (on and off and (interval := _interval(on, off))):
        return replace(result, reason="One side cost nothing, so there is no share to give.")
    verdict, reason = _verdict(*interval)
    effect = replace(result.effect, change=on.value / off.value - 1, interval=interval)
    result = replace(result, evidence="repeated", reason=reason, effect=effect)
    if verdict is Verdict.INCONCLUSIVE:
        growth = _growth_needed(on, off)
        return _needing(math.ceil(tosses.count * growth), result, tosses) if growth else result
    if objection := _objection(verdict, sides, quality):
        return replace(result, reason=objection)
    return replace(result, verdict=verdict)


def _estimate(side: Side) -> Estimate | None:
    """Return a side's mean relative cost. Its `n` is the tosses' worth, as they weigh unequally."""
    sums = side.relative
    found = estimate(sums)
    return found._replace(n=max(round(sums.below**2 / sums.below_squared), 2)) if found else None


def _interval(on: Estimate, off: Estimate) -> Interval | None:
    """Return the change's any-time interval, widened to allow for each side's unseen runaways."""
    if not (interval := change(on, off, any_time=True)):
        return None
    middle = math.log(on.value / off.value)
    noise = math.log1p(interval[1]) - middle
    return math.expm1(middle - _margin(noise, off.n)), math.expm1(middle + _margin(noise, on.n))


def _margin(noise: float, tosses: float) -> float:
    """Return a margin for a log ratio: its noise, and the runaways that these tosses could miss."""
    share = 1 - math.pow(_CHANCE_OF_NO_RUNAWAY, 1 / tosses)
    return math.hypot(noise, math.log1p((RUNAWAY - 1) * share))


def _verdict(low: float, high: float) -> tuple[Verdict, str]:
    if high < 0:
        return Verdict.IMPROVED, "Sessions cost less with it on."
    if low > 0:
        return Verdict.REGRESSED, "Sessions cost more with it on."
    if low >= -NEUTRAL_WITHIN and high <= NEUTRAL_WITHIN:
        return Verdict.NEUTRAL, f"It changes the cost of a session by under {NEUTRAL_WITHIN:.0%}."
    return Verdict.INCONCLUSIVE, "The difference so far could be chance."


def _objection(verdict: Verdict, sides: Sequence[Side], signs: Sequence[QualitySign]) -> str | None:
    """Return why a verdict on the relative cost must be withheld, if it must."""
    worse = ", ".join(SIGNS[sign.id][0] for sign in signs if sign.is_worse)
    if worse and verdict is not Verdict.REGRESSED:
        cost = "less" if verdict is Verdict.IMPROVED else "about the same"
        return f"Sessions cost {cost} with it on, but show worse signs of quality: {worse}."
    on, off = (side.usd / side.usual_usd for side in sides)
    agrees = {
        Verdict.IMPROVED: on < off,
        Verdict.REGRESSED: on > off,
        Verdict.NEUTRAL: abs(on - off) <= NEUTRAL_WITHIN * off,
    }
    if agrees[verdict]:
        return None
    if any(side.lower_bounds.n for side in sides):
        return "The dollars per toss disagree, once costs that are only lower bounds are counted."
    return "The dollars per toss disagree: costly projects or extra sessions outweigh the rest."


def _growth_needed(on: Estimate, off: Estimate) -> float | None:
    """Estimate the further tosses for a verdict, as a multiple of those so far."""
    gap = abs(math.log(on.value / off.value))
    room = max(gap, math.log1p(NEUTRAL_WITHIN) - gap)
    variance = sum(side.variance / side.value**2 for side in (on, off))
    now = units = on.n + off.n
    while units < _MAX_TOSSES:
        units = math.ceil(units * 1.1)
        noise = any_time_deviations(units) * math.sqrt(variance * now / units)
        if _margin(noise, units / 2) < room:
            return units / now - 1
    return None


def _needing(more: int, result: TrialResult, tosses: Tosses) -> TrialResult:
    spent = sum(side.usd for side in tosses.sides[Adjustment.NONE])
    usd = more * spent / tosses.count if result.effect.n else None
    return replace(result, more_tosses_needed=more, more_usd_needed=usd)

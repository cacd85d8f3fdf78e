"""The verdict of a trial, in which a coin chose each side."""

import math

from msgspec import Struct
from msgspec.structs import replace

from .cohort_figures import COST
from .cohort_intervals import Estimate, any_time_deviations, change, estimate
from .cohort_sums import Cohort, Cohorts
from .intervals import NEUTRAL_WITHIN
from .results import Effect, Verdict

MIN_TOSSES = 5
"""The fewest tosses on each side for a verdict. Fewer would not show how sessions vary."""
_MAX_TOSSES = 10**6


class TrialResult(Struct, kw_only=True):
    verdict: Verdict
    evidence: str  # `first pass` or `repeated`
    reason: str
    measure: str = COST
    effect: Effect
    """The change in cost. Its interval stays valid however often the result is checked."""
    more_tosses_needed: int | None = None


def trial_result(cohorts: Cohorts) -> TrialResult:
    sums = cohorts.sums(COST)
    on, off = map(estimate, sums)
    result = TrialResult(
        verdict=Verdict.INCONCLUSIVE,
        evidence="first pass",
        reason=f"A verdict takes {MIN_TOSSES} priced tosses on each side.",
        effect=Effect(n=sums[0].n + sums[1].n),
    )
    if missing := sum(max(MIN_TOSSES - side.n, 0) for side in sums):
        return replace(result, more_tosses_needed=missing)
    if not (on and off and (interval := change(on, off, any_time=True))):
        return replace(result, reason="One side cost nothing, so there is no share to give.")
    verdict, reason = _verdict(*interval)
    if not _holds_for_all(verdict, cohorts):
        reason = "The sessions whose cost is only a lower bound would change the verdict."
        return replace(result, reason=reason)
    return TrialResult(
        verdict=verdict,
        evidence="repeated",
        reason=reason,
        effect=replace(result.effect, change=on.value / off.value - 1, interval=interval),
        more_tosses_needed=_more_tosses(on, off) if verdict is Verdict.INCONCLUSIVE else None,
    )


def _verdict(low: float, high: float) -> tuple[Verdict, str]:
    if high < 0:
        return Verdict.IMPROVED, "Sessions cost less with it on."
    if low > 0:
        return Verdict.REGRESSED, "Sessions cost more with it on."
    if low >= -NEUTRAL_WITHIN and high <= NEUTRAL_WITHIN:
        return Verdict.NEUTRAL, f"It changes the cost of a session by under {NEUTRAL_WITHIN:.0%}."
    return Verdict.INCONCLUSIVE, "The difference so far could be chance."


def _holds_for_all(verdict: Verdict, cohorts: Cohorts) -> bool:
    """Return whether the means still fit the verdict once the left-out sessions are counted."""
    ratio = _mean_of_all(cohorts.arm) / _mean_of_all(cohorts.baseline)
    fits = {
        Verdict.IMPROVED: ratio < 1,
        Verdict.REGRESSED: ratio > 1,
        Verdict.NEUTRAL: abs(ratio - 1) <= NEUTRAL_WITHIN,
    }
    return fits.get(verdict, True)


def _mean_of_all(cohort: Cohort) -> float:
    """Return the mean cost of all sessions. Lower bounds count for at least the others' mean."""
    exact = cohort.figures[COST]
    left_out = max(cohort.unpriced_usd, cohort.unpriced * (exact.value or 0))
    return (exact.above + left_out) / (exact.below + cohort.unpriced)


def _more_tosses(on: Estimate, off: Estimate) -> int | None:
    """Estimate the tosses until the interval excludes zero or fits in the neutral band."""
    gap = abs(math.log(on.value / off.value))
    room = max(gap, math.log1p(NEUTRAL_WITHIN) - gap)
    variance = sum(side.variance / side.value**2 for side in (on, off))
    now = units = on.n + off.n
    while units < _MAX_TOSSES:
        units = math.ceil(units * 1.1)
        if any_time_deviations(units) * math.sqrt(variance * now / units) < room:
            return units - now
    return None

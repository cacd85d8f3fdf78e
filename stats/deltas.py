"""The difference in every signal between an arm and the baseline, over their pairs."""

from collections.abc import Sequence
from statistics import fmean

from ctxstats.core.formatting import counted
from ctxstats.stats import pairs as pair_measures
from ctxstats.stats.amounts import FIRST_PARTS, READING_IDS
from ctxstats.stats.intervals import (
    MIN_PAIRS,
    paired_spread,
    share_difference_interval,
    share_interval,
)
from ctxstats.stats.pairs import Amount, Pair
from ctxstats.stats.results import Spread
from msgspec.structs import replace

_MIN_ATTRIBUTED = 0.05


def deltas(pairs: Sequence[Pair]) -> dict[str, Spread]:
    """Return the spread of each signal's differences, by id."""
    passing = [pair for pair in pairs if pair.both_passed]
    found = {name: _spread(passing, amount) for name, amount in pair_measures.SAVINGS.items()}
    if not passing:
        found = dict.fromkeys(found, Spread(n=0, reason="In no pair did both runs pass the gate."))
    found |= {name: _spread(pairs, amount) for name, amount in pair_measures.QUALITY.items()}
    found[pair_measures.FIRST_PASS] = _with_attribution_note(
        _pass_difference(pairs, pair_measures.passed_at_once)
    )
    found[pair_measures.RESOLVED] = _pass_difference(pairs, pair_measures.passed)
    found[pair_measures.PASS_RATE] = _pass_rate(pairs, pair_measures.passed_at_once)
    found[pair_measures.BASELINE_PASS_RATE] = _pass_rate(
        pairs, pair_measures.passed_at_once, of_baseline=True
    )
    found[pair_measures.COMPLETION_RATE] = _pass_rate(pairs, pair_measures.passed)
    found[pair_measures.OUTCOME] = Spread(
        n=len(pairs), reason="It is not a number: see the arm's `outcomes`."
    )
    found["derived.handoff_success"] = Spread(
        n=0, reason="A fresh run receives no handoff. `ctx-stats compare` gives it."
    )
    found |= {name: _signal_spread(pairs, name) for name in READING_IDS}
    return found | {
        name: _labelled_with_part(found[part], part) for name, part in FIRST_PARTS.items()
    }


def _labelled_with_part(spread: Spread, part: str) -> Spread:
    return replace(spread, reason=f"This is {part}. {spread.reason or ''}".strip())


def _spread(pairs: Sequence[Pair], amount: Amount) -> Spread:
    sides = [both for pair in pairs if (both := pair.sides(amount))]
    spread = paired_spread([arm - baseline for arm, baseline in sides])
    if not sides:
        return spread
    arm_mean, baseline_mean = map(fmean, zip(*sides, strict=True))
    return replace(spread, arm_mean=arm_mean, baseline_mean=baseline_mean)


def _signal_spread(pairs: Sequence[Pair], name: str) -> Spread:
    """Return the spread of a session signal, over all pairs that have it on both sides."""
    spread = _spread(pairs, lambda run: run.readings.get(name))
    if not spread.n:
        # What only a plugin has, such as its search hit rate, is worth seeing alone.
        arm = [pair.arm.readings[name] for pair in pairs if name in pair.arm.readings]
        baseline = [
            pair.baseline.readings[name] for pair in pairs if name in pair.baseline.readings
        ]
        return replace(
            spread,
            arm_mean=fmean(arm) if arm else None,
            baseline_mean=fmean(baseline) if baseline else None,
        )
    failing = sum(
        not pair.both_passed and name in pair.arm.readings and name in pair.baseline.readings
        for pair in pairs
    )
    if not failing:
        return spread
    reason = f"It includes {counted(failing, 'pair')} with a failed run, so a fall is no saving."
    return replace(spread, reason=reason)


def _pass_rate(pairs: Sequence[Pair], passes: Amount, *, of_baseline: bool = False) -> Spread:
    """Return one side's own pass rate, which is not a difference."""
    both = _spread(pairs, passes)
    if not pairs:
        return both
    results = [passes(pair.baseline if of_baseline else pair.arm) or 0 for pair in pairs]
    return replace(
        paired_spread(results),
        ci95=share_interval(results.count(1), len(results)),
        arm_mean=both.arm_mean,
        baseline_mean=both.baseline_mean,
        reason=None,
    )


def _pass_difference(pairs: Sequence[Pair], passes: Amount) -> Spread:
    spread = _spread(pairs, passes)
    if not pairs:
        return spread
    changes = [pair.difference(passes) for pair in pairs]
    interval = share_difference_interval(changes.count(1), changes.count(-1), len(pairs))
    return replace(spread, ci95=interval, reason=None)


def _with_attribution_note(spread: Spread) -> Spread:
    """Add a note if a change in pass rate is too slight to attribute to the plugin."""
    if spread.mean and (spread.n < MIN_PAIRS or abs(spread.mean) < _MIN_ATTRIBUTED):
        reason = "Under three pairs or five points, it is not attributed to the plugin."
        return replace(spread, reason=reason)
    return spread

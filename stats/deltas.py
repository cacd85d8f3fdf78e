"""The difference in every signal between an arm and the baseline, over their pairs."""

from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from ..core.formatting import counted
from . import pairs as measures
from .amounts import FIRST_PARTS, READING_IDS
from .intervals import MIN_PAIRS, paired_spread, share_difference_interval, share_interval
from .pairs import Amount, Pair, passed, passed_at_once
from .results import Spread

_MIN_ATTRIBUTED = 0.05


def deltas(pairs: Sequence[Pair]) -> dict[str, Spread]:
    passing = [pair for pair in pairs if pair.both_passed]
    found = {name: _spread(passing, amount) for name, amount in measures.SAVINGS.items()}
    own = dict.fromkeys(name for pair in pairs for name in pair.arm.measures)
    found |= {name: _spread(passing, measures.own_measure(name)) for name in own}
    if not passing:
        found = dict.fromkeys(found, Spread(n=0, reason="In no pair did both runs pass the gate."))
    found |= {name: _spread(pairs, amount) for name, amount in measures.QUALITY.items()}
    no_handoff = "A fresh run receives no handoff. `ctx-stats compare` gives it."
    not_a_number = "It is not a number: see the arm's `outcomes`."
    found |= {
        measures.FIRST_PASS: _with_attribution_note(_pass_difference(pairs, passed_at_once)),
        measures.RESOLVED: _pass_difference(pairs, passed),
        measures.PASS_RATE: _pass_rate(pairs, passed_at_once),
        measures.BASELINE_PASS_RATE: _pass_rate(pairs, passed_at_once, of_baseline=True),
        measures.COMPLETION_RATE: _pass_rate(pairs, passed),
        measures.OUTCOME: Spread(n=len(pairs), reason=not_a_number),
        "derived.handoff_success": Spread(n=0, reason=no_handoff),
    }
    found |= {name: _signal_spread(pairs, name) for name in READING_IDS}
    for name, part in FIRST_PARTS.items():
        reason = f"This is {part}. {found[part].reason or ''}".strip()
        found[name] = replace(found[part], reason=reason)
    return found


def _spread(pairs: Sequence[Pair], amount: Amount) -> Spread:
    sides = measures.known_sides(pairs, amount)
    spread = paired_spread([arm - baseline for arm, baseline in sides])
    if sides:
        spread.arm_mean, spread.baseline_mean = map(fmean, zip(*sides, strict=True))
    return spread


def _signal_spread(pairs: Sequence[Pair], name: str) -> Spread:
    """Return the spread of a session signal, over all pairs that have it on both sides."""
    known = [p for p in pairs if name in p.arm.readings and name in p.baseline.readings]
    spread = _spread(known, lambda run: run.readings[name])
    if not spread.n:
        # What only a plugin has, such as its search hit rate, is worth seeing alone.
        arm = [p.arm.readings[name] for p in pairs if name in p.arm.readings]
        baseline = [p.baseline.readings[name] for p in pairs if name in p.baseline.readings]
        spread.arm_mean = fmean(arm) if arm else None
        spread.baseline_mean = fmean(baseline) if baseline else None
    elif failing := sum(not pair.both_passed for pair in known):
        included = counted(failing, "pair")
        spread.reason = f"It includes {included} with a failed run, so a fall is no saving."
    return spread


def _pass_rate(pairs: Sequence[Pair], passes: Amount, *, of_baseline: bool = False) -> Spread:
    """Return one side's own pass rate, which is not a difference."""
    both = _spread(pairs, passes)
    if not pairs:
        return both
    results = [passes(pair.baseline if of_baseline else pair.arm) or 0 for pair in pairs]
    rate = replace(paired_spread(results), arm_mean=both.arm_mean, baseline_mean=both.baseline_mean)
    return replace(rate, ci95=share_interval(results.count(1), len(results)), reason=None)


def _pass_difference(pairs: Sequence[Pair], passes: Amount) -> Spread:
    spread = _spread(pairs, passes)
    if not pairs:
        return spread
    changes = [pair.difference(passes) for pair in pairs]
    interval = share_difference_interval(changes.count(1), changes.count(-1), len(pairs))
    return replace(spread, ci95=interval, reason=None)


def _with_attribution_note(spread: Spread) -> Spread:
    if spread.mean and (spread.n < MIN_PAIRS or abs(spread.mean) < _MIN_ATTRIBUTED):
        spread.reason = "Under three pairs or five points, it is not attributed to the plugin."
    return spread

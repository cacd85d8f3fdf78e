"""Decide an arm's verdict from its pairs.

Quality comes first. A statistically significant loss of quality is a regression, and any observed
loss withholds credit for a saving. Only then does the named measure decide. docs/experiments.md
lists the rules in the order of `decide`.

No sentence names a task or an arm, so that a shared report can keep them all.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from statistics import fmean, stdev
from typing import NamedTuple

from ..core.formatting import counted
from .intervals import MIN_PAIRS, NEUTRAL_WITHIN, paired_spread, pairs_needed, sign_test
from .pairs import QUALITY, TESTS, Amount, Pair, passed, passed_at_once
from .results import Effect, Verdict

_MAX_PAIRS = 1_000
_SCORES: tuple[Amount, ...] = (passed, passed_at_once, QUALITY[TESTS])
"""The measures of quality. The arm loses a pair if it scores below the baseline."""

_NEGLIGIBLE = 0.01
"""A change this small is neutral even if significant: a longer folder name could cause it."""


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    more_pairs: int | None = None


class ArmPairs:
    """One arm's comparable pairs by task, and what they show of one measure."""

    def __init__(
        self, tasks: dict[str, list[Pair]], amount: Amount, noun: str, confidence: float
    ) -> None:
        self.tasks, self.amount, self.noun = tasks, amount, noun
        self.risk = 1 - confidence
        self.pairs = [pair for pairs in tasks.values() for pair in pairs]
        self.passing = [pair for pair in self.pairs if pair.both_passed]
        self.changes = _relative_changes(tasks, amount)
        self.shares = [share for shares in self.changes.values() for share in shares]
        self.effect = effect_of(self.shares, confidence)
        self.unsolved = [
            task
            for task, pairs in tasks.items()
            if len(pairs) >= MIN_PAIRS and not any(pair.both_passed for pair in pairs)
        ]
        self.missing_pairs = sum(
            max(MIN_PAIRS - len(shares), 0)
            for task, shares in self.changes.items()
            if task not in self.unsolved
        )
        """How many more passing pairs it takes for each counted task to have three."""

    @property
    def repeated(self) -> bool:
        """Whether every task has enough pairs for a verdict."""
        return all(len(pairs) >= MIN_PAIRS for pairs in self.tasks.values())

    @property
    def never_ran(self) -> bool:
        """Whether the plugin could have been seen to run, and never was."""
        seen = {pair.arm.plugin_ran for pair in self.pairs}
        return False in seen and True not in seen


def decide(arm: ArmPairs) -> Decision:
    if not arm.pairs:
        return _inconclusive("No pair could be compared.")
    if loss := _proven_loss(arm):
        return Decision(Verdict.REGRESSED, f"{loss}.")
    by_measure = _by_measure(arm)
    if by_measure.verdict is Verdict.REGRESSED:
        return by_measure
    if arm.never_ran:
        return _inconclusive("Its plugin was never seen to run, so these runs say nothing of it.")
    if loss := _observed_loss(arm):
        reason = f"{loss}. That may be chance, but no saving is credited beside it."
        return _inconclusive(reason, _pairs_to_prove_loss(arm))
    return _objection(arm, by_measure) or by_measure


def _by_measure(arm: ArmPairs) -> Decision:
    """Return the verdict that the named measure alone would give."""
    change, interval = arm.effect.change, arm.effect.interval
    if not arm.passing:
        return _inconclusive("In no pair did both runs pass the gate.")
    if change is None:
        known = _passing_sides(arm.passing, arm.amount)
        unknown = f"No passing pair has a known {arm.noun} on both sides."
        return _inconclusive(f"The baseline's {arm.noun} is 0." if known else unknown)
    seen = f"{arm.noun.capitalize()} changed by {change:+.1%}"
    over = f"over {counted(arm.effect.n, 'pair')}"
    if arm.missing_pairs or interval is None:
        reason = f"{seen} {over}, but a verdict takes three passing pairs of each task."
        return _inconclusive(reason, _more_pairs(arm, change))
    low, high = interval
    seen = f"{seen} ({low:+.1%} to {high:+.1%}) {over}"
    largest = max(-low, high)
    if high < 0 and largest > _NEGLIGIBLE:
        return Decision(Verdict.IMPROVED, f"{seen}, with no loss of quality.")
    if low > 0 and largest > _NEGLIGIBLE:
        return Decision(Verdict.REGRESSED, f"{seen}.")
    if largest <= NEUTRAL_WITHIN:
        return Decision(Verdict.NEUTRAL, f"{seen}, all within ±{NEUTRAL_WITHIN:.0%}.")
    return _inconclusive(f"{seen}, which may be chance.", _more_pairs(arm, change))


def _objection(arm: ArmPairs, found: Decision) -> Decision | None:
    """Return an inconclusive decision if the verdict has a flaw that more pairs would not cure."""
    if found.verdict is Verdict.INCONCLUSIVE:
        return None
    amounts = [(arm.amount(pair.arm), arm.amount(pair.baseline)) for pair in arm.passing]
    if any(own is None and baseline is not None for own, baseline in amounts):
        return _inconclusive(f"Its {arm.noun} is unknown in some runs, which may be its highest.")
    total = sum(own - baseline for own, baseline in _passing_sides(arm.passing, arm.amount))
    if found.verdict is Verdict.IMPROVED and total >= 0:
        return _inconclusive(f"It saved on small tasks, but its total {arm.noun} did not fall.")
    return None


def _more_pairs(arm: ArmPairs, change: float) -> int:
    """Estimate how many more pairs must be run to reach a verdict."""
    deviation = stdev(arm.shares) if len(arm.shares) > 1 else None
    needed = pairs_needed(change, deviation, arm.effect.confidence)
    more = max(needed - arm.effect.n, arm.missing_pairs, 1)
    # Only some of the pairs that are run will count.
    return ceil(more * len(arm.pairs) / arm.effect.n)


def _inconclusive(reason: str, more_pairs: int | None = None) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, reason, more_pairs)


def effect_of(shares: Sequence[float], confidence: float) -> Effect:
    """Return the mean of the relative changes, with its interval."""
    spread = paired_spread(shares, confidence)
    interval = spread.ci95
    if interval and spread.mean is not None:
        # No arm saves more than everything.
        interval = max(interval[0], min(-1.0, spread.mean)), interval[1]
    return Effect(n=spread.n, change=spread.mean, interval=interval, confidence=confidence)


def _relative_changes(tasks: dict[str, list[Pair]], amount: Amount) -> dict[str, list[float]]:
    """Return each passing pair's difference as a share of its task's baseline mean.

    That way a large task does not outweigh a small one. A mean of logarithms would too, but would
    forgive an arm its rare and very costly runs.
    """
    sides = {task: _passing_sides(pairs, amount) for task, pairs in tasks.items()}
    baselines = [baseline for both in sides.values() for _, baseline in both]
    found: dict[str, list[float]] = {task: [] for task in tasks}
    for task, both in sides.items():
        # A task whose baseline spent nothing is scaled by the suite's mean instead.
        if both and (scale := fmean(baseline for _, baseline in both) or fmean(baselines)):
            found[task] = [(own - baseline) / scale for own, baseline in both]
    return found


def _passing_sides(pairs: Iterable[Pair], amount: Amount) -> list[tuple[float, float]]:
    return [both for pair in pairs if pair.both_passed and (both := pair.sides(amount))]


def _proven_loss(arm: ArmPairs) -> str | None:
    """Describe a statistically significant loss of quality, or return None."""
    for score in _SCORES:
        if _is_significant(*_lost_and_won(arm.pairs, score), len(arm.pairs), arm.risk):
            return f"It {_describe_loss(arm.pairs, score)}"
        for own in arm.tasks.values():
            if _lost_and_won(own, score)[0] == len(own) >= MIN_PAIRS:
                return f"On one task it {_describe_loss(own, score)}"
    return None


def _observed_loss(arm: ArmPairs) -> str | None:
    """Describe any loss of quality, even one that may be chance, or return None.

    The gate is checked task by task, so that a gain on one does not hide a loss on another.
    """
    for own in arm.tasks.values():
        lost, won = _lost_and_won(own, passed)
        if lost > won:
            where = "On one task it" if len(arm.tasks) > 1 else "It"
            return f"{where} {_describe_loss(own, passed)}"
    pairs = arm.pairs
    if sum(pair.difference(passed_at_once) or 0 for pair in pairs) < 0:
        return "It passed at the first attempt less often than the baseline"
    if round(sum(pair.difference(QUALITY[TESTS]) or 0 for pair in pairs), 9) < 0:
        return "It passed fewer of the gate's single tests than the baseline"
    if sum(pair.arm.timed_out - pair.baseline.timed_out for pair in pairs) > 0:
        return "It ran out of time more often than the baseline"
    return None


def _pairs_to_prove_loss(arm: ArmPairs) -> int | None:
    """Return how many more pairs would prove the loss, if wins and losses keep their rates."""
    counts = {_lost_and_won(arm.pairs, score) for score in _SCORES}
    losing, n = [(lost, won) for lost, won in counts if lost > won], len(arm.pairs)
    for total in range(n + 1, _MAX_PAIRS) if losing else ():
        for lost, won in losing:
            if _is_significant(lost * total // n, won * total // n, total, arm.risk):
                return total - n
    return None


def _is_significant(lost: int, won: int, pairs: int, risk: float) -> bool:
    # Equal arms lose all of three pairs once in 64 times at worst, however flaky the gate.
    return lost == pairs >= MIN_PAIRS or sign_test(lost, won) <= risk


def _lost_and_won(pairs: Sequence[Pair], score: Amount) -> tuple[int, int]:
    differences = [pair.difference(score) or 0 for pair in pairs]
    return sum(each < 0 for each in differences), sum(each > 0 for each in differences)


def _describe_loss(pairs: Sequence[Pair], score: Amount) -> str:
    if score is QUALITY[TESTS]:
        lost, won = _lost_and_won(pairs, score)
        of = counted(len(pairs), "pair")
        return f"passed fewer of the gate's single tests in {lost} of {of}, and more in {won}"
    arm_passes = sum(bool(score(pair.arm)) for pair in pairs)
    baseline = sum(bool(score(pair.baseline)) for pair in pairs)
    what = "the gate" if score is passed else "at the first attempt"
    runs = counted(len(pairs), "run")
    return f"passed {what} in {arm_passes} of {runs}, and the baseline in {baseline}"

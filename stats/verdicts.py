"""From an arm's pairs to its verdict. docs/methodology.md gives the rules, in this order.

No sentence names a task or an arm, so each can be shared.
"""

from collections.abc import Iterable, Sequence
from math import ceil
from statistics import fmean, stdev
from typing import NamedTuple

from ctxstats.core.formatting import counted
from ctxstats.stats.intervals import (
    MIN_PAIRS,
    NEUTRAL_WITHIN,
    paired_spread,
    pairs_needed,
    sign_test,
)
from ctxstats.stats.pairs import QUALITY, TESTS, Amount, Pair, passed, passed_at_once
from ctxstats.stats.results import Effect, Verdict

_MAX_PAIRS = 1_000
_SCORES: tuple[Amount, ...] = (passed, passed_at_once, QUALITY[TESTS])
"""On each, a pair is lost if the arm scores less than the baseline, and won if more."""


def proven_loss(tasks: dict[str, list[Pair]], risk: float) -> str | None:
    pairs = _all_pairs(tasks)
    for score in _SCORES:
        if _is_significant(*_lost_and_won(pairs, score), len(pairs), risk):
            return f"It {_describe_loss(pairs, score)}"
        for own in tasks.values():
            if _lost_and_won(own, score)[0] == len(own) >= MIN_PAIRS:
                return f"On one task it {_describe_loss(own, score)}"
    return None


def observed_loss(tasks: dict[str, list[Pair]]) -> str | None:
    """Task by task, so that a gain on one does not hide a loss on another."""
    for pairs in tasks.values():
        lost, won = _lost_and_won(pairs, passed)
        if lost > won:
            return f"{'On one task it' if len(tasks) > 1 else 'It'} {_describe_loss(pairs, passed)}"
    pairs = _all_pairs(tasks)
    if sum(pair.difference(passed_at_once) or 0 for pair in pairs) < 0:
        return "It passed at the first attempt less often than the baseline"
    if round(sum(pair.difference(QUALITY[TESTS]) or 0 for pair in pairs), 9) < 0:
        return "It passed fewer of the gate's single tests than the baseline"
    if sum(pair.arm.timed_out - pair.baseline.timed_out for pair in pairs) > 0:
        return "It ran out of time more often than the baseline"
    return None


def pairs_to_prove_loss(tasks: dict[str, list[Pair]], risk: float) -> int | None:
    """How many more, if it goes on losing and winning at these rates."""
    pairs = _all_pairs(tasks)
    tallies = {_lost_and_won(pairs, score) for score in _SCORES}
    losing, n = [(lost, won) for lost, won in tallies if lost > won], len(pairs)
    for total in range(n + 1, _MAX_PAIRS) if losing else ():
        if any(
            _is_significant(lost * total // n, won * total // n, total, risk)
            for lost, won in losing
        ):
            return total - n
    return None


def _is_significant(lost: int, won: int, pairs: int, risk: float) -> bool:
    # Equal arms lose all of three pairs once in 64 times at worst, however flaky the gate.
    return lost == pairs >= MIN_PAIRS or sign_test(lost, won) <= risk


def _lost_and_won(pairs: Sequence[Pair], score: Amount) -> tuple[int, int]:
    differences = [pair.difference(score) or 0 for pair in pairs]
    return sum(each < 0 for each in differences), sum(each > 0 for each in differences)


def _all_pairs(tasks: dict[str, list[Pair]]) -> list[Pair]:
    return [pair for pairs in tasks.values() for pair in pairs]


def _describe_loss(pairs: Sequence[Pair], score: Amount) -> str:
    if score is QUALITY[TESTS]:
        lost, won = _lost_and_won(pairs, score)
        of = counted(len(pairs), "pair")
        return f"passed fewer of the gate's single tests in {lost} of {of}, and more in {won}"
    ours = sum(bool(score(pair.arm)) for pair in pairs)
    theirs = sum(bool(score(pair.baseline)) for pair in pairs)
    what = "the gate" if score is passed else "at the first attempt"
    return f"passed {what} in {ours} of {counted(len(pairs), 'run')}, and the baseline in {theirs}"


def _relative_changes(tasks: dict[str, list[Pair]], amount: Amount) -> dict[str, list[float]]:
    """Each passing pair's difference over its task's baseline mean, so no task drowns another.

    Not the mean of logarithms, which would forgive an arm its rare and very costly runs.
    """
    sides = {task: _passing_sides(pairs, amount) for task, pairs in tasks.items()}
    baselines = [theirs for both in sides.values() for _, theirs in both]
    found: dict[str, list[float]] = {task: [] for task in tasks}
    for task, both in sides.items():
        # Nothing is a share of zero, so a task whose baseline spent none borrows the suite's mean.
        if both and (scale := fmean(theirs for _, theirs in both) or fmean(baselines)):
            found[task] = [(ours - theirs) / scale for ours, theirs in both]
    return found


def _passing_sides(pairs: Iterable[Pair], amount: Amount) -> list[tuple[float, float]]:
    return [both for pair in pairs if pair.both_passed and (both := pair.sides(amount))]


def effect_of(shares: Sequence[float], confidence: float) -> Effect:
    spread = paired_spread(shares, confidence)
    interval = spread.ci95
    if interval and spread.mean is not None:
        # No arm saves more than everything.
        interval = max(interval[0], min(-1.0, spread.mean)), interval[1]
    return Effect(n=spread.n, change=spread.mean, interval=interval, confidence=confidence)


_NEGLIGIBLE = 0.01
"""Runs that hardly vary can tell apart two folder names of different lengths."""


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    more_pairs: int | None = None


class ArmPairs:
    """One arm's comparable pairs by task, and what they show of one measure."""

    def __init__(
        self, tasks: dict[str, list[Pair]], amount: Amount, noun: str, confidence: float
    ) -> None:
        self.tasks = tasks
        self.amount = amount
        self.noun = noun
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
        self.lacking = sum(
            max(MIN_PAIRS - len(shares), 0)
            for task, shares in self.changes.items()
            if task not in self.unsolved
        )
        """Counted pairs still to come before each counted task has three."""

    @property
    def repeated(self) -> bool:
        return all(len(pairs) >= MIN_PAIRS for pairs in self.tasks.values())

    @property
    def never_ran(self) -> bool:
        seen = {pair.arm.plugin_ran for pair in self.pairs}
        return False in seen and True not in seen


def decide(case: ArmPairs) -> Decision:
    if not case.pairs:
        return _inconclusive("No pair could be compared.")
    if loss := proven_loss(case.tasks, case.risk):
        return Decision(Verdict.REGRESSED, f"{loss}.")
    by_measure = _by_measure(case)
    if by_measure.verdict is Verdict.REGRESSED:
        return by_measure
    if case.never_ran:
        return _inconclusive("Its plugin was never seen to run, so these runs say nothing of it.")
    if loss := observed_loss(case.tasks):
        reason = f"{loss}. That may be chance, but no saving is credited beside it."
        return _inconclusive(reason, pairs_to_prove_loss(case.tasks, case.risk))
    return _objection(case, by_measure) or by_measure


def _by_measure(case: ArmPairs) -> Decision:
    change, interval = case.effect.change, case.effect.interval
    if not case.passing:
        return _inconclusive("In no pair did both runs pass the gate.")
    if change is None:
        known = _passing_sides(case.passing, case.amount)
        return _inconclusive(f"The baseline's {case.noun} is 0." if known else _unknown(case))
    seen = f"{case.noun.capitalize()} changed by {change:+.1%}"
    over = f"over {counted(case.effect.n, 'pair')}"
    if case.lacking or interval is None:
        reason = f"{seen} {over}, but a verdict takes three passing pairs of each task."
        return _inconclusive(reason, _more_pairs(case, change))
    low, high = interval
    seen = f"{seen} ({low:+.1%} to {high:+.1%}) {over}"
    widest = max(-low, high)
    if high < 0 and widest > _NEGLIGIBLE:
        return Decision(Verdict.IMPROVED, f"{seen}, with no loss of quality.")
    if low > 0 and widest > _NEGLIGIBLE:
        return Decision(Verdict.REGRESSED, f"{seen}.")
    if widest <= NEUTRAL_WITHIN:
        return Decision(Verdict.NEUTRAL, f"{seen}, all within ±{NEUTRAL_WITHIN:.0%}.")
    return _inconclusive(f"{seen}, which may be chance.", _more_pairs(case, change))


def _objection(case: ArmPairs, found: Decision) -> Decision | None:
    """What more pairs would not cure."""
    if found.verdict is Verdict.INCONCLUSIVE:
        return None
    ours = [(case.amount(pair.arm), case.amount(pair.baseline)) for pair in case.passing]
    if any(arm is None and baseline is not None for arm, baseline in ours):
        return _inconclusive(f"Its {case.noun} is unknown in some runs, which may be its highest.")
    total = sum(arm - baseline for arm, baseline in _passing_sides(case.passing, case.amount))
    if found.verdict is Verdict.IMPROVED and total >= 0:
        return _inconclusive(f"It saved on small tasks, but its total {case.noun} did not fall.")
    return None


def _more_pairs(case: ArmPairs, change: float) -> int:
    deviation = stdev(case.shares) if len(case.shares) > 1 else None
    needed = pairs_needed(change, deviation, case.effect.confidence)
    more = max(needed - case.effect.n, case.lacking, 1)
    # Only some of the pairs that are run will count.
    return ceil(more * len(case.pairs) / case.effect.n)


def _unknown(case: ArmPairs) -> str:
    return f"No passing pair has a known {case.noun} on both sides."


def _inconclusive(reason: str, more_pairs: int | None = None) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, reason, more_pairs)

"""From an arm's pairs to its verdict. docs/methodology.md gives the rules, in this order.

No sentence names a task or an arm, so each can be shared.
"""

from math import ceil
from statistics import stdev
from typing import NamedTuple

from ctxstats.core.formatting import counted
from ctxstats.stats.effects import changes, effect_of, passing_sides
from ctxstats.stats.pairs import Amount, Pair
from ctxstats.stats.power import FEWEST_PAIRS, NEUTRAL_WITHIN, pairs_to_settle
from ctxstats.stats.quality import pairs_to_prove_loss, proven_loss, seen_loss
from ctxstats.stats.results import Verdict

_NEGLIGIBLE = 0.01
"""Runs that hardly vary can tell apart two folder names of different lengths."""


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    more_pairs: int | None = None


class Case:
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
        self.changes = changes(tasks, amount)
        self.shares = [share for shares in self.changes.values() for share in shares]
        self.effect = effect_of(self.shares, confidence)
        self.unsolved = [
            task
            for task, pairs in tasks.items()
            if len(pairs) >= FEWEST_PAIRS and not any(pair.both_passed for pair in pairs)
        ]
        self.lacking = sum(
            max(FEWEST_PAIRS - len(shares), 0)
            for task, shares in self.changes.items()
            if task not in self.unsolved
        )
        """Counted pairs still to come before each counted task has three."""

    @property
    def repeated(self) -> bool:
        return all(len(pairs) >= FEWEST_PAIRS for pairs in self.tasks.values())

    @property
    def never_ran(self) -> bool:
        seen = {pair.arm.plugin_ran for pair in self.pairs}
        return False in seen and True not in seen


def ruling(case: Case) -> Ruling:
    if not case.pairs:
        return _open("No pair could be compared.")
    if loss := proven_loss(case.tasks, case.risk):
        return Ruling(Verdict.REGRESSED, f"{loss}.")
    by_measure = _by_measure(case)
    if by_measure.verdict is Verdict.REGRESSED:
        return by_measure
    if case.never_ran:
        return _open("Its plugin was never seen to run, so these runs say nothing of it.")
    if loss := seen_loss(case.tasks):
        reason = f"{loss}. That may be chance, but no saving is credited beside it."
        return _open(reason, pairs_to_prove_loss(case.tasks, case.risk))
    return _doubt(case, by_measure) or by_measure


def _by_measure(case: Case) -> Ruling:
    change, interval = case.effect.change, case.effect.interval
    if not case.passing:
        return _open("In no pair did both runs pass the gate.")
    if change is None:
        known = passing_sides(case.passing, case.amount)
        return _open(f"The baseline's {case.noun} is 0." if known else _unknown(case))
    seen = f"{case.noun.capitalize()} changed by {change:+.1%}"
    over = f"over {counted(case.effect.n, 'pair')}"
    if case.lacking or interval is None:
        reason = f"{seen} {over}, but a verdict takes three passing pairs of each task."
        return _open(reason, _more_pairs(case, change))
    low, high = interval
    seen = f"{seen} ({low:+.1%} to {high:+.1%}) {over}"
    widest = max(-low, high)
    if high < 0 and widest > _NEGLIGIBLE:
        return Ruling(Verdict.IMPROVED, f"{seen}, with no loss of quality.")
    if low > 0 and widest > _NEGLIGIBLE:
        return Ruling(Verdict.REGRESSED, f"{seen}.")
    if widest <= NEUTRAL_WITHIN:
        return Ruling(Verdict.NEUTRAL, f"{seen}, all within ±{NEUTRAL_WITHIN:.0%}.")
    return _open(f"{seen}, which may be chance.", _more_pairs(case, change))


def _doubt(case: Case, found: Ruling) -> Ruling | None:
    """What more pairs would not cure."""
    if found.verdict is Verdict.INCONCLUSIVE:
        return None
    ours = [(case.amount(pair.arm), case.amount(pair.baseline)) for pair in case.passing]
    if any(arm is None and baseline is not None for arm, baseline in ours):
        return _open(f"Its {case.noun} is unknown in some runs, which may be its highest.")
    total = sum(arm - baseline for arm, baseline in passing_sides(case.passing, case.amount))
    if found.verdict is Verdict.IMPROVED and total >= 0:
        return _open(f"It saved on small tasks, but its total {case.noun} did not fall.")
    return None


def _more_pairs(case: Case, change: float) -> int:
    deviation = stdev(case.shares) if len(case.shares) > 1 else None
    needed = pairs_to_settle(change, deviation, case.effect.confidence)
    more = max(needed - case.effect.n, case.lacking, 1)
    # Only some of the pairs that are run will count.
    return ceil(more * len(case.pairs) / case.effect.n)


def _unknown(case: Case) -> str:
    return f"No passing pair has a known {case.noun} on both sides."


def _open(reason: str, more_pairs: int | None = None) -> Ruling:
    return Ruling(Verdict.INCONCLUSIVE, reason, more_pairs)

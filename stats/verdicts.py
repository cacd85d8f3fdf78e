"""Decide an arm's verdict from its pairs.

Quality comes first: a proven loss is a regression, and a sizeable one withholds credit for a
saving. Only then does the named measure decide. While runs remain, every rule is stricter, so that
the early looks add next to nothing to the last one's risk. docs/verdicts.md lists the rules in the
order of `decide`.

No sentence names a task or an arm, so that a shared report can keep them all.
"""

from collections.abc import Collection
from math import ceil
from statistics import stdev
from typing import NamedTuple

from ..core.formatting import counted
from . import quality
from .effects import Sides, effect_of, runaways, shares_of
from .intervals import MIN_PAIRS, NEUTRAL_WITHIN, pairs_needed
from .pairs import Amount, Pair, known_sides, passing_sides
from .results import Verdict

MIN_EARLY_PAIRS = 10

_STRICTER = 5
"""How many times smaller the risk is at an early look, or beside an arm's runaways."""
_UNSEEN_RUNAWAY = 2
"""What one runaway adds, in usual runs. An early saving must hold if one is still to come."""
_EARLY_POSSIBLE_LOSS = 0.25
_NEGLIGIBLE = 0.01
"""A change this small is neutral even if significant: a longer folder name could cause it."""


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    more_pairs: int | None = None


class ArmPairs:
    """One arm's comparable pairs by task, and what they show of one measure."""

    def __init__(
        self,
        tasks: dict[str, list[Pair]],
        amount: Amount,
        noun: str,
        confidence: float,
        *,
        is_early: bool = False,
    ) -> None:
        self.tasks, self.amount, self.noun, self.is_early = tasks, amount, noun, is_early
        self.risk = (1 - confidence) / (_STRICTER if is_early else 1)
        self.pairs = [pair for pairs in tasks.values() for pair in pairs]
        self.passing = [pair for pair in self.pairs if pair.both_passed]
        self.sides = {task: passing_sides(pairs, amount) for task, pairs in tasks.items()}
        self.shares = shares_of(self.sides.values())
        self.effect = effect_of(self.shares, 1 - self.risk)
        self.quality = quality.pass_rate_change(self.pairs)

    @property
    def repeated(self) -> bool:
        """Whether every task was run several times."""
        return all(len(pairs) >= MIN_PAIRS for pairs in self.tasks.values())

    @property
    def never_ran(self) -> bool:
        """Whether the plugin could have been seen to run, and never was."""
        seen = {pair.arm.plugin_ran for pair in self.pairs}
        return False in seen and True not in seen


def decide(arm: ArmPairs) -> Decision:
    if not arm.pairs:
        return _inconclusive("No pair could be compared.")
    if loss := quality.proven_loss(arm.tasks.values(), arm.risk):
        return Decision(Verdict.REGRESSED, f"{loss}.")
    by_measure = _by_measure(arm)
    if by_measure.verdict is Verdict.REGRESSED and not _total_disagrees(arm, Verdict.REGRESSED):
        return by_measure
    if arm.never_ran:
        return _inconclusive("Its plugin was never seen to run, so these runs say nothing of it.")
    if loss := quality.observed_loss(arm.pairs):
        reason = f"{loss}. That may be chance, but no saving is credited beside it."
        return _inconclusive(reason, quality.pairs_to_prove_loss(arm.pairs, arm.risk))
    if by_measure.verdict is Verdict.INCONCLUSIVE:
        return by_measure
    objection = _objection(arm, by_measure.verdict) or _too_early(arm, by_measure.verdict)
    return _inconclusive(f"{_seen(arm)}, but {objection}.") if objection else by_measure


def _seen(arm: ArmPairs) -> str:
    interval = " ({:+.1%} to {:+.1%})".format(*arm.effect.interval) if arm.effect.interval else ""
    over = counted(arm.effect.n, "pair")
    return f"{arm.noun.capitalize()} changed by {arm.effect.change:+.1%}{interval} over {over}"


def _by_measure(arm: ArmPairs) -> Decision:
    """Return the verdict that the named measure alone would give."""
    if not arm.passing:
        return _inconclusive("In no pair did both runs pass the gate.")
    if arm.effect.change is None:
        unknown = f"No passing pair has a known {arm.noun} on both sides."
        known = any(arm.sides.values())
        return _inconclusive(f"The baseline's {arm.noun} is 0." if known else unknown)
    seen, least = _seen(arm), MIN_EARLY_PAIRS if arm.is_early else MIN_PAIRS
    if arm.effect.n < least or arm.effect.interval is None:
        verdict = "a verdict before the last run" if arm.is_early else "a verdict"
        return _inconclusive(
            f"{seen}, but {verdict} takes {least} passing pairs.", _more_pairs(arm)
        )
    if untried := sum(not pairs for pairs in arm.tasks.values()):
        return _inconclusive(f"{seen}, but {counted(untried, 'task')} had no pair.", untried)
    low, high = arm.effect.interval
    largest = max(-low, high)
    if high < 0 and largest > _NEGLIGIBLE:
        return Decision(Verdict.IMPROVED, f"{seen}.")
    if low > 0 and largest > _NEGLIGIBLE:
        return Decision(Verdict.REGRESSED, f"{seen}.")
    if largest <= NEUTRAL_WITHIN:
        return Decision(Verdict.NEUTRAL, f"{seen}, all within ±{NEUTRAL_WITHIN:.0%}.")
    return _inconclusive(f"{seen}, which may be chance.", _more_pairs(arm))


def _objection(arm: ArmPairs, verdict: Verdict) -> str | None:
    """Return why the interval may mislead, if it may."""
    amounts = [(arm.amount(pair.arm), arm.amount(pair.baseline)) for pair in arm.passing]
    if any(own is None and baseline is not None for own, baseline in amounts):
        return f"its {arm.noun} is unknown in some runs, which may be its highest"
    if disagreement := _total_disagrees(arm, verdict) or _failures_cost_more(arm, verdict):
        return disagreement
    if verdict is not Verdict.IMPROVED:
        return None
    every = [known_sides(pairs, arm.amount) for pairs in arm.tasks.values()]
    return _runaway_doubt(arm.sides.values(), arm.risk) or _runaway_doubt(every, arm.risk)


def _runaway_doubt(tasks: Collection[Sides], risk: float) -> str | None:
    own, baselines = runaways(tasks)
    strict = effect_of(shares_of(tasks), 1 - risk / _STRICTER).interval
    if own > baselines and strict and strict[1] >= 0:
        return f"{own} of its runs ran away, against {baselines}, and a few more would undo that"
    return None


def _total_disagrees(arm: ArmPairs, verdict: Verdict) -> str | None:
    """Return how the passing pairs' total, in which large tasks weigh more, belies the verdict."""
    own, baseline = _totals(arm.passing, arm.amount)
    if verdict is Verdict.IMPROVED and own >= baseline:
        return f"it saved on small tasks, and its total {arm.noun} did not fall"
    if verdict is Verdict.REGRESSED and own <= baseline:
        return f"it saved on large tasks, and its total {arm.noun} did not rise"
    if verdict is Verdict.NEUTRAL and abs(own - baseline) > NEUTRAL_WITHIN * baseline:
        return f"large tasks changed its total {arm.noun} by {own / baseline - 1:+.1%}"
    return None


def _failures_cost_more(arm: ArmPairs, verdict: Verdict) -> str | None:
    """Return how failed runs undo a saving, if they do: a runaway often ends in failure."""
    known = [pair for pair in arm.pairs if pair.sides(arm.amount)]
    own, baseline = _totals(known, arm.amount)
    # An arm that passes more often may spend that much more, since giving up is cheap.
    passes = sum(pair.arm.passed for pair in known) / sum(pair.baseline.passed for pair in known)
    if verdict is Verdict.IMPROVED and own >= baseline * max(passes, 1):
        return f"with failed runs too, its total {arm.noun} changed by {own / baseline - 1:+.1%}"
    return None


def _totals(pairs: list[Pair], amount: Amount) -> tuple[float, float]:
    sides = known_sides(pairs, amount)
    return sum(own for own, _ in sides), sum(baseline for _, baseline in sides)


def _too_early(arm: ArmPairs, verdict: Verdict) -> str | None:
    """Return why the runs that remain could still overturn a verdict, if they could."""
    if not (arm.is_early and arm.quality and arm.effect.interval):
        return None
    if quality.observed_loss(arm.pairs, 0) or arm.quality.possible_loss > _EARLY_POSSIBLE_LOSS:
        return "it is too early to rule out a loss of quality"
    if verdict is Verdict.IMPROVED and arm.effect.interval[1] + _UNSEEN_RUNAWAY / arm.effect.n >= 0:
        return "one runaway in the runs that remain could undo that"
    return None


def _more_pairs(arm: ArmPairs) -> int:
    """Estimate how many more pairs must be run to reach a verdict at the last look."""
    deviation = stdev(arm.shares) if len(arm.shares) >= MIN_PAIRS else None
    confidence = 1 - arm.risk * (_STRICTER if arm.is_early else 1)
    needed = pairs_needed(arm.effect.change or 0, deviation, confidence)
    # Only some of the pairs that are run will count.
    return ceil(max(needed - arm.effect.n, 1) * len(arm.pairs) / arm.effect.n)


def _inconclusive(reason: str, more_pairs: int | None = None) -> Decision:
    return Decision(Verdict.INCONCLUSIVE, reason, more_pairs)


def planned_looks(tasks: int, repeats: int) -> list[int]:
    """Return the repeats after which an arm may stop: a quarter, half and three quarters in."""
    after = sorted({ceil(repeats * quarter / 4) for quarter in (1, 2, 3)})
    return [each for each in after if each < repeats and each * tasks >= MIN_EARLY_PAIRS]

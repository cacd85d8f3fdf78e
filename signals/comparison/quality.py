"""Whether an arm did the tasks worse. A loss that is seen denies credit; one proven condemns."""

from collections.abc import Sequence

from ..wording import counted
from .pairs import QUALITY, TESTS, Pair, passed_at_once
from .power import FEWEST_PAIRS
from .results import Verdict
from .statistics import chance_of_losing

_MOST_PAIRS = 1_000


def proven_loss(tasks: dict[str, list[Pair]], risk: float) -> str | None:
    pairs = _all(tasks)
    if _proven(*_lost_and_won(pairs), len(pairs), risk):
        return f"It passed the gate {_tally(pairs)}"
    for own in tasks.values():
        if _lost_and_won(own)[0] == len(own) >= FEWEST_PAIRS:
            return f"On one task it passed the gate {_tally(own)}"
    return None


def seen_loss(tasks: dict[str, list[Pair]]) -> str | None:
    """Task by task, so that a gain on one does not hide a loss on another."""
    for pairs in tasks.values():
        lost, won = _lost_and_won(pairs)
        if lost > won:
            return f"{'On one task it' if len(tasks) > 1 else 'It'} passed the gate {_tally(pairs)}"
    pairs = _all(tasks)
    if sum(pair.difference(passed_at_once) or 0 for pair in pairs) < 0:
        return "It passed at the first attempt less often than the baseline"
    if round(sum(pair.difference(QUALITY[TESTS]) or 0 for pair in pairs), 9) < 0:
        return "It passed fewer of the gate's single tests than the baseline"
    if sum(pair.arm.timed_out - pair.baseline.timed_out for pair in pairs) > 0:
        return "It ran out of time more often than the baseline"
    return None


def pairs_to_prove_loss(tasks: dict[str, list[Pair]], risk: float) -> int | None:
    """How many more, if it goes on losing and winning at these rates."""
    pairs = _all(tasks)
    (lost, won), n = _lost_and_won(pairs), len(pairs)
    for total in range(n + 1, _MOST_PAIRS) if lost > won else ():
        if _proven(lost * total // n, won * total // n, total, risk):
            return total - n
    return None


def _proven(lost: int, won: int, pairs: int, risk: float) -> bool:
    # Equal arms lose all of three pairs once in 64 times at worst, however flaky the gate.
    return lost == pairs >= FEWEST_PAIRS or chance_of_losing(lost, won) <= risk


def _lost_and_won(pairs: Sequence[Pair]) -> tuple[int, int]:
    outcomes = [pair.outcome for pair in pairs]
    return outcomes.count(Verdict.REGRESSED), outcomes.count(Verdict.IMPROVED)


def _all(tasks: dict[str, list[Pair]]) -> list[Pair]:
    return [pair for pairs in tasks.values() for pair in pairs]


def _tally(pairs: Sequence[Pair]) -> str:
    ours, theirs = sum(p.arm.passed for p in pairs), sum(p.baseline.passed for p in pairs)
    return f"in {ours} of {counted(len(pairs), 'run')}, and the baseline in {theirs}"

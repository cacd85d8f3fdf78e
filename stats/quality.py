"""Whether an arm did the tasks worse. A loss that is seen denies credit; one proven condemns."""

from collections.abc import Sequence

from ctxstats.core.formatting import counted
from ctxstats.stats.pairs import QUALITY, TESTS, Amount, Pair, passed, passed_at_once
from ctxstats.stats.power import FEWEST_PAIRS
from ctxstats.stats.statistics import chance_of_losing

_MOST_PAIRS = 1_000
_SCORES: tuple[Amount, ...] = (passed, passed_at_once, QUALITY[TESTS])
"""On each, a pair is lost if the arm scores less than the baseline, and won if more."""


def proven_loss(tasks: dict[str, list[Pair]], risk: float) -> str | None:
    pairs = _all(tasks)
    for score in _SCORES:
        if _proven(*_lost_and_won(pairs, score), len(pairs), risk):
            return f"It {_tally(pairs, score)}"
        for own in tasks.values():
            if _lost_and_won(own, score)[0] == len(own) >= FEWEST_PAIRS:
                return f"On one task it {_tally(own, score)}"
    return None


def seen_loss(tasks: dict[str, list[Pair]]) -> str | None:
    """Task by task, so that a gain on one does not hide a loss on another."""
    for pairs in tasks.values():
        lost, won = _lost_and_won(pairs, passed)
        if lost > won:
            return f"{'On one task it' if len(tasks) > 1 else 'It'} {_tally(pairs, passed)}"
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
    tallies = {_lost_and_won(pairs, score) for score in _SCORES}
    losing, n = [(lost, won) for lost, won in tallies if lost > won], len(pairs)
    for total in range(n + 1, _MOST_PAIRS) if losing else ():
        if any(_proven(lost * total // n, won * total // n, total, risk) for lost, won in losing):
            return total - n
    return None


def _proven(lost: int, won: int, pairs: int, risk: float) -> bool:
    # Equal arms lose all of three pairs once in 64 times at worst, however flaky the gate.
    return lost == pairs >= FEWEST_PAIRS or chance_of_losing(lost, won) <= risk


def _lost_and_won(pairs: Sequence[Pair], score: Amount) -> tuple[int, int]:
    differences = [pair.difference(score) or 0 for pair in pairs]
    return sum(each < 0 for each in differences), sum(each > 0 for each in differences)


def _all(tasks: dict[str, list[Pair]]) -> list[Pair]:
    return [pair for pairs in tasks.values() for pair in pairs]


def _tally(pairs: Sequence[Pair], score: Amount) -> str:
    if score is QUALITY[TESTS]:
        lost, won = _lost_and_won(pairs, score)
        of = counted(len(pairs), "pair")
        return f"passed fewer of the gate's single tests in {lost} of {of}, and more in {won}"
    ours = sum(bool(score(pair.arm)) for pair in pairs)
    theirs = sum(bool(score(pair.baseline)) for pair in pairs)
    what = "the gate" if score is passed else "at the first attempt"
    return f"passed {what} in {ours} of {counted(len(pairs), 'run')}, and the baseline in {theirs}"

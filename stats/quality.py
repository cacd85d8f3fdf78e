"""Judges whether an arm's work is worse than the baseline's, over the whole suite.

Gates fail by chance, so one task's bad luck proves nothing. An arm loses a pair where it scores
below the baseline, and what counts is how many more pairs it loses than it wins.
"""

from collections.abc import Collection, Sequence

from ..core.formatting import counted
from .intervals import MIN_PAIRS, share_difference_interval, sign_test
from .pairs import QUALITY, TESTS, Amount, Pair, passed, passed_at_once
from .results import Quality

TOLERATED_LOSS = 0.05
"""No saving is credited to an arm that loses, net, more than this share of its pairs."""

_MAX_PAIRS = 1_000
_SCORES: dict[Amount, str] = {
    passed: "passed the gate",
    passed_at_once: "passed at the first attempt",
    QUALITY[TESTS]: "passed fewer of the gate's single tests",
    (lambda run: float(not run.timed_out)): "finished in time",
}


def pass_rate_change(pairs: Sequence[Pair]) -> Quality | None:
    """Return the change in the share of runs that pass the gate, with its 95% interval."""
    if not pairs:
        return None
    lost, won = _lost_and_won(pairs, passed)
    low, high = share_difference_interval(won, lost, len(pairs))
    return Quality((won - lost) / len(pairs), (low, high), possible_loss=max(-low, 0))


def proven_loss(tasks: Collection[Sequence[Pair]], risk: float) -> str | None:
    """Describe a loss that chance is unlikely to explain, or return None."""
    pairs = [pair for own in tasks for pair in own]
    for score in _SCORES:
        lost, won = _lost_and_won(pairs, score)
        if _is_significant(lost, won, len(pairs), risk):
            return f"It {_describe(pairs, score)}"
        # How often this suite's gates decide a pair against one side, with all of it put to luck.
        chance = (lost + won) / (2 * len(pairs))
        for own in tasks if lost >= MIN_PAIRS else ():
            is_broken = _lost_and_won(own, score)[0] == len(own) >= MIN_PAIRS
            if is_broken and len(tasks) * chance ** len(own) <= risk:
                return f"On one task it {_describe(own, score)}"
    return None


def observed_loss(pairs: Sequence[Pair], tolerated: float = TOLERATED_LOSS) -> str | None:
    """Describe a loss that is too large to set a saving against, though it may be chance."""
    for score in _SCORES:
        lost, won = _lost_and_won(pairs, score)
        if lost - won > tolerated * len(pairs):
            return f"It {_describe(pairs, score)}"
    return None


def pairs_to_prove_loss(pairs: Sequence[Pair], risk: float) -> int | None:
    """Return how many more pairs would prove the loss, if wins and losses keep their rates."""
    counts = {_lost_and_won(pairs, score) for score in _SCORES}
    losing, n = [(lost, won) for lost, won in counts if lost > won], len(pairs)
    for total in range(n + 1, _MAX_PAIRS) if losing else ():
        for lost, won in losing:
            if _is_significant(lost * total // n, won * total // n, total, risk):
                return total - n
    return None


def _is_significant(lost: int, won: int, pairs: int, risk: float) -> bool:
    # Equal arms lose all of three pairs once in 64 times at worst, however flaky the gate.
    return lost == pairs >= MIN_PAIRS or (lost > won and sign_test(lost, won) <= risk)


def _lost_and_won(pairs: Sequence[Pair], score: Amount) -> tuple[int, int]:
    differences = [pair.difference(score) or 0 for pair in pairs]
    return sum(each < 0 for each in differences), sum(each > 0 for each in differences)


def _describe(pairs: Sequence[Pair], score: Amount) -> str:
    if score is QUALITY[TESTS]:
        lost, won = _lost_and_won(pairs, score)
        return f"{_SCORES[score]} in {lost} of {counted(len(pairs), 'pair')}, and more in {won}"
    arm = sum(bool(score(pair.arm)) for pair in pairs)
    baseline = sum(bool(score(pair.baseline)) for pair in pairs)
    runs = counted(len(pairs), "run")
    return f"{_SCORES[score]} in {arm} of {runs}, and the baseline in {baseline}"

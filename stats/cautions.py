"""What a reader should know beside a verdict. No sentence names a task or an arm."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ctxstats.core.formatting import counted
from ctxstats.signals.gaps import added_reasons
from ctxstats.stats.pairs import COST, OUTPUT, SAVINGS, Pair
from ctxstats.stats.results import Verdict
from ctxstats.stats.verdicts import Case

_MOST_REGRESSED = 0.05


def cautions(case: Case, left_out: Sequence[Pair]) -> list[str]:
    return [*_of_plugin(case), *_of_quality(case), *_of_amounts(case), *_of_left_out(left_out)]


def _of_plugin(case: Case) -> Iterator[str]:
    idle = sum(pair.arm.plugin_ran is False for pair in case.pairs)
    if case.never_ran:
        yield "The arm's plugin never ran: no hook, tool or skill of it was seen."
    elif idle:
        yield f"The arm's plugin was not seen to run in {idle} of {len(case.pairs)} runs."
    if _total_change(case.pairs, "runtime.ctx_substitution_rate") > 0:
        yield (
            "Its hooks rewrote or redirected calls. Redirected ones never count as failed, which "
            "flatters its failed commands, error rate and avoidable waste, but not its tokens or "
            "cost."
        )


def _of_quality(case: Case) -> Iterator[str]:
    pairs = case.pairs
    lost = sum(pair.outcome is Verdict.REGRESSED for pair in pairs)
    if lost > _MOST_REGRESSED * len(pairs):
        yield (
            f"{lost} of {counted(len(pairs), 'pair')} regressed ({lost / len(pairs):.0%}): "
            "the baseline passed the gate and the arm did not."
        )
    ours, theirs = sum(p.arm.timed_out for p in pairs), sum(p.baseline.timed_out for p in pairs)
    if ours or theirs:
        yield f"Runs that timed out: {ours} of the arm's and {theirs} of the baseline's."
    if case.unsolved and case.passing:
        tasks = counted(len(case.unsolved), "task")
        yield f"The change leaves out {tasks} on which the two arms never both passed."


def _of_amounts(case: Case) -> Iterator[str]:
    output, cost = (_relative(case.passing, name) for name in (OUTPUT, COST))
    if output < 0 < cost:
        yield f"Output fell by {-output:.1%}, but total cost rose by {cost:.1%}."
    if cost < 0 < (overall := _relative(case.pairs, COST)):
        yield f"Cost fell where both runs passed, but rose by {overall:.1%} with failed runs too."
    if unknown := sum(not pair.sides(case.amount) for pair in case.passing):
        yield (
            f"The {case.noun} is unknown in {counted(unknown, 'passing pair')}: a model has no "
            "price under [prices] in config.toml, or a log is incomplete."
        )
    ours = [pair.arm for pair in case.pairs if pair.arm.lower_bound]
    theirs = [pair.baseline for pair in case.pairs if pair.baseline.lower_bound]
    if reasons := added_reasons(each for run in ours + theirs for each in run.lower_bound_reasons):
        yield (
            f"The cost is only a lower bound in {len(ours)} of the arm's runs and {len(theirs)} "
            f"of the baseline's, and is not compared: {'; '.join(each.text for each in reasons)}."
        )


def _of_left_out(pairs: Sequence[Pair]) -> Iterator[str]:
    causes = Counter(pair.outside_failure for pair in pairs if pair.outside_failure)
    for cause, n in sorted(causes.items()):
        yield f"Left out {counted(n, 'pair')} for an outside failure: {cause.replace('_', ' ')}."
    if n := len(pairs) - causes.total():
        yield f"Left out {counted(n, 'pair')} in which the two arms ran different models."


def _relative(pairs: Sequence[Pair], name: str) -> float:
    """The change in the total, to the precision that is shown; 0 where there is none to tell."""
    sides = [both for pair in pairs if (both := pair.sides(SAVINGS[name]))]
    baseline = sum(theirs for _, theirs in sides)
    return round(sum(ours for ours, _ in sides) / baseline - 1, 3) if baseline else 0


def _total_change(pairs: Sequence[Pair], name: str) -> float:
    return sum(p.arm.readings.get(name, 0) - p.baseline.readings.get(name, 0) for p in pairs)

"""Compare each arm of a benchmark with the baseline: its verdict, deltas and warnings."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from ..core.formatting import counted
from ..signals.gaps import added_reasons
from .deltas import deltas
from .effects import effect_of, shares_of
from .intervals import confidence_for
from .pairs import (
    CALLS,
    COST,
    OUTPUT,
    SAVINGS,
    SECONDS,
    TOKENS,
    Pair,
    own_measure,
)
from .results import BASELINE, ArmResult, Effect, Run, TaskResult, Verdict
from .verdicts import ArmPairs, decide

_MAX_REGRESSED_SHARE = 0.05

MEASURES = {
    "cost": COST,
    "tokens": TOKENS,
    "output_tokens": OUTPUT,
    "tool_calls": CALLS,
    "seconds": SECONDS,
}
"""The values of a suite's `measure`, each with its key in `deltas`. Less is better."""

_NOUNS = {
    COST: "cost",
    TOKENS: "token count",
    OUTPUT: "output",
    CALLS: "call count",
    SECONDS: "time",
}
_TASKS_TO_GENERALISE = 5
_OUTCOMES = (Verdict.IMPROVED, Verdict.NEUTRAL, Verdict.REGRESSED)


def compare_arms(
    runs: Sequence[Run], measure: str, unfinished: Collection[str] = (), baseline: str = BASELINE
) -> dict[str, ArmResult]:
    """Return each arm's result, by name. A run whose partner has not run yet is ignored.

    `measure` is one of `MEASURES`, or of the runs' own. The `unfinished` arms have not had all
    their planned runs, and are judged as at an early look.
    """
    arms = pairs_by_arm(runs, baseline)
    return {
        arm: _result(group_by_task(pairs, measure, len(arms), is_early=arm in unfinished), pairs)
        for arm, pairs in arms.items()
    }


def pairs_by_arm(runs: Sequence[Run], baseline: str = BASELINE) -> dict[str, list[Pair]]:
    """Pair each arm's runs with the baseline's. If a run was done twice, the later one counts."""
    latest = {(run.arm, run.task, run.repeat): run for run in runs}
    arms: dict[str, list[Pair]] = {run.arm: [] for run in runs if run.arm != baseline}
    for (arm, task, repeat), run in latest.items():
        if arm != baseline and (other := latest.get((baseline, task, repeat))):
            arms[arm].append(Pair(run, other))
    return arms


def group_by_task(
    pairs: Sequence[Pair], measure: str, arms: int, *, is_early: bool = False
) -> ArmPairs:
    """Group one arm's comparable pairs by task. `arms` is how many arms share the 5% risk."""
    tasks: dict[str, list[Pair]] = {pair.arm.task: [] for pair in pairs}
    for pair in pairs:
        if pair.comparable:
            tasks[pair.arm.task].append(pair)
    name = MEASURES.get(measure)
    amount, noun = (SAVINGS[name], _NOUNS[name]) if name else (own_measure(measure), "the measure")
    return ArmPairs(tasks, amount, noun, confidence_for(arms), is_early=is_early)


def _result(group: ArmPairs, pairs: Sequence[Pair]) -> ArmResult:
    left_out = [pair for pair in pairs if not pair.comparable]
    verdict, reason, more_pairs = decide(group)
    outcomes = Counter(pair.outcome for pair in group.pairs)
    return ArmResult(
        verdict=verdict,
        evidence="repeated" if group.pairs and group.repeated else "first pass",
        reason=reason,
        pairs=len(group.pairs),
        counted_pairs=len(group.passing),
        left_out_pairs=len(left_out),
        passed=sum(pair.arm.passed for pair in group.pairs),
        baseline_passed=sum(pair.baseline.passed for pair in group.pairs),
        effect=group.effect,
        effect_over_tasks=_over_tasks(group),
        quality=group.quality,
        more_pairs_needed=more_pairs,
        more_usd=_cost_of_pairs(group, more_pairs),
        outcomes={outcome.value: outcomes[outcome] for outcome in _OUTCOMES},
        # No warning names a task or an arm, so that a shared report can keep them all.
        warnings=[
            *_plugin_warnings(group),
            *_quality_warnings(group),
            *_amount_warnings(group),
            *_left_out_warnings(left_out),
        ],
        tasks={task: _task_result(group, task) for task in group.tasks},
        deltas=deltas(group.pairs),
    )


def _cost_of_pairs(group: ArmPairs, count: int | None) -> float | None:
    costs = [sum(both) for pair in group.pairs if (both := pair.sides(SAVINGS[COST]))]
    return round(count * fmean(costs), 6) if count and costs else None


def _task_result(group: ArmPairs, task: str) -> TaskResult:
    pairs = group.tasks[task]
    return TaskResult(
        pairs=len(pairs),
        counted_pairs=sum(pair.both_passed for pair in pairs),
        passed=sum(pair.arm.passed for pair in pairs),
        baseline_passed=sum(pair.baseline.passed for pair in pairs),
        effect=effect_of(shares_of([group.sides[task]]), group.effect.confidence),
    )


def _over_tasks(group: ArmPairs) -> Effect | None:
    """Return the effect over the tasks' means, if there are enough tasks to generalise."""
    means = [fmean(shares) for sides in group.sides.values() if (shares := shares_of([sides]))]
    return effect_of(means, group.effect.confidence) if len(means) >= _TASKS_TO_GENERALISE else None


def _plugin_warnings(group: ArmPairs) -> Iterator[str]:
    idle = sum(pair.arm.plugin_ran is False for pair in group.pairs)
    if group.never_ran:
        yield "The arm's plugin never ran: no hook, tool or skill of it was seen."
    elif idle:
        yield f"The arm's plugin was not seen to run in {idle} of {len(group.pairs)} runs."
    rate = "runtime.ctx_substitution_rate"
    if sum(p.arm.readings.get(rate, 0) - p.baseline.readings.get(rate, 0) for p in group.pairs) > 0:
        yield (
            "Its hooks rewrote or redirected calls. Redirected ones never count as failed, which "
            "flatters its failed commands, error rate and avoidable waste, but not its tokens or "
            "cost."
        )


def _quality_warnings(group: ArmPairs) -> Iterator[str]:
    pairs = group.pairs
    lost = sum(pair.outcome is Verdict.REGRESSED for pair in pairs)
    won = sum(pair.outcome is Verdict.IMPROVED for pair in pairs)
    if lost > _MAX_REGRESSED_SHARE * len(pairs):
        yield (
            f"{lost} of {counted(len(pairs), 'pair')} regressed ({lost / len(pairs):.0%}): "
            f"the baseline passed the gate and the arm did not. In {won} it was the other way."
        )
    arm, baseline = sum(p.arm.timed_out for p in pairs), sum(p.baseline.timed_out for p in pairs)
    if arm or baseline:
        yield f"Runs that timed out: {arm} of the arm's and {baseline} of the baseline's."
    unsolved = sum(not any(p.both_passed for p in own) for own in group.tasks.values() if own)
    if unsolved and group.passing:
        tasks = counted(unsolved, "task")
        yield f"The change leaves out {tasks} on which the two arms never both passed."


def _amount_warnings(group: ArmPairs) -> Iterator[str]:
    output, cost = (_relative_change(group.passing, name) for name in (OUTPUT, COST))
    if output < 0 < cost:
        yield f"Output fell by {-output:.1%}, but total cost rose by {cost:.1%}."
    if cost < 0 < (overall := _relative_change(group.pairs, COST)):
        yield f"Cost fell where both runs passed, but rose by {overall:.1%} with failed runs too."
    if unknown := sum(not pair.sides(group.amount) for pair in group.passing):
        yield (
            f"The {group.noun} is unknown in {counted(unknown, 'passing pair')}: a model has no "
            "price under [prices] in config.toml, or a log or a table is incomplete."
        )
    arm = [pair.arm for pair in group.pairs if pair.arm.lower_bound]
    baseline = [pair.baseline for pair in group.pairs if pair.baseline.lower_bound]
    if reasons := added_reasons(each for run in arm + baseline for each in run.lower_bound_reasons):
        yield (
            f"The cost is only a lower bound in {len(arm)} of the arm's runs and {len(baseline)} "
            f"of the baseline's, and is not compared: {'; '.join(each.text for each in reasons)}."
        )


def _left_out_warnings(pairs: Sequence[Pair]) -> Iterator[str]:
    causes = Counter(pair.outside_failure for pair in pairs if pair.outside_failure)
    for cause, n in sorted(causes.items()):
        yield f"Left out {counted(n, 'pair')} for an outside failure: {cause.replace('_', ' ')}."
    if n := len(pairs) - causes.total():
        yield f"Left out {counted(n, 'pair')} in which the two arms ran different models."


def _relative_change(pairs: Sequence[Pair], name: str) -> float:
    """Return the change in a total as a share, rounded as it is shown, or 0 if unknown."""
    sides = [both for pair in pairs if (both := pair.sides(SAVINGS[name]))]
    baseline = sum(each for _, each in sides)
    return round(sum(arm for arm, _ in sides) / baseline - 1, 3) if baseline else 0

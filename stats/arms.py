"""Each arm of an experiment against the baseline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from ctxstats.core.formatting import counted
from ctxstats.signals.gaps import added_reasons
from ctxstats.stats.deltas import deltas
from ctxstats.stats.intervals import confidence_for
from ctxstats.stats.pairs import CALLS, COST, OUTPUT, SAVINGS, SECONDS, TOKENS, Pair
from ctxstats.stats.results import BASELINE, ArmResult, Effect, Run, TaskResult, Verdict
from ctxstats.stats.verdicts import ArmPairs, decide, effect_of

_MAX_REGRESSED_SHARE = 0.05


def _warnings(case: ArmPairs, left_out: Sequence[Pair]) -> list[str]:
    return [
        *_plugin_warnings(case),
        *_quality_warnings(case),
        *_amount_warnings(case),
        *_left_out_warnings(left_out),
    ]


def _plugin_warnings(case: ArmPairs) -> Iterator[str]:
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


def _quality_warnings(case: ArmPairs) -> Iterator[str]:
    pairs = case.pairs
    lost = sum(pair.outcome is Verdict.REGRESSED for pair in pairs)
    if lost > _MAX_REGRESSED_SHARE * len(pairs):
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


def _amount_warnings(case: ArmPairs) -> Iterator[str]:
    output, cost = (_relative_change(case.passing, name) for name in (OUTPUT, COST))
    if output < 0 < cost:
        yield f"Output fell by {-output:.1%}, but total cost rose by {cost:.1%}."
    if cost < 0 < (overall := _relative_change(case.pairs, COST)):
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


def _left_out_warnings(pairs: Sequence[Pair]) -> Iterator[str]:
    causes = Counter(pair.outside_failure for pair in pairs if pair.outside_failure)
    for cause, n in sorted(causes.items()):
        yield f"Left out {counted(n, 'pair')} for an outside failure: {cause.replace('_', ' ')}."
    if n := len(pairs) - causes.total():
        yield f"Left out {counted(n, 'pair')} in which the two arms ran different models."


def _relative_change(pairs: Sequence[Pair], name: str) -> float:
    """The change in the total, to the precision that is shown; 0 where there is none to tell."""
    sides = [both for pair in pairs if (both := pair.sides(SAVINGS[name]))]
    baseline = sum(theirs for _, theirs in sides)
    return round(sum(ours for ours, _ in sides) / baseline - 1, 3) if baseline else 0


def _total_change(pairs: Sequence[Pair], name: str) -> float:
    return sum(p.arm.readings.get(name, 0) - p.baseline.readings.get(name, 0) for p in pairs)


MEASURES = {
    "cost": COST,
    "tokens": TOKENS,
    "output_tokens": OUTPUT,
    "tool_calls": CALLS,
    "seconds": SECONDS,
}
"""What a suite's `measure` may name, and its key in `deltas`. Less of each is better."""

_NOUNS = {
    COST: "cost",
    TOKENS: "token count",
    OUTPUT: "output",
    CALLS: "call count",
    SECONDS: "time",
}
_TASKS_TO_GENERALISE = 5
_OUTCOMES = (Verdict.IMPROVED, Verdict.NEUTRAL, Verdict.REGRESSED)


def compare_arms(runs: Sequence[Run], measure: str) -> dict[str, ArmResult]:
    """`measure` is a key of `MEASURES`. A run whose partner is yet to come waits."""
    arms = pairs_by_arm(runs)
    return {
        arm: _result(
            group_by_task(pairs, measure, len(arms)), [p for p in pairs if not p.comparable]
        )
        for arm, pairs in arms.items()
    }


def pairs_by_arm(runs: Sequence[Run]) -> dict[str, list[Pair]]:
    """Of a run that was done twice, the later stands."""
    latest = {(run.arm, run.task, run.repeat): run for run in runs}
    arms: dict[str, list[Pair]] = {run.arm: [] for run in runs if run.arm != BASELINE}
    for (arm, task, repeat), run in latest.items():
        if arm != BASELINE and (baseline := latest.get((BASELINE, task, repeat))):
            arms[arm].append(Pair(run, baseline))
    return arms


def group_by_task(pairs: Sequence[Pair], measure: str, arms: int) -> ArmPairs:
    tasks: dict[str, list[Pair]] = {pair.arm.task: [] for pair in pairs}
    for pair in pairs:
        if pair.comparable:
            tasks[pair.arm.task].append(pair)
    name = MEASURES[measure]
    return ArmPairs(tasks, SAVINGS[name], _NOUNS[name], confidence_for(arms))


def _result(case: ArmPairs, left_out: Sequence[Pair]) -> ArmResult:
    verdict, reason, more_pairs = decide(case)
    outcomes = Counter(pair.outcome for pair in case.pairs)
    return ArmResult(
        verdict=verdict,
        evidence="repeated" if case.pairs and case.repeated else "first pass",
        reason=reason,
        pairs=len(case.pairs),
        counted_pairs=len(case.passing),
        left_out_pairs=len(left_out),
        passed=sum(pair.arm.passed for pair in case.pairs),
        baseline_passed=sum(pair.baseline.passed for pair in case.pairs),
        effect=case.effect,
        effect_over_tasks=_over_tasks(case),
        more_pairs_needed=more_pairs,
        outcomes={outcome.value: outcomes[outcome] for outcome in _OUTCOMES},
        warnings=_warnings(case, left_out),
        tasks={task: _task_result(case, task) for task in case.tasks},
        deltas=deltas(case.pairs),
    )


def _task_result(case: ArmPairs, task: str) -> TaskResult:
    pairs = case.tasks[task]
    return TaskResult(
        pairs=len(pairs),
        counted_pairs=sum(pair.both_passed for pair in pairs),
        passed=sum(pair.arm.passed for pair in pairs),
        baseline_passed=sum(pair.baseline.passed for pair in pairs),
        effect=effect_of(case.changes[task], case.effect.confidence),
    )


def _over_tasks(case: ArmPairs) -> Effect | None:
    means = [fmean(shares) for shares in case.changes.values() if shares]
    return effect_of(means, case.effect.confidence) if len(means) >= _TASKS_TO_GENERALISE else None

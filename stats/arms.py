"""Each arm of an experiment against the baseline."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ctxstats.stats.cautions import cautions
from ctxstats.stats.deltas import deltas
from ctxstats.stats.effects import effect_of
from ctxstats.stats.pairs import CALLS, COST, OUTPUT, SAVINGS, SECONDS, TOKENS, Pair
from ctxstats.stats.results import BASELINE, ArmResult, Effect, Run, TaskResult, Verdict
from ctxstats.stats.statistics import confidence_for
from ctxstats.stats.verdicts import Case, ruling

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
        arm: _result(case_of(pairs, measure, len(arms)), [p for p in pairs if not p.comparable])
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


def case_of(pairs: Sequence[Pair], measure: str, arms: int) -> Case:
    tasks: dict[str, list[Pair]] = {pair.arm.task: [] for pair in pairs}
    for pair in pairs:
        if pair.comparable:
            tasks[pair.arm.task].append(pair)
    name = MEASURES[measure]
    return Case(tasks, SAVINGS[name], _NOUNS[name], confidence_for(arms))


def _result(case: Case, left_out: Sequence[Pair]) -> ArmResult:
    verdict, reason, more_pairs = ruling(case)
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
        warnings=cautions(case, left_out),
        tasks={task: _task_result(case, task) for task in case.tasks},
        deltas=deltas(case.pairs),
    )


def _task_result(case: Case, task: str) -> TaskResult:
    pairs = case.tasks[task]
    return TaskResult(
        pairs=len(pairs),
        counted_pairs=sum(pair.both_passed for pair in pairs),
        passed=sum(pair.arm.passed for pair in pairs),
        baseline_passed=sum(pair.baseline.passed for pair in pairs),
        effect=effect_of(case.changes[task], case.effect.confidence),
    )


def _over_tasks(case: Case) -> Effect | None:
    means = [fmean(shares) for shares in case.changes.values() if shares]
    return effect_of(means, case.effect.confidence) if len(means) >= _TASKS_TO_GENERALISE else None

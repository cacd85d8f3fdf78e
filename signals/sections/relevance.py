"""Signals of whether the pack and the plan were about the right thing."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from ...events.reports import PackReport, TaskReport
from ...events.types import PlanStep
from ..analysis.plan_history import DONE, NO_PLAN, plan_history
from ..analysis.plugin_reports import latest, report_evidence
from ..analysis.task_files import NO_PACK, files_of, pack
from ..declare import Analysis, Better, Evidence, Type, signal
from ..external import judged
from ..reading import Basis, Reading, estimated, reported, unknown
from . import configuration, context, plan

_LEADING_DOTS = re.compile(r"^[./]*/")


@signal(
    "derived.context_relevancy_score",
    Type.SCORE,
    primary=True,
    better=Better.HIGHER,
    team_position=62,
    meaning="How close in meaning the pack is to the task.",
    formula="Embedding similarity of the first prompt and each chunk, weighted by size, from a "
    "local model.",
    pitfall="Code with similar words may still be the wrong code, and different models' scores "
    "can't be compared.",
    evidence=report_evidence(PackReport),
)
def context_relevancy_score(analysis: Analysis) -> Reading:
    if not analysis.get(pack):
        return unknown(NO_PACK)
    score = latest(analysis, TaskReport, "relevancy")
    if score is None:
        return unknown("It is computed on request: `ctx-stats annotate SESSION --relevancy`.")
    model = latest(analysis, TaskReport, "relevancy_model")
    return estimated(score, f"By {model}." if model else None)


def _times_by_target(analysis: Analysis) -> dict[tuple[str, str], list[float]]:
    """Return when each program ran, and when each file was used, by every path suffix."""
    times = defaultdict(list)
    for call in (call for call in analysis.calls if call.ran):
        if call.input.program:
            times["program", call.input.program].append(call.at)
        for path in files_of(analysis, call):
            parts = path.split("/")
            for start in range(len(parts)):
                times["file", "/".join(parts[start:])].append(call.at)
    return times


def _touched_at(analysis: Analysis, name: str) -> Iterator[float]:
    """Yield the times of the calls that ran this command's program, or used this file."""
    times, words = analysis.get(_times_by_target), name.split(" ")
    for length in range(1, len(words) + 1):
        yield from times.get(("program", " ".join(words[:length])), ())
    yield from times.get(("file", _LEADING_DOTS.sub("", analysis.session.info.relative(name))), ())


def _steps_carried_out(analysis: Analysis) -> list[list[float]]:
    """Return, for each step of the last plan, the times at which it was carried out."""
    versions = analysis.get(plan_history).versions
    planned_at: dict[str, float] = {}
    done_at: dict[str, list[float]] = {}
    for version in versions:
        for step in version.steps:
            planned_at.setdefault(step.wording, version.at)
            if step.status == DONE and step.wording not in done_at:
                done_at[step.wording] = [version.at]

    def carried_out_at(step: PlanStep) -> list[float]:
        if not step.names:
            return done_at.get(step.wording, [])
        times = {at for name in step.names for at in _touched_at(analysis, name)}
        return sorted(at for at in times if at >= planned_at[step.wording])

    return [carried_out_at(step) for step in versions[-1].steps] if versions else []


def _most_in_order(times_by_step: list[list[float]]) -> int:
    """Return how many steps were done in order, or at once: a longest common subsequence."""
    earliest_end: list[float] = []
    for times in times_by_step:
        # Go from the latest, and compare with the list as it was, so that a step counts once.
        before = list(earliest_end)
        for at in reversed(times):
            length = bisect_right(before, at)
            earliest_end[length : length + 1] = [min([at, *earliest_end[length : length + 1]])]
    return len(earliest_end)


def _step_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for number, times in enumerate(analysis.get(_steps_carried_out), start=1):
        state = "carried out" if times else "not carried out"
        yield Evidence(times[0] if times else 0, f"step {number}: {state}", bool(times))


@signal(
    "derived.instruction_adherence",
    Type.SCORE,
    primary=True,
    gate=plan.plan_artifact_created,
    better=Better.HIGHER,
    team_position=52,
    meaning="Share of the plan's steps that were carried out in the planned order.",
    formula="The most steps of the last plan that were done in order ÷ its steps. A step is done "
    "when a call touches a file or command that it names or, if it names none, when it is marked "
    "as done.",
    pitfall="Abandoning a poor plan lowers it, and it is low while a session is still running.",
    evidence=_step_evidence,
)
def instruction_adherence(analysis: Analysis) -> Reading:
    steps = analysis.get(_steps_carried_out)
    if not steps:
        return unknown(NO_PLAN)
    in_order = _most_in_order(steps)
    return Reading(in_order / len(steps), in_order, len(steps), Basis.ESTIMATED)


@signal(
    "derived.context_fit_by_strategy",
    Type.TABLE,
    meaning="Precision and recall for each pack strategy.",
    formula="Pooled over the sessions that used the strategy, and marked `thin` with fewer than "
    "20. A single session gives one row.",
    pitfall="Strategies are chosen to suit the task, so the rows are not a fair comparison.",
    evidence=report_evidence(PackReport),
)
def context_fit_by_strategy(analysis: Analysis) -> Reading:
    if not analysis.get(pack):
        return unknown(NO_PACK)
    if (strategy := analysis.read(configuration.context_strategy)).value is None:
        return strategy

    row = {
        "strategy": strategy.value,
        "precision": analysis.read(context.context_precision).value,
        "recall": analysis.read(context.context_recall).value,
        "n": 1,
        "thin": True,
    }
    return reported([row])


task_intent_match = judged(
    "llm-judge.task_intent_match",
    team_position=67,
    meaning="Whether the pack frames the right problem.",
    formula="A model compares the pack with the ground truth.",
    pitfall="It is only as good as the task's ground truth.",
)

plan_optimality = judged(
    "llm-judge.plan_optimality",
    team_position=65,
    meaning="How close the first plan was to the path that succeeded.",
    formula="A model compares the two.",
    pitfall="Hindsight makes every first plan look poor.",
)

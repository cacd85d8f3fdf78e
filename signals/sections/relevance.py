"""Signals of whether the pack and the plan were about the right thing."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from ...core.formatting import counted
from ...events.reports import PackReport, TaskReport
from ...events.types import PlanStep
from ..analysis.plan_history import DONE, NO_PLAN, plan_history
from ..analysis.plugin_reports import latest, report_evidence
from ..analysis.setbacks import turn_key
from ..analysis.task_files import NO_PACK, files_of, pack
from ..analysis.timeline import main_thread
from ..declare import Analysis, Better, Evidence, Type, signal
from ..external import judged
from ..reading import Basis, Reading, estimated, unknown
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
        inputs = call.input
        programs = {inputs.program, *(check.tool for check in inputs.checks)}
        for program in filter(None, programs | {"git commit" if inputs.commits else ""}):
            times["program", program].append(call.at)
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


def _steps_carried_out(analysis: Analysis) -> list[list[float] | None]:
    """Return when each step of the last plan was carried out, or None if that can't be told."""
    history = analysis.get(plan_history)
    reply_starts = _reply_starts(analysis)
    planned_at: dict[str, float] = {}
    marked_at: dict[tuple[str, str, str], float] = {}
    for version in history.versions:
        for step in version.steps:
            planned_at.setdefault(step.wording, version.at)
            at = reply_starts.get(version.at, version.at)
            marked_at.setdefault((step.task, step.wording, step.status), at)
    is_kept_up = any(step.status == DONE for each in history.last_plan for step in each.steps)

    def carried_out_at(step: PlanStep) -> list[float] | None:
        if not step.names and not is_kept_up:
            return None
        touched = (at for name in step.names for at in _touched_at(analysis, name))
        times = {at for at in touched if at >= planned_at[step.wording]}
        if not times and (step.task, step.wording, DONE) in marked_at:
            marks = ((step.task, step.wording, status) for status in ("in_progress", DONE))
            times = {marked_at[mark] for mark in marks if mark in marked_at}
        return sorted(times)

    return [carried_out_at(step) for step in history.versions[-1].steps] if history.versions else []


def _reply_starts(analysis: Analysis) -> dict[float, float]:
    """Map each plan change's time to that of its reply's first, as they are made at once."""
    first: dict[str, float] = {}
    changes = (call for call in main_thread(analysis).calls if call.input.plan)
    return {call.at: first.setdefault(turn_key(call), call.at) for call in changes}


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
        if times is not None:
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
    "when a call touches a file or command that it names, or when it is marked as done. If no step "
    "was ever marked, those that name nothing are left out. A written plan's background, notes and "
    "lists of files are no steps.",
    pitfall="Abandoning a poor plan lowers it, as does not ticking steps off. It is low while a "
    "session is still running.",
    evidence=_step_evidence,
)
def instruction_adherence(analysis: Analysis) -> Reading:
    history = analysis.get(plan_history)
    if not history.versions:
        return unknown(NO_PLAN)
    steps = [times for times in analysis.get(_steps_carried_out) if times is not None]
    if not steps:
        return unknown("No step names a file or a command, and none was marked as done.")
    planned = history.last_plan[0]
    if not any(steps) and not any(call.ran and call.at > planned.at for call in analysis.calls):
        return unknown("No work followed the plan in this session.")
    in_order = _most_in_order(steps)
    left_out = len(history.versions[-1].steps) - len(steps)
    note = f"Left out: {counted(left_out, 'step')} naming no file or command." if left_out else None
    return Reading(in_order / len(steps), in_order, len(steps), Basis.ESTIMATED, note)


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
    if not (packed := analysis.get(pack)):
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
    return Reading([row], basis=packed.basis)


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

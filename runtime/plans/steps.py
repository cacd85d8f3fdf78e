"""A plan's steps, and what a call does to them."""

from ctxstats.events.excerpt import clip
from ctxstats.events.hook_messages import RawPlan, RawPlanStep
from ctxstats.events.plans import MAX_STEPS, markdown_steps, plan_step
from ctxstats.events.reports import Status
from msgspec import Struct
from msgspec.structs import replace

_LONGEST_STEP = 900
_STATUSES: dict[str, Status] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "completed": "completed",
}


class Step(Struct, frozen=True, omit_defaults=True):
    wording: str
    """A digest of its text, by which the recorder knows it."""
    text: str = ""
    status: Status = "pending"
    task: str = ""
    """The client's id for it, where it has one."""

    @property
    def key(self) -> str:
        return self.task or self.wording

    @property
    def is_done(self) -> bool:
        return self.status == "completed"


Plan = tuple[Step, ...]


def changed(plan: Plan, change: RawPlan) -> Plan:
    if change.how == "replace":
        stated = change.steps or tuple(map(RawPlanStep, markdown_steps(change.markdown)))
        return tuple(map(_step, stated[:MAX_STEPS]))
    [given] = change.steps
    if change.how == "add":
        # A task list takes over from a written plan, whose steps it restates.
        tasks = [step for step in plan if step.task and step.task != given.task]
        tasks.append(_step(replace(given, task=given.task or str(len(tasks) + 1))))
        # Calls made side by side are heard of in any order.
        return tuple(sorted(tasks, key=lambda step: (len(step.task), step.task))[-MAX_STEPS:])
    if given.status == "deleted":
        return tuple(step for step in plan if step.key != given.task)
    return tuple(_updated(step, given) if step.key == given.task else step for step in plan)


def newly_done(before: Plan, after: Plan) -> list[Step]:
    done = {step.key for step in before if step.is_done}
    return [step for step in after if step.is_done and step.key not in done]


def left_behind(before: Plan, after: Plan) -> list[Step]:
    """Steps never begun, that this change leaves two finished steps or the plan's end behind."""
    known, finished = {step.key for step in before}, newly_done(before, after)
    found = []
    for index, step in enumerate(after):
        later = [each for each in after[index + 1 :] if each.is_done]
        is_passed = any(each in finished for each in later) and (
            len(later) > 1 or after[-1].is_done
        )
        if step.status == "pending" and step.key in known and is_passed:
            found.append(step)
    return found


def _step(stated: RawPlanStep) -> Step:
    text = clip(stated.text, _LONGEST_STEP)
    return Step(plan_step(text).wording, text, _STATUSES.get(stated.status, "pending"), stated.task)


def _updated(step: Step, given: RawPlanStep) -> Step:
    worded = _step(given) if given.text else step
    return replace(worded, status=_STATUSES.get(given.status, step.status))

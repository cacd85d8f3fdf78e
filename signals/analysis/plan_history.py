"""The versions of a session's plan: the plugin's if it reports one, or else the client's own."""

from dataclasses import dataclass

from msgspec.structs import replace

from ...events.reports import PlanReport
from ...events.types import PlanChange, PlanStep
from ..declare import Sheet
from ..reading import Basis, Reading
from .reported import reports
from .timeline import main_thread

DONE = "completed"
NO_PLAN = "The session had no plan."


@dataclass(frozen=True)
class Version:
    at: float
    steps: tuple[PlanStep, ...]


@dataclass(frozen=True)
class PlanHistory:
    versions: list[Version]
    reported: bool

    def reading(self, value: object, above: int | None = None, below: int | None = None) -> Reading:
        if self.reported:
            return Reading(value, above, below, Basis.REPORTED)
        note = "From the client's own plan, since no plugin reported one."
        return Reading(value, above, below, Basis.ESTIMATED, note)


def plan_history(sheet: Sheet) -> PlanHistory:
    told = [each.event for each in reports(sheet, PlanReport)]
    versions = [Version(event.at, event.plan.steps) for event in told if event.plan]
    changed: list[Version] = []
    for version in versions or _clients_versions(sheet):
        if version.steps and not (changed and changed[-1].steps == version.steps):
            changed.append(version)
    return PlanHistory(changed, reported=bool(versions))


def _clients_versions(sheet: Sheet) -> list[Version]:
    versions: list[Version] = []
    still_adding = False
    for call in sheet.get(main_thread).calls:
        change = call.input.plan if call.succeeded else None
        if change:
            before = versions[-1].steps if versions else ()
            steps = _changed(before, change, call.output.task if call.output else "")
            # Steps that are added one call after another make one version.
            if change.how == "add" and still_adding:
                versions.pop()
            versions.append(Version(call.at, steps))
        still_adding = change is not None and change.how == "add"
    return versions


def _changed(
    steps: tuple[PlanStep, ...], change: PlanChange, new_task: str
) -> tuple[PlanStep, ...]:
    if change.how == "replace":
        return change.steps
    [given] = change.steps
    if change.how == "add":
        return (*steps, replace(given, task=new_task or str(len(steps) + 1)))
    updated = (_updated(step, given) if step.task == given.task else step for step in steps)
    return tuple(step for step in updated if step.status != "deleted")


def _updated(step: PlanStep, given: PlanStep) -> PlanStep:
    if given.wording:
        return replace(given, status=given.status or step.status)
    return replace(step, status=given.status)

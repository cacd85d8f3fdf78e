"""Plans: keep each version of the agent's plan, and speak up about a skipped step or a loop."""

from sqlite3 import Connection

from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.measures import content_hash
from ctxstats.events.redaction import redact
from ctxstats.events.reports import (
    AnyReport,
    BlockerReport,
    MilestoneReport,
    PlanReport,
    ReportedStep,
)
from ctxstats.events.types import MAIN
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN
from ctxstats.runtime.plans import reminders
from ctxstats.runtime.plans.loops import FAILURES_OF_A_LOOP, failures_in_a_row
from ctxstats.runtime.plans.steps import Plan, left_behind, newly_done
from ctxstats.runtime.plans.versions import revise


def answer(occasion: Occasion) -> HookResponse:
    question = occasion.question
    is_main = question.agent == MAIN
    if question.moment is HookPoint.CALL_FAILED:
        if is_main and question.command and not question.interrupted:
            with occasion.site.db() as db:
                return _after_failure(db, occasion)
    # A subagent's to-do list is its own, but all agents share the session's tasks.
    elif question.plan and (is_main or question.plan.how != "replace"):
        with occasion.site.db() as db:
            return _after_planning(db, occasion)
    return HookResponse()


def _after_failure(db: Connection, occasion: Occasion) -> HookResponse:
    if failures_in_a_row(db, occasion) != FAILURES_OF_A_LOOP:
        return HookResponse()
    session, command = occasion.question.session, occasion.question.command
    blocker = BlockerReport(
        session_id=session, plugin=PLUGIN, id=content_hash(command), note=redact(command)
    )
    reminder = reminders.remind(db, occasion, command, reminders.LOOP)
    return HookResponse(context=reminder.context, reports=(blocker, *reminder.reports))


def _after_planning(db: Connection, occasion: Occasion) -> HookResponse:
    before, after = revise(db, occasion)
    if after == before:
        return HookResponse()
    reports = _reports(occasion, before, after)
    skipped = left_behind(before, after) if occasion.question.agent == MAIN else []
    if not skipped:
        return HookResponse(reports=reports)
    words = reminders.about_step(after, skipped[0])
    reminder = reminders.remind(db, occasion, skipped[0].key, words)
    return HookResponse(context=reminder.context, reports=(*reports, *reminder.reports))


def _reports(occasion: Occasion, before: Plan, after: Plan) -> tuple[AnyReport, ...]:
    session = occasion.question.session
    milestones = tuple(
        MilestoneReport(session_id=session, plugin=PLUGIN, id=step.wording, note=step.text)
        for step in newly_done(before, after)
    )
    if not occasion.site.config.store.text:
        # With no words to report, the recorder's own reading of the calls is the better one.
        return milestones
    steps = tuple(ReportedStep(text=step.text, status=step.status) for step in after)
    # By the call's id, the recorder knows a list that is still being written.
    call = occasion.question.call or None
    return PlanReport(session_id=session, plugin=PLUGIN, id=call, steps=steps), *milestones

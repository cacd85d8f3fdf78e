"""For each judge, the passages that it needs of a session."""

from ctxstats.evals.judges.material import Material, NothingToJudgeError, Passage
from ctxstats.evals.judges.passages import Stored, in_order
from ctxstats.events.collector import TextKind
from ctxstats.events.report_reader import chunk_name
from ctxstats.events.reports import HandoffReport, PlanReport
from ctxstats.queries.sessions import count_sessions
from ctxstats.signals.analysis.plan_history import NO_PLAN, PlanHistory, plan_history
from ctxstats.signals.analysis.plugin_reports import reports
from ctxstats.signals.analysis.task_files import NO_GROUND_TRUTH, NO_PACK, ground_truth, pack
from ctxstats.signals.analysis.timeline import main_thread
from ctxstats.store.filters import Filters

_AT_THE_SEAM = 30
"""Passages from each side of a handoff."""


def claims_and_context(stored: Stored) -> Material:
    injected = [*stored.chunks(), *stored.injections()]
    if not injected:
        raise NothingToJudgeError("No plugin injected context.")
    context = _needed("the injected context", in_order(injected))
    since = min(at for at, passage in injected if passage.text)
    if not (replies := in_order(stored.replies(), since)):
        raise NothingToJudgeError("The agent wrote nothing after the context was injected.")
    return Material.of(context=context, replies=_needed("the replies", replies))


def pack_and_task(stored: Stored) -> Material:
    packed, known = stored.analysis.get(pack), stored.analysis.get(ground_truth)
    if not packed:
        raise NothingToJudgeError(NO_PACK)
    if not known.files:
        raise NothingToJudgeError(NO_GROUND_TRUTH)
    task = [*_request(stored), Passage("relevant files", "\n".join(sorted(known.files)))]
    if known.name:
        task.append(Passage("name", known.name))
    selected = Passage("selected files", "\n".join(sorted(packed.selected)))
    chosen = _needed("the pack", [selected, *in_order(stored.chunks())])
    return Material.of(task=task, pack=chosen)


def plan_and_path(stored: Stored) -> Material:
    history = stored.analysis.get(plan_history)
    if not history.versions:
        raise NothingToJudgeError(NO_PLAN)
    planned_at = history.versions[0].at
    calls = [call for call in stored.analysis.get(main_thread).calls if call.at >= planned_at]
    if all(call.input.plan for call in calls):
        raise NothingToJudgeError("No work followed the plan.")
    checks = [call for call in calls if call.input.verifies and call.ran]
    if checks and not checks[-1].passed:
        raise NothingToJudgeError("The last check failed, so no path has succeeded.")
    asked = [each for each in stored.prompts() if each[0] < planned_at]
    return Material.of(
        task=_needed("the request", in_order(asked)),
        plan=_needed("the first plan", _first_plan(stored, history)),
        path=_needed("the work", in_order(stored.conversation(), planned_at)),
    )


def both_sides_of_a_handoff(stored: Stored) -> Material:
    received = [
        told for told in reports(stored.analysis, HandoffReport) if told.report.from_session
    ]
    if not received:
        raise NothingToJudgeError("The session received no handoff.")
    event, origin = received[0].event, received[0].report.from_session or ""
    if not count_sessions(stored.db, Filters(sessions=(origin,))):
        raise NothingToJudgeError("The session that left the handoff is not stored.")
    earlier = Stored(stored.db, origin, stored.session.config).conversation()
    before = in_order(each for each in earlier if each[0] <= event.at)
    return Material.of(
        other_session=origin,
        earlier=_needed("the earlier session", before[-_AT_THE_SEAM:]),
        handoff=[each for each in in_order(stored.injections("SessionStart")) if each.text][:3],
        later=_needed("this session", in_order(stored.conversation())[:_AT_THE_SEAM]),
    )


def _request(stored: Stored) -> list[Passage]:
    return _needed("the request", in_order(stored.prompts())[:1])


def _first_plan(stored: Stored, history: PlanHistory) -> list[Passage]:
    at = history.versions[0].at
    if history.reported:
        events = [event for event, _ in reports(stored.analysis, PlanReport) if event.at == at]
        texts = [stored.text(TextKind.REPORT, chunk_name(event.id, 0)) for event in events]
    else:
        calls = [c for c in stored.analysis.get(main_thread).calls if c.input.plan and c.succeeded]
        texts = [stored.text(TextKind.COMMAND, call.id) for call in calls if call.at <= at]
    return [Passage("plan", text) for text in texts]


def _needed(what: str, passages: list[Passage]) -> list[Passage]:
    if not any(passage.text for passage in passages):
        raise NothingToJudgeError(f"No text of {what} is stored.")
    return passages

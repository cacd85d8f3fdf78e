"""From a session to the plain values that are stored and shown."""

from ctxstats.events.types import MAIN, AgentNamed, Purpose
from ctxstats.signals.analysis.attribution import cost_parts, input_cost
from ctxstats.signals.analysis.bills import bills
from ctxstats.signals.analysis.carry import Carry
from ctxstats.signals.analysis.completeness import (
    FINDERS,
    Missed,
    asking_request,
    billed_requests,
    gaps,
)
from ctxstats.signals.analysis.effort import effort
from ctxstats.signals.analysis.fixes import fixes
from ctxstats.signals.analysis.presence import plugins
from ctxstats.signals.analysis.spending import heaviest, prompt_costs
from ctxstats.signals.analysis.survival import Survival, survivals
from ctxstats.signals.analysis.timeline import main_thread, only
from ctxstats.signals.analysis.truth import truth
from ctxstats.signals.analysis.waste import waste_by_habit
from ctxstats.signals.catalogue import SIGNALS, STREAMED
from ctxstats.signals.declare import Sheet
from ctxstats.signals.findings.ranking import findings
from ctxstats.signals.gaps import Gap
from ctxstats.signals.prices import PICO
from ctxstats.signals.reading import Reading
from ctxstats.signals.records import Call, Request
from ctxstats.signals.report import (
    CallRow,
    CompactionRow,
    Details,
    GapRow,
    Overview,
    Report,
    RequestRow,
    Settlement,
)
from ctxstats.signals.sections import compaction, usage

_UNNAMED_AGENT = "subagent"


def overview(sheet: Sheet) -> Overview:
    """Costs the same however long the session is."""
    session = sheet.session
    outline, turn = session.outline, session.outline.latest_turn
    since, state, call_id = outline.activity or (None, None, None)
    return Overview(
        id=session.id,
        title=outline.title,
        client=outline.client,
        version=outline.version,
        project=outline.project,
        cwd=outline.cwd,
        log=outline.log,
        model=(turn.model or None) if turn else None,
        live=outline.live,
        helper_of=outline.helper_of,
        state=state,
        state_since=since,
        call_in_flight=call_id or None,
        started_at=outline.started_at,
        last_at=outline.last_at,
        requests=len(session.all(Request)),
        tool_calls=len(session.all(Call)),
        compactions=sheet.read(compaction.compaction_event_count).value,
        context_tokens=turn.usage.context if turn else None,
        context_window=outline.context_window,
        cost_usd=sheet.read(usage.api_cost_usd).value,
        unpriced_models=",".join(sheet.get(usage.unpriced_models)) or None,
        unlogged_usd=sheet.read(usage.unlogged_cost_usd).value or None,
        gaps=",".join(sheet.get(gaps)) or None,
    )


def streamed(sheet: Sheet) -> dict[str, Reading]:
    """The readings that are kept current on every event."""
    return {signal.id: sheet.read(signal) for signal in STREAMED}


def report(sheet: Sheet) -> Report:
    priced = [request for request in sheet.session.all(Request) if request.cost is not None]
    details = Details(
        findings=findings(sheet),
        compactions=[_compaction_row(sheet, kept) for kept in sheet.get(survivals)],
        plugins=list(sheet.get(plugins)),
        prompts=prompt_costs(sheet),
        heaviest=heaviest(sheet),
        input_parts=sheet.get(cost_parts),
        input_usd=sum(map(input_cost, priced)) / PICO if priced else None,
        waste=waste_by_habit(sheet),
        standing_token_usd=sheet.get(Carry).standing_token_usd,
        task=sheet.get(truth).name,
        tags=sheet.get(truth).tags,
        effort=effort(sheet),
    )
    signals = {signal.id: sheet.read(signal) for signal in SIGNALS.values()}
    return Report(session=overview(sheet), signals=signals, details=details)


def settle(sheet: Sheet) -> Settlement:
    calls = sheet.session.all(Call)
    files = {read.path for call in calls for read in call.input.reads}
    files.update(path for call in calls for path in call.input.edits)
    return Settlement(
        report=report(sheet),
        requests=[_request_row(sheet, request) for request in sheet.get(billed_requests)],
        gaps=_gap_rows(sheet),
        calls=[_call_row(sheet, call) for call in calls],
        files=sorted(files),
        fixes=fixes(sheet),
        bills=bills(sheet),
        place=sheet.session.outline.place,
    )


def agent_types(sheet: Sheet) -> dict[str, str | None]:
    types: dict[str, str | None] = {MAIN: None}
    for call in sheet.session.all(Call):
        if call.result and call.result.spawned:
            types[call.result.spawned] = call.input.spawns
    types.update((named.id, named.agent_type) for named in sheet.session.all(AgentNamed))
    return types


def _agent_type(sheet: Sheet, request: Request) -> str | None:
    if request.purpose is not Purpose.TURN:
        return request.purpose
    return sheet.get(agent_types).get(request.agent, _UNNAMED_AGENT)


def _request_row(sheet: Sheet, request: Request) -> RequestRow:
    return RequestRow(
        request.id,
        request.at,
        _agent_type(sheet, request),
        request.model,
        request.usage.input,
        request.usage.output,
        request.usage.cache_read,
        request.usage.cache_write,
        request.cost_usd,
        unlogged=request.purpose is Purpose.UNLOGGED,
    )


def _gap_rows(sheet: Sheet) -> list[GapRow]:
    rows = [_gap_row(sheet, gap, each) for gap, find in FINDERS.items() for each in find(sheet)]
    return sorted(rows, key=lambda row: (row.at, row.reason, row.model or "", row.agent_type or ""))


def _gap_row(sheet: Sheet, gap: Gap, missed: Missed) -> GapRow:
    """Give a gap the agent and model under which its cost would most likely have stood."""
    request = asking_request(sheet, missed) if isinstance(missed, Call) else missed
    if isinstance(request, Request):
        return GapRow(request.at, _agent_type(sheet, request), request.model, gap)
    turn = sheet.session.outline.latest_turn
    at = missed if isinstance(missed, float | int) else missed.at
    return GapRow(at, None, turn.model if turn else None, gap)


def _call_row(sheet: Sheet, call: Call) -> CallRow:
    request = asking_request(sheet, call)
    return CallRow(
        call.id,
        call.at,
        sheet.get(agent_types).get(call.agent, _UNNAMED_AGENT),
        request.model if request else None,
        call.input.tool,
        call.input.server or None,
        call.result_tokens,
        sheet.get(Carry).dollars(call, call.result_tokens),
    )


def _compaction_row(sheet: Sheet, kept: Survival) -> CompactionRow:
    boundary = kept.compaction.boundary
    turns = only(Request, kept.before.steps) or sheet.get(main_thread).turns
    # The client's own figure leaves out the start-up text, which the size before it includes.
    next_turn = next((turn.usage.context for turn in kept.after.sized_turns), None)
    return CompactionRow(
        at=kept.compaction.at,
        trigger=kept.compaction.trigger or None,
        model=turns[-1].model if turns else None,
        tokens_before=boundary.tokens_before if boundary else None,
        tokens_after=next_turn or (boundary.tokens_after if boundary else None),
        snapshot=kept.snapshot,
        restored=kept.restored,
        back_at_work_ms=kept.back_at_work_ms,
    )

"""Computes everything that is stored and shown about a session."""

from collections.abc import Iterable

from ..events.reports import HandoffReport
from ..events.types import MAIN, AgentNamed, Purpose
from .analysis import attribution
from .analysis.bills import bills
from .analysis.completeness import FINDERS, Missed, billed_requests, gaps, request_of
from .analysis.context.charges import Charges
from .analysis.context.fit import fit_rows
from .analysis.fixes import fixes
from .analysis.habits import waste_by_habit
from .analysis.owners import inventories
from .analysis.plugin_reports import reports
from .analysis.presence import plugins
from .analysis.recovery import Recovery, productive_calls, recoveries
from .analysis.task_files import ground_truth
from .analysis.timeline import main_thread
from .analysis.tracing import trace
from .branches import Branches
from .catalogue import SIGNALS, STREAMED
from .declare import Analysis
from .findings import findings
from .gaps import Gap
from .prices import PICO
from .reading import Reading
from .records import Call, Request
from .report import (
    CallRow,
    CompactedRow,
    CompactionRow,
    Details,
    Effort,
    GapRow,
    InForce,
    Overview,
    Report,
    RequestRow,
    SessionResults,
    SessionTotals,
)
from .sections import compaction, token_usage

_UNNAMED_AGENT = "subagent"


def compute_overview(analysis: Analysis) -> Overview:
    """Return the session's summary row. This costs the same however long the session is."""
    session = analysis.session
    info, turn = session.info, session.info.latest_turn
    state = session.state
    now = state and state.now(info.last_at or 0)
    context_tokens, is_estimate = info.context_size(is_fork=session.forked)
    return Overview(
        id=session.id,
        title=info.title,
        client=info.client,
        version=info.version,
        project=info.project,
        cwd=info.cwd,
        log=info.log,
        model=(turn.model or None) if turn else None,
        live=info.live,
        helper_of=info.helper_of,
        latest_branch=info.branch,
        state=now.state if now else None,
        state_reason=(now.reason or None) if now else None,
        state_since=now.since if now else None,
        state_holds_until=now.holds_until if now else None,
        call_in_flight=(now.call or None) if now else None,
        process=" ".join(state.processes if state else ()) or None,
        started_at=info.started_at,
        last_at=info.last_at,
        requests=len(analysis.requests),
        tool_calls=len(analysis.calls),
        compactions=analysis.read(compaction.compaction_event_count).value,
        context_tokens=context_tokens,
        context_is_estimate=is_estimate,
        context_window=info.context_window,
        cost_usd=analysis.read(token_usage.api_cost_usd).value,
        unpriced_models=",".join(analysis.get(token_usage.unpriced_models)) or None,
        unlogged_usd=analysis.read(token_usage.unlogged_cost_usd).value or None,
        gaps=",".join(analysis.get(gaps)) or None,
        rough_split=attribution.is_split_rough(analysis),
    )


def compute_streamed(analysis: Analysis) -> dict[str, Reading]:
    return {signal.id: analysis.read(signal) for signal in STREAMED}


def compute_details(analysis: Analysis) -> Details:
    priced = [r for r in analysis.requests if r.cost is not None and analysis.counts(r.at)]
    return Details(
        findings=findings(analysis),
        compactions=[_compaction_row(analysis, recovery) for recovery in analysis.get(recoveries)],
        inventory=_inventory(analysis),
        plugins=list(analysis.get(plugins)),
        prompts=attribution.prompt_costs(analysis),
        long_context_usd=analysis.get(attribution.long_context).cost_usd,
        subagents=attribution.subagent_cost(analysis),
        heaviest=attribution.heaviest(analysis),
        input_parts=analysis.get(attribution.cost_parts),
        input_usd=sum(map(attribution.input_cost, priced)) / PICO if priced else None,
        search_usd=attribution.search_fees(analysis),
        cache_breaks=analysis.get(attribution.break_totals),
        waste=waste_by_habit(analysis),
        standing_token_usd=attribution.standing_token_usd(analysis),
        task=analysis.get(ground_truth).name,
        tags=analysis.get(ground_truth).tags,
        effort=_effort(analysis),
    )


def compute_report(analysis: Analysis) -> Report:
    details = compute_details(analysis)
    signals = {signal.id: analysis.read(signal) for signal in SIGNALS.values()}
    return Report(session=analysis.get(compute_overview), signals=signals, details=details)


def compute_totals(analysis: Analysis) -> SessionTotals:
    """Return the rows that need no model of the context. Its calls get no size and no cost."""
    missed = [_gap_row(analysis, gap, at) for gap, find in FINDERS.items() for at in find(analysis)]
    compacted = analysis.get(recoveries) if analysis.session.compactions else ()
    return SessionTotals(
        overview=analysis.get(compute_overview),
        requests=[_request_row(analysis, request) for request in analysis.get(billed_requests)],
        gaps=sorted(
            missed, key=lambda row: (row.at, row.reason, row.model or "", row.agent_type or "")
        ),
        calls=[_call_row(analysis, call) for call in analysis.calls],
        compactions=[_compacted_row(analysis, recovery) for recovery in compacted],
        place=analysis.session.info.place,
    )


def compute_results(analysis: Analysis) -> SessionResults:
    files = {read.path for call in analysis.calls for read in call.input.reads}
    files.update(path for call in analysis.calls for path in call.input.edits)
    totals, charges = compute_totals(analysis), analysis.get(Charges)
    for row, call in zip(totals.calls, analysis.calls, strict=True):
        row.result_tokens, row.carry_usd = charges.tokens(call), charges.carry(call)
    return SessionResults(
        report=compute_report(analysis),
        totals=totals,
        parts=analysis.get(attribution.part_rows),
        fits=fit_rows(analysis),
        files=sorted(files),
        fixes=fixes(analysis),
        bills=bills(analysis),
        trace=trace(analysis, analysis.get(agent_types)),
    )


def agent_types(analysis: Analysis) -> dict[str, str | None]:
    """Return each agent's type, by its id. The main thread's is None."""
    types: dict[str, str | None] = {}
    for call in analysis.calls:
        if call.result and call.result.spawned:
            types[call.result.spawned] = call.input.spawns
    types.update((named.id, named.agent_type) for named in analysis.session.all(AgentNamed))
    return types | {MAIN: None}


def _agent_type(analysis: Analysis, request: Request) -> str | None:
    if request.purpose is not Purpose.TURN:
        return request.purpose
    return analysis.get(agent_types).get(request.agent, _UNNAMED_AGENT)


def _request_row(analysis: Analysis, request: Request) -> RequestRow:
    used, agent = request.usage, _agent_type(analysis, request)
    tokens = used.input, used.output, used.cache_read, used.cache_write
    unlogged = request.purpose is Purpose.UNLOGGED
    return RequestRow(
        request.id,
        request.at,
        agent,
        request.model,
        *tokens,
        request.cost_usd,
        unlogged,
        analysis.get(Branches).of(request),
    )


def _gap_row(analysis: Analysis, gap: Gap, missed: Missed) -> GapRow:
    """Return a gap's row, under the agent and model that its cost most likely belongs to."""
    request = request_of(analysis, missed) if isinstance(missed, Call) else missed
    if isinstance(request, Request):
        return GapRow(
            request.at,
            _agent_type(analysis, request),
            request.model,
            gap,
            analysis.get(Branches).of(request),
        )
    turn = analysis.session.info.latest_turn
    at = missed if isinstance(missed, float | int) else missed.at
    return GapRow(at, None, turn.model if turn else None, gap, analysis.get(Branches).at(at))


def _call_row(analysis: Analysis, call: Call) -> CallRow:
    request = request_of(analysis, call)
    return CallRow(
        call.id,
        call.at,
        analysis.get(agent_types).get(call.agent, _UNNAMED_AGENT),
        request.model if request else None,
        call.input.tool,
        call.input.server or None,
        branch=analysis.get(Branches).of(call),
    )


def _compacted_row(analysis: Analysis, recovery: Recovery) -> CompactedRow:
    row = _compaction_row(analysis, recovery)
    return CompactedRow(row.at, None, row.model, analysis.get(Branches).of(recovery.compaction))


def _compaction_row(analysis: Analysis, recovery: Recovery) -> CompactionRow:
    boundary = recovery.compaction.boundary
    turns = recovery.before.turns or main_thread(analysis).turns
    # The client's own figure leaves out the start-up text, which the size before it includes.
    next_turn = next((turn.usage.context for turn in recovery.after.sized_turns), None)
    return CompactionRow(
        at=recovery.compaction.at,
        trigger=recovery.compaction.trigger or None,
        model=turns[-1].model if turns else None,
        tokens_before=boundary.tokens_before if boundary else None,
        tokens_after=next_turn or (boundary.tokens_after if boundary else None),
        snapshot=recovery.snapshot,
        restored=recovery.restored,
        back_at_work_ms=recovery.back_at_work_ms,
    )


def _inventory(analysis: Analysis) -> list[InForce] | None:
    taken = analysis.get(inventories)
    latest = {(each.kind, each.name): each for event in taken for each in event.extensions}
    rows = [InForce(*key, e.version or None, e.source or None) for key, e in sorted(latest.items())]
    return rows if taken else None


def _effort(analysis: Analysis) -> Effort:
    prompts = main_thread(analysis).prompts
    # Not from the client's start: until the first prompt, the wait is the person's.
    start = prompts[0].at if prompts else 0
    edits = (call for call in analysis.calls if call.edited)
    return Effort(
        prompts=len(prompts),
        first_edit_seconds=_seconds_to_first(edits, start),
        first_productive_seconds=_seconds_to_first(analysis.get(productive_calls), start),
        received_handoff=any(each.report.from_session for each in reports(analysis, HandoffReport)),
    )


def _seconds_to_first(calls: Iterable[Call], start: float) -> float | None:
    first = min((call.at for call in calls if call.at >= start), default=None)
    return round(first - start, 3) if start and first else None

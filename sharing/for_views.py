"""The values that views draw for `--share`, each rebuilt field by field from what is allowed."""

from collections.abc import Iterator
from typing import get_args

from msgspec.structs import asdict, replace

from ..core import server_names
from ..events.reports import AnyReport
from ..events.types import ContextKind, Outcome, Step
from ..signals.bill import Bill
from ..signals.chart_series import ChartBreak, ChartCall, ChartData, TimeSpent
from ..signals.event_rows import EventRow
from ..signals.finding_kinds import FINDING_KINDS
from ..signals.gaps import why_lower_bound
from ..signals.reading import UNCALIBRATED, Basis, Reading, with_parts
from ..signals.report import CompactionRow, CostPart, Details, Finding, Overview, PartKind, Report
from ..signals.totals import PeriodSummary, merge_rows
from . import public_names as public
from .summary import SharedReading, SharedSession, allowed_word

_DETAILS = (
    *Step,
    *ContextKind,
    *(str(kind.__struct_config__.tag) for kind in get_args(AnyReport)),
    *("auto", "manual", "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"),
)
_COST = "usage.api_cost_usd"
_BILL_COUNTS = ("sessions", "unpriced_sessions", "calls")


def as_report(shared: SharedSession) -> Report:
    """Return the shared summary as a report, the shape that every view reads."""
    signals = _readings(shared.signals)
    for signal, parts in (
        ("runtime.mcp_server_latency_ms", shared.server_latency_ms),
        ("usage.injected_tokens", shared.injected_tokens),
    ):
        if signal in signals:
            signals[signal] = with_parts(signals[signal], _readings(parts))
    if shared.lower_bound_reasons and _COST in signals:
        why = why_lower_bound(shared.lower_bound_reasons, count=False)
        signals[_COST] = replace(signals[_COST], reason=why)
    findings = ((each, FINDING_KINDS[each.kind]) for each in shared.findings)
    details = Details(
        findings=[Finding(f.kind, k.summary, k.action, f.cost_usd, "", []) for f, k in findings],
        compactions=[CompactionRow(model=None, **asdict(row)) for row in shared.compaction_rows],
        plugins=shared.plugins,
        input_parts=[CostPart(p.kind, p.name, None, p.cost_usd) for p in shared.input_parts],
        input_usd=shared.input_usd,
        long_context_usd=shared.long_context_usd,
        search_usd=shared.search_usd,
        cache_breaks=shared.cache_breaks,
        waste=shared.waste,
    )
    return Report(session=_overview(shared), signals=signals, details=details)


def _overview(shared: SharedSession) -> Overview:
    return Overview(
        id=shared.label,
        title=None,
        client=shared.client,
        version=None,
        project=None,
        cwd=None,
        log=None,
        model=shared.model,
        live=shared.recorded_live,
        helper_of=shared.helper_of,
        state=None,
        state_since=None,
        call_in_flight=None,
        started_at=shared.started_at,
        last_at=shared.last_at,
        requests=shared.requests,
        tool_calls=shared.tool_calls,
        compactions=shared.compactions,
        context_tokens=shared.context_tokens,
        cost_usd=shared.cost_usd,
        unpriced_models=",".join(shared.unpriced_models) or None,
        unlogged_usd=shared.unlogged_usd,
        gaps=",".join(each.reason for each in shared.lower_bound_reasons) or None,
    )


def _readings(shared: dict[str, SharedReading]) -> dict[str, Reading]:
    return {
        name: Reading(each.value, each.numerator, each.denominator, each.basis, _reason(each))
        for name, each in shared.items()
    }


def _reason(reading: SharedReading) -> str | None:
    if reading.value is None:
        return "Not known for this session."
    if reading.basis is Basis.JUDGED and reading.limited:
        return f"{UNCALIBRATED}."
    return "This may be incomplete or approximate." if reading.limited else None


def shared_chart_data(data: ChartData) -> ChartData:
    return ChartData(
        context=data.context,
        origins=data.origins,
        compacted_before=data.compacted_before,
        breaks=[ChartBreak(b.turn, b.cause, b.tokens, b.cost_usd) for b in data.breaks],
        prompts_at=data.prompts_at,
        calls=[
            ChartCall(c.at, c.seconds, c.agent, public.tool(c.tool), c.outcome, public.tool(c.tool))
            for c in data.calls
        ],
        subagents=list(map(public.agent_type, data.subagents)),
        time=[TimeSpent(s.activity, s.tool and public.tool(s.tool), s.seconds) for s in data.time],
    )


def shared_period(period: PeriodSummary, sessions: public.Labels) -> PeriodSummary:
    """Return a period that may be shared. Its reports must be shared ones, named by `sessions`."""
    projects = public.Labels("project")
    models = merge_rows((row.key and public.model(row.key), row) for row in period.models)
    return PeriodSummary(
        totals=merge_rows([(None, period.totals)])[0],
        days=merge_rows((row.key, row) for row in period.days),
        projects=merge_rows((row.key and projects(row.key), row) for row in period.projects),
        models=sorted(models, key=lambda row: -(row.cost_usd or 0)),
        costliest=merge_rows((row.key and sessions(row.key), row) for row in period.costliest),
        parts=[(kind, usd) for kind, usd in period.parts if kind in get_args(PartKind)],
        bills=list(_bills(period.bills)),
        reports=period.reports,
    )


def _bills(bills: list[Bill]) -> Iterator[Bill]:
    """Yield the bills under public names or neutral labels, each with its whole cost as one sum."""
    plugins, others = public.Labels("plugin"), public.Labels("private")
    for bill in bills:
        is_public = bill.kind != "hook" and public.plugin(bill.name) != public.OTHER_PLUGIN
        is_public |= (bill.kind, bill.name) == ("mcp_server", server_names.RECORDER)
        label = plugins if bill.kind == "plugin" else others
        name = bill.name if is_public else label(bill.name)
        counts = {count: getattr(bill, count) for count in _BILL_COUNTS}
        yield Bill(
            kind=bill.kind,
            name=name,
            carry_usd=bill.cost_usd,
            hook_ms=bill.time_in_hooks_ms,
            **counts,
        )


def shared_events(rows: list[EventRow], label: str) -> Iterator[EventRow]:
    agents, requests, calls = map(public.Labels, ("agent", "request", "call"))
    for row in rows:
        yield EventRow(
            session_id=label,
            type=row.type,
            at=row.at,
            agent_id=row.agent_id and agents(row.agent_id),
            request_id=row.request_id and requests(row.request_id),
            call_id=row.call_id and calls(row.call_id),
            detail=allowed_word(row.detail, _DETAILS),
            model=row.model and public.model(row.model),
            tool=row.tool and public.tool(row.tool),
            server=row.server and public.server(row.server),
            plugin=row.plugin and public.plugin(row.plugin),
            outcome=allowed_word(row.outcome, Outcome),
            tokens=row.tokens,
            duration_ms=row.duration_ms,
            input_tokens=row.input_tokens,
            output_tokens=row.output_tokens,
            cache_read_tokens=row.cache_read_tokens,
            cache_write_tokens=row.cache_write_tokens,
            cost_usd=row.cost_usd,
            lower_bound=row.lower_bound,
        )

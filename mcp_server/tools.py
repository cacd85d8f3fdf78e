"""The MCP server's tools. Their docstrings go to the model, so every word there costs tokens."""

import time
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from ..core.errors import UserError
from ..core.server_names import RECORDER
from ..core.stages import Stage
from ..queries.explain import explain_signal, find_signal
from ..queries.limit_report import LimitQuestion, limit_report
from ..queries.search import SearchRequest, TextKind, search
from ..queries.sessions import session_detail, session_page
from ..queries.spending import PERIODS, Grouping, stage_for, totals, usage_rows
from ..signals.catalogue import SIGNALS
from ..signals.gaps import reasons_of
from ..views.cost_text import lower_bound_note
from . import results
from .results import quote_name, quote_text
from .tool_call import tool_call

_MAX_FINDINGS = 5

Call = Context[Any, Any]
Session = Annotated[str, Field(description="Start of an id. Default: this session")]
Project = Annotated[str, Field(description='Name, folder or "all". Default: this project')]
Since = Annotated[str, Field(description="Such as 7d, 6mo or 2026-01-31")]
Limit = Annotated[int, Field(ge=1, le=30)]
Kind = Literal["any", TextKind]


def session_report(
    context: Call, session: Session = "", all_signals: bool = False
) -> results.SessionReport:
    """A session's cost, context size, findings and signals. ~ marks an estimate."""
    with tool_call(Stage.TOTALS, None if session else _call_id(context)) as call:
        report, _ = session_detail(call.db, call.session(session))
    findings = report.details.findings
    call.note_left_out(len(findings), _MAX_FINDINGS, "findings")
    call.notes += lower_bound_note(reasons_of([report.session.gaps]), count=False)
    signals = {
        name: results.in_words(signal, reading)
        for name, signal in SIGNALS.items()
        if (reading := report.signals.get(name))
        and (all_signals or (signal.primary and reading.value is not None))
    }
    return results.SessionReport(
        notes=call.notes,
        session=results.Session.of(report.session),
        findings=[results.Finding.of(finding) for finding in findings[:_MAX_FINDINGS]],
        signals=signals,
    )


def signal_evidence(
    context: Call, signal: str, session: Session = "", limit: Limit = 10
) -> results.SignalEvidence:
    """A signal's meaning and value, and the latest calls behind it."""
    with tool_call(Stage.TOTALS, None if session else _call_id(context)) as call:
        found, session_id = find_signal(signal), call.session(session)
        explanation = explain_signal(call.db, session_id, found, call.paths)
    reading, items = explanation.reading, explanation.items
    call.note_left_out(len(items), limit, "pieces of evidence, the counted ones first")
    shown = sorted(items, key=lambda item: (not item.counted, -item.at))[:limit]
    return results.SignalEvidence(
        notes=call.notes,
        session_id=quote_name(session_id),
        signal=found.id,
        meaning=found.meaning,
        pitfall=found.pitfall,
        value=results.value_of(reading),
        numerator=reading.numerator,
        denominator=reading.denominator,
        basis=reading.basis,
        reason=reading.reason and quote_text(reading.reason),
        evidence=[results.Evidence.of(item) for item in shown],
    )


def list_sessions(project: Project = "", since: Since = "", limit: Limit = 10) -> results.Sessions:
    """Recorded sessions, the latest first."""
    with tool_call(Stage.TOTALS) as call:
        page = session_page(call.db, call.filters(project, since), limit)
    rows = page.sessions
    call.note_left_out(page.total, limit, "sessions")
    call.notes += lower_bound_note(reasons_of(row.gaps for row in rows))
    return results.Sessions(notes=call.notes, sessions=[results.Session.of(row) for row in rows])


def usage_totals(
    by: Grouping = "day", project: Project = "", since: Since = "", limit: Limit = 10
) -> results.Usage:
    """Tokens and dollars at API prices: the latest periods or the costliest rows."""
    with tool_call(stage_for(by)) as call:
        filters = call.filters(project, since)
        total, groups = totals(call.db, filters), usage_rows(call.db, filters, by, time.time())
    call.note_left_out(len(groups), limit, "rows")
    call.notes += lower_bound_note(total.lower_bound_reasons)
    if total.unpriced_tokens:
        call.notes.append(f"The dollars leave out {total.unpriced_tokens:,} unpriced tokens.")
    shown = (groups[::-1] if by in PERIODS else groups)[:limit]
    rows: list[Any] = [results.spend_of(by, row) for row in shown]
    return results.Usage(notes=call.notes, totals=results.Spend.of("total", total), rows=rows)


def usage_limits(context: Call) -> results.Limits:
    """Points of the plan's limits used, by what, and how many more requests fit. Estimates."""
    with tool_call(Stage.SIGNALS, _call_id(context)) as call:
        try:
            session = call.session("")
        except UserError:
            session = None
        report = limit_report(call.db, LimitQuestion(now=time.time(), session=session, earlier=0))
    windows = [each for each in report.windows if each.is_current]
    if not windows:
        call.notes.append(report.reason or "Every window that has a reading has reset.")
    elif any(each.plugins or each.subagents or each.cold_resumes for each in windows):
        call.notes.append("Points under `within` are inside the sessions' points: do not add them.")
    call.notes.extend({each.caveat for each in windows if each.caveat})
    return results.Limits(notes=call.notes, windows=[results.Window.of(each) for each in windows])


def search_history(
    text: str, kind: Kind = "any", project: Project = "", since: Since = "", limit: Limit = 10
) -> results.Hits:
    """Find words in past sessions. An error comes with what fixed it, where known."""
    kinds = () if kind == "any" else (kind,)
    # Our own tools' calls are recorded too, so a search would find itself.
    request = SearchRequest(text, limit, kinds, skip_server=RECORDER)
    with tool_call(Stage.SEARCH) as call:
        found = search(call.db, call.filters(project, since), request, time.time())
    if found.pruned:
        call.notes.append(found.pruned.notice())
    if found.has_more:
        call.notes.append(f"There are more than these {limit}.")
    return results.Hits(notes=call.notes, hits=[results.Hit.of(hit) for hit in found.hits])


def _call_id(context: Call) -> str | None:
    """Return the id that Claude Code gave this call, if the client is Claude Code."""
    found = dict(context.request_context.meta or {}).get("claudecode/toolUseId")
    return found if isinstance(found, str) else None


TOOLS = (session_report, signal_evidence, list_sessions, usage_totals, usage_limits, search_history)

"""The MCP server's tools. Their docstrings go to the model, so every word there costs tokens."""

import time
from typing import Annotated, Any, Literal

from ctxstats.cli.explain import explained
from ctxstats.core.server_names import RECORDER
from ctxstats.mcp_server import results
from ctxstats.mcp_server.quoting import quote_name, quote_text
from ctxstats.mcp_server.tool_call import question
from ctxstats.queries import spending
from ctxstats.queries.explain import find_signal
from ctxstats.queries.search import search
from ctxstats.queries.sessions import count_sessions, server_of_call
from ctxstats.queries.sessions import list_sessions as stored_sessions
from ctxstats.queries.spending import PERIODS
from ctxstats.queries.storage import gap_note
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.gaps import reasons_of
from ctxstats.store.sessions import load_report
from ctxstats.views.cost_text import lower_bound_note
from mcp.server.mcpserver import Context
from pydantic import Field

_MOST_FINDINGS = 5
_MOST_OWN_HITS = 50

Call = Context[Any, Any]
Session = Annotated[str, Field(description="Start of an id. Default: this session")]
Project = Annotated[str, Field(description='Name, folder or "all". Default: this project')]
Since = Annotated[str, Field(description="Such as 7d, 6mo or 2026-01-31")]
Limit = Annotated[int, Field(ge=1, le=30)]
Grouping = Literal["day", "week", "month", "project", "model", "session", "agent", "tool"]
Kind = Literal["any", "prompt", "reply", "command", "result", "error", "summary"]


def session_report(
    context: Call, session: Session = "", all_signals: bool = False
) -> results.SessionReport:
    """A session's cost, context size, findings and signals. ~ marks an estimate."""
    call = None if session else _call_id(context)
    with question(call) as asked:
        report = load_report(asked.db, asked.session(session, call))
    findings = report.details.findings
    asked.say_left_out(len(findings), _MOST_FINDINGS, "findings")
    asked.notes += lower_bound_note(reasons_of([report.session.gaps]), count=False)
    signals = {
        name: results.in_words(signal, reading)
        for name, signal in SIGNALS.items()
        if (reading := report.signals.get(name))
        and (all_signals or (signal.primary and reading.value is not None))
    }
    return results.SessionReport(
        notes=asked.notes,
        session=results.Session.of(report.session),
        findings=[results.Finding.of(finding) for finding in findings[:_MOST_FINDINGS]],
        signals=signals,
    )


def signal_evidence(
    context: Call, signal: str, session: Session = "", limit: Limit = 10
) -> results.SignalEvidence:
    """A signal's meaning and value, and the latest calls behind it."""
    call = None if session else _call_id(context)
    with question(call) as asked:
        found, session_id = find_signal(signal), asked.session(session, call)
        _, reading, items = explained(asked.store, session_id, found)
    asked.say_left_out(len(items), limit, "pieces of evidence, the counted ones first")
    shown = sorted(items, key=lambda item: (not item.counted, -item.at))[:limit]
    return results.SignalEvidence(
        notes=asked.notes,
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
    with question() as asked:
        filters = asked.filters(project, since)
        rows = stored_sessions(asked.db, filters, limit)
        asked.say_left_out(count_sessions(asked.db, filters), limit, "sessions")
    asked.notes += lower_bound_note(reasons_of(row.gaps for row in rows))
    return results.Sessions(notes=asked.notes, sessions=[results.Session.of(row) for row in rows])


def usage_totals(
    by: Grouping = "day", project: Project = "", since: Since = "", limit: Limit = 10
) -> results.Usage:
    """Tokens and dollars at API prices: the latest periods or the costliest rows."""
    rows: list[results.Spend] | list[results.ToolSpend]
    with question() as asked:
        filters = asked.filters(project, since)
        totals = spending.totals(asked.db, filters)
        if by == "tool":
            rows = [results.ToolSpend.of(row) for row in spending.usage_by_tool(asked.db, filters)]
        else:
            rows = [
                results.Spend.of(row.key, row) for row in spending.usage_by(asked.db, filters, by)
            ]
    if by in PERIODS:
        rows.reverse()
    asked.say_left_out(len(rows), limit, "rows")
    asked.notes += lower_bound_note(totals.lower_bound_reasons)
    if totals.unpriced_tokens:
        asked.notes.append(f"The dollars leave out {totals.unpriced_tokens:,} unpriced tokens.")
    total = results.Spend.of("total", totals)
    return results.Usage(notes=asked.notes, totals=total, rows=rows[:limit])


def search_history(
    text: str, kind: Kind = "any", project: Project = "", since: Since = "", limit: Limit = 10
) -> results.Hits:
    """Find words in past sessions. An error comes with what fixed it, where known."""
    kinds = () if kind == "any" else (kind,)
    with question() as asked:
        filters = asked.filters(project, since)
        found = search(
            asked.db, text, filters, time.time(), kinds=kinds, limit=limit + _MOST_OWN_HITS
        )
        # Searches are recorded too, and would find themselves.
        hits = [
            hit
            for hit in found
            if server_of_call(asked.db, hit.session_id, hit.key.partition(":")[2]) != RECORDER
        ]
        if note := gap_note(asked.db, filters):
            asked.notes.append(note)
    if len(hits) > limit:
        asked.notes.append(f"There are more than these {limit}.")
    return results.Hits(notes=asked.notes, hits=[results.Hit.of(hit) for hit in hits[:limit]])


def _call_id(context: Call) -> str | None:
    found = dict(context.request_context.meta or {}).get("claudecode/toolUseId")
    return found if isinstance(found, str) else None


TOOLS = (session_report, signal_evidence, list_sessions, usage_totals, search_history)

"""Turn a session into one trace: prompts, and under them requests, calls and subagents."""

import hashlib

from ctxstats.events.types import Outcome
from ctxstats.sharing.steps import SharedStep
from ctxstats.team.otlp.payload import (
    Attributes,
    Span,
    nanoseconds,
    provider,
    token_counts,
    without_nulls,
)
from ctxstats.team.record import SessionRecord

_ROOT = "session"
_ERRORS = (Outcome.FAILED, Outcome.INVALID)


def spans(record: SessionRecord) -> list[Span]:
    steps = record.timeline.steps if record.timeline else []
    if not steps:
        return []
    summary = record.summary
    shared = without_nulls(
        {
            "gen_ai.conversation.id": record.session,
            "ctx_stats.client": summary.client,
            "ctx_stats.project": record.project,
            "ctx_stats.plugins": ",".join(summary.plugins) or None,
            "ctx_stats.helper_of": summary.helper_of,
        }
    )
    # The root holds no totals: a span can't be corrected once the session goes on.
    root = Span(
        trace_id=record.session,
        span_id=_span_id(record, _ROOT),
        parent_id=None,
        name=_ROOT,
        start_ns=nanoseconds(min(step.started_at for step in steps)),
        end_ns=nanoseconds(max(step.ended_at for step in steps)),
        attributes=shared,
    )
    return [root, *(_span(record, step, shared) for step in steps)]


def _span(record: SessionRecord, step: SharedStep, shared: Attributes) -> Span:
    name, attributes = _describe(step, record.summary.client)
    return Span(
        trace_id=record.session,
        span_id=_span_id(record, step.key),
        parent_id=_span_id(record, step.parent or _ROOT),
        name=name.strip(),
        kind="client" if step.kind == "request" else "internal",
        start_ns=nanoseconds(step.started_at),
        end_ns=nanoseconds(step.ended_at),
        failed=step.outcome in _ERRORS,
        attributes=shared | attributes,
    )


def _describe(step: SharedStep, client: str | None) -> tuple[str, Attributes]:
    """Return the span's name and attributes."""
    match step.kind:
        case "prompt" | "agent":
            agent = client if step.kind == "prompt" else step.name
            return f"invoke_agent {agent or ''}", without_nulls(
                {
                    "gen_ai.operation.name": "invoke_agent",
                    "gen_ai.provider.name": provider(client),
                    "gen_ai.agent.name": agent,
                }
            )
        case "request":
            return f"chat {step.name or ''}", _request(step, client)
        case "call":
            return f"execute_tool {step.name}", _call(step)
        case "compaction":
            return "compaction", without_nulls(
                {
                    "ctx_stats.compaction.trigger": step.name,
                    "ctx_stats.compaction.tokens_before": step.tokens_before,
                    "ctx_stats.compaction.tokens_after": step.tokens_after,
                }
            )


def _request(step: SharedStep, client: str | None) -> Attributes:
    counts = token_counts(step.tokens) if step.tokens else {}
    return without_nulls(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider(client),
            "gen_ai.request.model": step.name,
            "gen_ai.response.model": step.name,
            **{f"gen_ai.usage.{name}": count for name, count in counts.items()},
            "gen_ai.usage.reasoning.output_tokens": step.tokens.reasoning if step.tokens else None,
            "ctx_stats.output_is_floor": step.output_is_floor or None,
            "ctx_stats.purpose": step.purpose and step.purpose.value,
            "ctx_stats.cost_usd": step.cost_usd,
        }
    )


def _call(step: SharedStep) -> Attributes:
    outcome = step.outcome and step.outcome.value
    return without_nulls(
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": step.name,
            "error.type": outcome if step.outcome in _ERRORS else None,
            "ctx_stats.tool.outcome": outcome,
            "ctx_stats.tool.server": step.server,
            "ctx_stats.tool.result_tokens": step.result_tokens,
            "ctx_stats.tool.duration_ms": step.duration_ms,
        }
    )


def _span_id(record: SessionRecord, key: str) -> str:
    return hashlib.sha256(f"{record.session}{key}".encode()).hexdigest()[:16]

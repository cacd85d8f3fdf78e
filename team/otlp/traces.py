"""Turn a session into one trace: prompts, and under them requests, calls and subagents."""

import hashlib

from ...events.types import Outcome
from ...sharing.steps import SharedStep
from ..record import SessionRecord
from .payload import Attributes, Draft, Span, provider, token_counts, without_nulls

_ROOT = "session"
_ERRORS = (Outcome.FAILED, Outcome.INVALID)


def spans(record: SessionRecord) -> list[Span]:
    steps = record.timeline.steps if record.timeline else []
    if not steps:
        return []
    summary = record.summary
    shared = {
        "gen_ai.conversation.id": record.session,
        "ctx_stats.client": summary.client,
        "ctx_stats.project": record.project,
        "ctx_stats.plugins": ",".join(summary.plugins) or None,
        "ctx_stats.helper_of": summary.helper_of,
    }
    # The root holds no totals: a span can't be corrected once the session goes on.
    root = Span(
        trace_id=record.session,
        span_id=_span_id(record, _ROOT),
        parent_id=None,
        name=_ROOT,
        start_ns=_nanoseconds(min(step.started_at for step in steps)),
        end_ns=_nanoseconds(max(step.ended_at for step in steps)),
        attributes=without_nulls(shared),
    )
    return [root, *(_span(record, step, root.attributes) for step in steps)]


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000


def _span(record: SessionRecord, step: SharedStep, shared: Attributes) -> Span:
    name, attributes = _describe(step, record.summary.client)
    return Span(
        trace_id=record.session,
        span_id=_span_id(record, step.key),
        parent_id=_span_id(record, step.parent or _ROOT),
        name=name.strip(),
        kind="client" if step.kind == "request" else "internal",
        start_ns=_nanoseconds(step.started_at),
        end_ns=_nanoseconds(step.ended_at),
        failed=step.outcome in _ERRORS,
        attributes=shared | without_nulls(attributes),
    )


def _describe(step: SharedStep, client: str | None) -> tuple[str, Draft]:
    """Return the span's name and attributes, by the GenAI conventions."""
    match step.kind:
        case "prompt" | "agent":
            agent = client if step.kind == "prompt" else step.name
            return f"invoke_agent {agent or ''}", {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.provider.name": provider(client),
                "gen_ai.agent.name": agent,
            }
        case "request":
            counts = token_counts(step.tokens) if step.tokens else {}
            reasoning = step.tokens.reasoning if step.tokens else None
            return f"chat {step.name or ''}", {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider(client),
                "gen_ai.request.model": step.name,
                "gen_ai.response.model": step.name,
                **{f"gen_ai.usage.{name}": count for name, count in counts.items()},
                "gen_ai.usage.reasoning.output_tokens": reasoning,
                "ctx_stats.output_is_floor": step.output_is_floor or None,
                "ctx_stats.purpose": step.purpose and step.purpose.value,
                "ctx_stats.cost_usd": step.cost_usd,
            }
        case "call":
            outcome = step.outcome and step.outcome.value
            return f"execute_tool {step.name}", {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": step.name,
                "error.type": outcome if step.outcome in _ERRORS else None,
                "ctx_stats.tool.outcome": outcome,
                "ctx_stats.tool.server": step.server,
                "ctx_stats.tool.result_tokens": step.result_tokens,
                "ctx_stats.tool.duration_ms": step.duration_ms,
            }
        case "compaction":
            return "compaction", {
                "ctx_stats.compaction.trigger": step.name,
                "ctx_stats.compaction.tokens_before": step.tokens_before,
                "ctx_stats.compaction.tokens_after": step.tokens_after,
            }


def _span_id(record: SessionRecord, key: str) -> str:
    return hashlib.sha256(f"{record.session}{key}".encode()).hexdigest()[:16]

"""Reads what was billed beside a reply's usage: other attempts, searches, the client's total."""

import msgspec
from ctxstats.clients.claude import wire
from ctxstats.clients.claude.requests import OpenRequest, billed, is_floor
from ctxstats.events.log_entry import LogEntry
from ctxstats.events.measures import content_hash
from ctxstats.events.types import ClientCost, ModelCost, Purpose, Reply, Usage
from msgspec import Raw
from msgspec.json import decode

_EXTRA = {"advisor_message": "advisor", "compaction": "compaction"}
_ATTEMPTS = ("message", "fallback_message")


def answering_model(message: wire.Message) -> str:
    """Return the model that the usage belongs to. After a fallback the line may name the first."""
    answered = _answering_attempt(message)
    return (answered and answered.model) or message.model or ""


def add_extra_iterations(message: wire.Message, request: OpenRequest, entry: LogEntry) -> None:
    """Add the iterations that the reply's usage leaves out, each as a request of its own."""
    answered = _answering_attempt(message)
    for index, iteration in enumerate((message.usage and message.usage.iterations) or ()):
        kind = _EXTRA.get(iteration.type or "")
        # An attempt that was declined before any output is billed only for a few causes, and the
        # transcript does not keep the cause.
        is_declined = answered and iteration.type in _ATTEMPTS and iteration.model != answered.model
        if kind or (is_declined and iteration.output_tokens):
            name = f"{kind or 'attempt'}{index}"
            extra = Reply(
                id=f"{entry.id}:{name}",
                request=f"{request.id}:{name}",
                request_is_unique=request.unique,
                model=iteration.model or ("" if kind == "advisor" else message.model or ""),
                usage=billed(iteration, message.usage),
                purpose=Purpose.COMPACTION if kind == "compaction" else Purpose.SIDE,
                output_is_floor=is_floor(iteration, None),
                **entry.envelope,
            )
            entry.add(extra)


def _answering_attempt(message: wire.Message) -> wire.WireUsage | None:
    iterations = reversed((message.usage and message.usage.iterations) or ())
    return next((each for each in iterations if each.type == "fallback_message"), None)


def searches_made(result: Raw) -> int:
    """Count a WebSearch call's searches. Older clients only list each one's hits, as an object."""
    try:
        found = decode(result, type=wire.SearchResult)
    except msgspec.ValidationError:
        return 0
    if found.search_count is not None:
        return found.search_count
    return sum(bytes(each).startswith(b"{") for each in found.results)


def add_client_cost(record: bytes, entry: LogEntry) -> None:
    state = decode(record, type=wire.CostState)
    used, usd = state.model_usage, state.total_cost_usd
    models = None if used is None else tuple(_model_cost(*each) for each in sorted(used.items()))
    if usd is None and not (usd := sum(each.usd for each in models or ())):
        return
    started_at = state.start_time / 1000 if isinstance(state.start_time, int | float) else 0.0
    cost = ClientCost(
        id=content_hash(repr((usd, started_at, models))),
        at=entry.envelope["at"],
        position=entry.envelope["position"],
        usd=usd,
        models=models,
        started_at=started_at,
        is_guess=bool(state.has_unknown_model_cost),
    )
    entry.add(cost)


def _model_cost(model: str, used: wire.ModelUsage) -> ModelCost:
    usage = Usage(
        input=used.input_tokens or 0,
        output=used.output_tokens or 0,
        cache_read=used.cache_read_input_tokens or 0,
        cache_write=used.cache_creation_input_tokens or 0,
        cache_write_1h=used.cache_creation_1h or 0,
        web_searches=used.web_search_requests or 0,
        reasoning=used.thinking_tokens,
    )
    return ModelCost(model, usage, used.cost_usd or 0)

"""A session's usage as it may be shared: sums by quarter of an hour, under public names."""

from collections.abc import Iterable

from msgspec import Struct

from ...signals.report import CallRow, Effort, RequestRow
from . import names as public

QUARTER_SECONDS = 900
"""Every time zone's day begins on one, so whoever asks gets their own days."""

Moment = tuple[float, str | None, str | None]
"""When, the type of agent, and the model."""


class SharedUsage(Struct):
    at: int
    """The quarter's start, or 0 if unknown."""
    agent_type: str | None
    """None for the main thread."""
    model: str | None
    requests: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = None
    """Of the priced requests."""
    unpriced_requests: int = 0
    unpriced_tokens: int = 0
    tool_calls: int = 0
    compactions: int = 0


class SharedToolUsage(Struct):
    at: int
    tool: str
    server: str | None
    tool_calls: int = 0
    result_tokens: int = 0
    largest_result_tokens: int = 0
    carry_usd: float | None = None
    unpriced_calls: int = 0


def shared_usage(
    requests: Iterable[RequestRow], calls: Iterable[CallRow], compactions: Iterable[Moment]
) -> list[SharedUsage]:
    rows: dict[tuple[int, str | None, str | None], SharedUsage] = {}

    def row_of(at: float, agent_type: str | None, model: str | None) -> SharedUsage:
        agent = None if agent_type is None else public.agent_type(agent_type)
        key = _quarter(at), agent, public.model(model) if model else None
        return rows.setdefault(key, SharedUsage(*key))

    for request in requests:
        _add_request(row_of(request.at, request.agent_type, request.model), request)
    for call in calls:
        row_of(call.at, call.agent_type, call.model).tool_calls += 1
    for moment in compactions:
        row_of(*moment).compactions += 1
    return list(rows.values())


def shared_tool_usage(calls: Iterable[CallRow]) -> list[SharedToolUsage]:
    rows: dict[tuple[int, str, str | None], SharedToolUsage] = {}
    for call in calls:
        server = public.server(call.server) if call.server else None
        key = _quarter(call.at), public.tool(call.tool), server
        row = rows.setdefault(key, SharedToolUsage(*key))
        row.tool_calls += 1
        row.result_tokens += call.result_tokens
        row.largest_result_tokens = max(row.largest_result_tokens, call.result_tokens)
        if call.carry_usd is None:
            row.unpriced_calls += 1
        else:
            row.carry_usd = (row.carry_usd or 0) + call.carry_usd
    return list(rows.values())


def shared_effort(effort: Effort) -> Effort:
    return Effort(
        prompts=effort.prompts,
        first_edit_seconds=effort.first_edit_seconds,
        first_productive_seconds=effort.first_productive_seconds,
        received_handoff=effort.received_handoff,
    )


def _add_request(row: SharedUsage, request: RequestRow) -> None:
    row.requests += 1
    row.input += request.input
    row.output += request.output
    row.cache_read += request.cache_read
    row.cache_write += request.cache_write
    if request.cost_usd is None:
        row.unpriced_requests += 1
        row.unpriced_tokens += (
            request.input + request.output + request.cache_read + request.cache_write
        )
    else:
        row.cost_usd = (row.cost_usd or 0) + request.cost_usd


def _quarter(at: float) -> int:
    return int(at // QUARTER_SECONDS) * QUARTER_SECONDS

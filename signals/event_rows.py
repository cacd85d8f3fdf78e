"""A session's events as flat rows, for `export --events`."""

from typing import get_args

import msgspec
from msgspec import Struct

from ..events import types
from ..events.types import AnyEvent
from .analysis.completeness import gaps, unlogged
from .analysis.context.charges import Charges
from .declare import Analysis
from .records import Call, CallEvent, Request

_DETAILS = ("step", "material", "trigger", "hook", "agent_type")


class EventRow(Struct, kw_only=True):
    session_id: str
    type: str
    id: str | None = None
    at: float | None = None
    agent_id: str | None = None
    request_id: str | None = None
    call_id: str | None = None
    detail: str | None = None
    model: str | None = None
    tool: str | None = None
    server: str | None = None
    plugin: str | None = None
    outcome: str | None = None
    tokens: int | None = None
    duration_ms: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    facts: str | None = None
    """The whole event, as JSON."""
    lower_bound: bool = False
    """Whether the sum of the session's costs is a lower bound."""


def event_rows(analysis: Analysis) -> list[EventRow]:
    session = analysis.session
    # Borrowed scales describe the user's other sessions, and not this one.
    kinds = (kind for kind in get_args(AnyEvent) if kind is not types.ScalesFound)
    events = [event for kind in kinds for event in session.all(kind)]
    events.sort(key=lambda event: (event.at, event.position, event.kind, event.id))
    rows = [_row(analysis, event) for event in events]
    for part in analysis.get(unlogged):
        kind = part.purpose.value
        row = EventRow(session_id=session.id, type=kind, id=part.id, at=part.at or None)
        row.model = part.model or None
        _add_usage(row, part)
        rows.append(row)
    for row in rows:
        row.lower_bound = bool(analysis.get(gaps))
    return rows


def _row(analysis: Analysis, event: AnyEvent) -> EventRow:
    session, charges = analysis.session, analysis.get(Charges)
    item = charges.item_of(event)
    row = EventRow(
        session_id=session.id,
        type=event.kind,
        id=event.id,
        at=event.at or None,
        agent_id=event.agent or None,
        request_id=getattr(event, "request", None) or None,
        call_id=getattr(event, "call", None) or None,
        detail=next((str(value) for name in _DETAILS if (value := getattr(event, name, ""))), None),
        server=getattr(event, "server", None),
        plugin=getattr(event, "plugin", None) or None,
        tokens=item.tokens if item else getattr(event, "tokens", None),
        duration_ms=getattr(event, "duration_ms", None),
        facts=msgspec.json.encode(event).decode(),
    )
    if isinstance(event, CallEvent):
        row.call_id = event.id
        if call := session.call(event.id):
            used = call.input
            row.tool, row.server, row.plugin = used.tool, used.server or None, used.plugin or None
        if isinstance(event, types.CallFinished | types.ToolResult):
            row.outcome, row.tokens = _ending(event, call, charges)
    elif isinstance(event, types.TaskUpdate):
        row.detail, row.outcome = event.task, event.outcome.value
    elif isinstance(event, types.Reply):
        row.model = event.model or None
        request = session.request(event.request)
        # Every line of a reply repeats its usage. Only the first gets it, so that sums are right.
        if request and request.lines[0] is event:
            _add_usage(row, request)
    elif isinstance(event, types.Reported):
        row.detail, row.plugin = str(event.report.__struct_config__.tag), event.report.plugin
    return row


def _ending(
    event: types.CallFinished | types.ToolResult, call: Call | None, charges: Charges
) -> tuple[str | None, int | None]:
    """Return a call's outcome and the tokens of its result, if they are known."""
    if call and call.outcome:
        return str(call.outcome), charges.tokens(call)
    if isinstance(event, types.CallFinished) and event.needs_log:
        return None, None
    return str(event.output.outcome), event.output.tokens


def _add_usage(row: EventRow, request: Request) -> None:
    usage = request.usage
    row.input_tokens, row.output_tokens = usage.input, usage.output
    row.cache_read_tokens, row.cache_write_tokens = usage.cache_read, usage.cache_write
    row.cost_usd = request.cost_usd

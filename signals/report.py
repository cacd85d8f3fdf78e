"""All that is known of a session, as plain values: what the store keeps and the views show."""

from msgspec import Struct

from .reading import Reading


class Overview(Struct, kw_only=True):
    """A session in one row. Times are Unix seconds."""

    id: str
    title: str | None
    client: str | None
    version: str | None
    project: str | None
    cwd: str | None
    log: str | None
    model: str | None
    live: bool
    state: str | None
    state_since: float | None
    call_in_flight: str | None
    started_at: float | None
    last_at: float | None
    requests: int
    tool_calls: int
    compactions: int
    context_tokens: int | None
    cost_usd: float | None
    unpriced_models: str | None
    """Their names, joined by commas."""


class CompactionRow(Struct, kw_only=True):
    at: float
    trigger: str | None
    model: str | None
    tokens_before: int | None
    tokens_after: int | None
    snapshot: bool
    restored: bool | None
    back_at_work_ms: float | None


class Details(Struct, kw_only=True):
    """What the screens show beside the readings."""

    context_curve: list[int] = []
    compactions: list[CompactionRow] = []
    plugins: list[str] = []


class Report(Struct, kw_only=True):
    session: Overview
    signals: dict[str, Reading]
    details: Details


class RequestRow(Struct, array_like=True):
    id: str
    at: float
    agent_type: str | None
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost_usd: float | None


class CallRow(Struct, array_like=True):
    id: str
    at: float
    agent_type: str | None
    model: str | None
    tool: str
    server: str | None
    result_tokens: int
    carry_usd: float | None


class FixRow(Struct, array_like=True):
    """A call that failed, the edits that followed, and the call that then passed."""

    failed: str
    passed: str
    at: float
    edited: list[str]


class Settlement(Struct, kw_only=True):
    """A session worked out in full: every row that the store derives from its events."""

    report: Report
    requests: list[RequestRow]
    calls: list[CallRow]
    files: list[str]
    fixes: list[FixRow]

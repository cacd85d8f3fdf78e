"""What the MCP tools return. Every list is capped, and every text from a session is quoted."""

import msgspec
from ctxstats.core.formatting import iso_timestamp
from ctxstats.signals import answers, report
from ctxstats.signals.declare import Signal
from ctxstats.signals.reading import Reading
from ctxstats.views.explain_screen import Item
from ctxstats.views.quoting import named, quoted
from ctxstats.views.signal_text import format_reading
from pydantic import BaseModel

_MOST_EDITED = 5


class Answer(BaseModel):
    notes: list[str]
    """What it covers, what it left out, and what may be wrong with it."""


class Session(BaseModel):
    id: str
    title: str | None
    project: str | None
    project_label: str | None
    model: str | None
    last_at: str | None
    requests: int
    tool_calls: int
    compactions: int | None
    context_tokens: int | None
    cost_usd: float | None
    unlogged_usd: float | None
    lower_bound: bool

    @classmethod
    def of(cls, row: report.Overview) -> "Session":
        return cls(
            id=named(row.id),
            title=row.title and quoted(row.title, 80),
            project=row.project and named(row.project),
            project_label=row.project_label and named(row.project_label),
            model=row.model and named(row.model),
            last_at=iso_timestamp(row.last_at),
            requests=row.requests,
            tool_calls=row.tool_calls,
            compactions=row.compactions,
            context_tokens=row.context_tokens,
            cost_usd=_dollars(row.cost_usd),
            unlogged_usd=_dollars(row.unlogged_usd),
            lower_bound=bool(row.gaps),
        )


class Finding(BaseModel):
    summary: str
    action: str
    cost_usd: float | None
    signal: str

    @classmethod
    def of(cls, found: report.Finding) -> "Finding":
        # Both sentences can name a file or a command.
        summary, action, cost = quoted(found.summary), quoted(found.action), found.cost_usd
        return cls(summary=summary, action=action, cost_usd=_dollars(cost), signal=found.signal)


class SessionReport(Answer):
    session: Session
    findings: list[Finding]
    signals: dict[str, str]


class Evidence(BaseModel):
    at: str | None
    counted: bool
    note: str
    text: str | None

    @classmethod
    def of(cls, item: Item) -> "Evidence":
        note, text = quoted(item.note, 160), item.text and quoted(item.text)
        return cls(at=iso_timestamp(item.at), counted=item.counted, note=note, text=text)


class SignalEvidence(Answer):
    session_id: str
    signal: str
    meaning: str
    pitfall: str
    value: bool | int | float | str | None
    numerator: float | None
    denominator: float | None
    basis: str | None
    reason: str | None
    evidence: list[Evidence]


class Sessions(Answer):
    sessions: list[Session]


class Spend(BaseModel):
    key: str | None
    requests: int
    tool_calls: int
    input: int
    output: int
    cache_write: int
    cache_read: int
    cost_usd: float | None
    unlogged_usd: float | None
    lower_bound: bool

    @classmethod
    def of(cls, key: str | None, row: answers.Totals) -> "Spend":
        own = {"key": key and named(key), "cost_usd": _dollars(row.cost_usd)}
        own["unlogged_usd"] = _dollars(row.unlogged_usd)
        return cls.model_validate(msgspec.structs.asdict(row) | own)


class ToolSpend(BaseModel):
    key: str
    tool_calls: int
    result_tokens: int
    estimated_carry_usd: float | None

    @classmethod
    def of(cls, row: answers.ToolUsage) -> "ToolSpend":
        return cls(
            key=named(row.key),
            tool_calls=row.tool_calls,
            result_tokens=row.result_tokens,
            estimated_carry_usd=_dollars(row.carry_usd),
        )


class Usage(Answer):
    totals: Spend
    rows: list[Spend] | list[ToolSpend]


class Fix(BaseModel):
    edited: list[str]
    passed: str


class Hit(BaseModel):
    session_id: str
    at: str | None
    kind: str
    snippet: str
    fix: Fix | None

    @classmethod
    def of(cls, hit: answers.Hit) -> "Hit":
        fix = None
        if hit.fix:
            edited = [named(path) for path in hit.fix.edited[:_MOST_EDITED]]
            fix = Fix(edited=edited, passed=quoted(hit.fix.passed, 160))
        session, at = named(hit.session_id), iso_timestamp(hit.at)
        return cls(session_id=session, at=at, kind=hit.kind, snippet=quoted(hit.snippet), fix=fix)


class Hits(Answer):
    hits: list[Hit]


def in_words(signal: Signal, reading: Reading) -> str:
    words = format_reading(signal, reading)
    return named(words) if isinstance(reading.value, str) else words


def value_of(reading: Reading) -> bool | int | float | str | None:
    """A list or a table comes as quoted JSON, since it can hold paths and be of any length."""
    value = reading.value
    if value is None or isinstance(value, bool | int | float):
        return value
    return quoted(value if isinstance(value, str) else msgspec.json.encode(value).decode(), 2_000)


def _dollars(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 4)

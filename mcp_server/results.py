"""What the MCP tools return. Every list is capped, and every text from a session is quoted."""

import re
from collections.abc import Iterable

import msgspec
from pydantic import BaseModel

from ..core.formatting import iso_timestamp
from ..core.sanitize import one_line
from ..events.plain_text import OPENING_BRACKETS, without_hidden
from ..queries.explain import EvidenceItem
from ..queries.limit_report import WindowReport
from ..queries.parts import PartUsage
from ..signals import report
from ..signals import totals as answers
from ..signals.declare import Signal
from ..signals.reading import Reading
from ..stats.limit_rate import Estimate
from ..views.limit_entries import requests_range
from ..views.signal_text import format_reading

_OPENING_BRACKET = re.compile(f"[{OPENING_BRACKETS}]")
_ONE_WORD = re.compile(r"[\w./:@+-]{1,120}", re.ASCII)


def quote_text(text: str, limit: int = 300) -> str:
    line = one_line(without_hidden(text), limit)
    return f"<quoted>{_OPENING_BRACKET.sub('&lt;', line)}</quoted>"


def quote_name(name: str) -> str:
    """Quote an id, path or model only if it is not one word, so that it can be passed back."""
    return name if _ONE_WORD.fullmatch(name) else quote_text(name, 120)


_MAX_EDITED = _MAX_SHARES = 5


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
    context_is_estimate: bool
    cost_usd: float | None
    unlogged_usd: float | None
    lower_bound: bool

    @classmethod
    def of(cls, row: report.Overview) -> "Session":
        return cls(
            id=quote_name(row.id),
            title=row.title and quote_text(row.title, 80),
            project=row.project and quote_name(row.project),
            project_label=row.project_label and quote_name(row.project_label),
            model=row.model and quote_name(row.model),
            last_at=iso_timestamp(row.last_at),
            requests=row.requests,
            tool_calls=row.tool_calls,
            compactions=row.compactions,
            context_tokens=row.context_tokens,
            context_is_estimate=row.context_is_estimate,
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
        summary, action, cost = quote_text(found.summary), quote_text(found.action), found.cost_usd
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
    def of(cls, item: EvidenceItem) -> "Evidence":
        note, text = quote_text(item.note, 160), item.text and quote_text(item.text)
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
        own = {"key": key and quote_name(key), "cost_usd": _dollars(row.cost_usd)}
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
            key=quote_name(row.key),
            tool_calls=row.tool_calls,
            result_tokens=row.result_tokens,
            estimated_carry_usd=_dollars(row.carry_usd),
        )


class PartSpend(BaseModel):
    key: str
    estimated_usd: float | None
    change_usd: float | None


class Usage(Answer):
    totals: Spend
    rows: list[Spend] | list[ToolSpend] | list[PartSpend]


def spend_of(by: str, row: answers.UsageRow | answers.ToolUsage | PartUsage) -> BaseModel:
    if isinstance(row, answers.ToolUsage):
        return ToolSpend.of(row)
    if isinstance(row, PartUsage):
        cost, change = _dollars(row.cost_usd), _dollars(row.change_usd)
        return PartSpend(key=row.key, estimated_usd=cost, change_usd=change)
    is_branch = by == "branch" and row.key and row.project_label
    return Spend.of(f"{row.project_label}: {row.key}" if is_branch else row.key, row)


class Share(BaseModel):
    name: str
    points: float
    error: float

    @classmethod
    def of(cls, named: Iterable[tuple[str, Estimate | None]]) -> list["Share"]:
        return [
            cls(name=name, points=round(found.points, 1), error=round(found.error, 1))
            for name, found in named
            if found and round(found.points, 1)
        ]


class Window(BaseModel):
    limit: str
    used_points: float
    resets_at: str | None
    shares: list[Share]
    within: list[Share]
    requests_left: str | None
    reason: str | None

    @classmethod
    def of(cls, window: WindowReport) -> "Window":
        sessions = [(quote_name(s.id), s.share) for s in window.sessions[:_MAX_SHARES]]
        rest = [
            ("other sessions", window.points_of(window.sessions[_MAX_SHARES:])),
            ("elsewhere", window.elsewhere),
            ("before the first reading", window.before_first_reading),
        ]
        within = [("subagents", window.subagents), ("cold resumes", window.cold_resumes)]
        within += [(quote_name(each.name), each.share) for each in window.plugins[:_MAX_SHARES]]
        limit, left = window.limit, window.requests_left
        return cls(
            limit=f"{limit.client} {limit.window} {limit.pool and quote_name(limit.pool)}".strip(),
            used_points=round(100 * limit.used, 1),
            resets_at=iso_timestamp(limit.resets_at),
            shares=Share.of([*sessions, *rest]),
            within=Share.of(within),
            requests_left=f"{requests_range(left)} like {quote_name(left.session_id)}'s"
            if left
            else None,
            reason=window.reason or window.requests_left_reason,
        )


class Limits(Answer):
    windows: list[Window]


class Fix(BaseModel):
    edited: list[str]
    passed: str


class Hit(BaseModel):
    id: str
    session_id: str
    at: str | None
    kind: str
    snippet: str
    fix: Fix | None

    @classmethod
    def of(cls, hit: report.Hit) -> "Hit":
        fix = None
        if hit.fix:
            edited = [quote_name(path) for path in hit.fix.edited[:_MAX_EDITED]]
            fix = Fix(edited=edited, passed=quote_text(hit.fix.passed, 160))
        session, at = quote_name(hit.session_id), iso_timestamp(hit.at)
        return cls(
            id=hit.id,
            session_id=session,
            at=at,
            kind=hit.kind,
            snippet=quote_text(hit.snippet),
            fix=fix,
        )


class Hits(Answer):
    hits: list[Hit]


def in_words(signal: Signal, reading: Reading) -> str:
    """Format a reading as the screens do, quoted if it holds recorded text."""
    words = format_reading(signal, reading)
    return quote_name(words) if isinstance(reading.value, str) else words


def value_of(reading: Reading) -> bool | int | float | str | None:
    """Return a reading's value for a model.

    A list or a table becomes quoted JSON, since it can hold paths and be of any length.
    """
    value = reading.value
    if value is None or isinstance(value, bool | int | float):
        return value
    return quote_text(
        value if isinstance(value, str) else msgspec.json.encode(value).decode(), 2_000
    )


def _dollars(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 4)

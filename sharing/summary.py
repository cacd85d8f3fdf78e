"""A session's shareable summary: numbers, words from fixed lists, and public names."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import asdict

from ..clients.registry import CLIENTS
from ..core.formatting import iso_timestamp
from ..signals.finding_kinds import FINDING_KINDS
from ..signals.gaps import Gap, Reason, added_reasons, reasons_of
from ..signals.reading import Basis, Reading
from ..signals.report import (
    BreakTotal,
    Cause,
    CompactionRow,
    CostPart,
    Habit,
    PartKind,
    Report,
    Waste,
)
from . import public_names as public

LEFT_OUT = (
    "Left out: prompts, replies, commands, paths, branches, projects, users, titles, tags, ids, "
    "hook commands, and the names of private tools, servers, plugins and models."
)

_SPREAD = ("p50", "p95", "max", "n", "low", "high")
_PUBLIC_PARTS: dict[str, Callable[[str], str]] = {
    "tool": public.tool,
    "mcp_server": public.server,
    "injection": public.plugin,
}

Value = bool | int | float | str | list[float] | dict[str, float] | None
Time = TypeVar("Time")

_HIT_RATE = "runtime.search_hit_rate"


class SharedReading(Struct):
    value: Value
    numerator: float | None
    denominator: float | None
    basis: Basis | None
    limited: bool
    """Whether the value had a caveat, such as being a lower bound. Its words are left out."""


class SharedFinding(Struct):
    kind: str
    cost_usd: float | None


class SharedCompaction(Struct, Generic[Time], kw_only=True):
    at: Time
    trigger: str | None
    tokens_before: int | None
    tokens_after: int | None
    snapshot: bool
    restored: bool | None
    back_at_work_ms: float | None


class SharedCost(Struct):
    kind: PartKind
    name: str | None
    cost_usd: float


class _Summary(Struct, Generic[Time], kw_only=True):
    label: str
    client: str | None
    model: str | None
    plugins: list[str]
    helper_of: str | None
    recorded_live: bool
    started_at: Time | None
    last_at: Time | None
    requests: int
    tool_calls: int
    compactions: int | None
    context_tokens: int | None
    cost_usd: float | None
    input_usd: float | None
    unpriced_models: list[str]
    input_parts: list[SharedCost]
    compaction_rows: list[SharedCompaction[Time]]
    findings: list[SharedFinding]
    signals: dict[str, SharedReading]
    server_latency_ms: dict[str, SharedReading]
    injected_tokens: dict[str, SharedReading]
    """The injected tokens of each public plugin."""
    waste: list[Waste]
    standing_token_usd: float | None
    unlogged_usd: float | None = None
    lower_bound: bool | None = None
    """None in the files of an older ctx-stats, which did not say."""
    lower_bound_reasons: list[Reason] = []
    search_usd: float = 0
    long_context_usd: float | None = None
    cache_breaks: list[BreakTotal] = []


class SharedSession(_Summary[float]):
    """The summary as code uses it: its times are Unix seconds."""


class SharedEntry(_Summary[str | None]):
    """The summary as files hold it: its times are ISO 8601, like those of every document."""


def shared_summary(report: Report, label: str) -> SharedSession:
    """Return what may be shared of a report. `label` replaces the id, which may be any text."""
    session, details = report.session, report.details
    unpriced = session.unpriced_models.split(",") if session.unpriced_models else []
    kinds = {name for name, kind in FINDING_KINDS.items() if kind.shared}
    return SharedSession(
        label=label,
        client=allowed_word(session.client, CLIENTS),
        model=public.model(session.model) if session.model else None,
        plugins=sorted(set(map(public.plugin, details.plugins))),
        helper_of=public.plugin(session.helper_of) if session.helper_of else None,
        recorded_live=session.live,
        started_at=session.started_at,
        last_at=session.last_at,
        requests=session.requests,
        tool_calls=session.tool_calls,
        compactions=session.compactions,
        context_tokens=session.context_tokens,
        cost_usd=session.cost_usd,
        unlogged_usd=session.unlogged_usd,
        lower_bound=bool(session.gaps),
        lower_bound_reasons=shared_reasons(reasons_of([session.gaps])),
        input_usd=details.input_usd,
        unpriced_models=sorted(set(map(public.model, unpriced))),
        input_parts=_costs(details.input_parts),
        compaction_rows=list(map(_compaction, details.compactions)),
        findings=[SharedFinding(f.kind, f.cost_usd) for f in details.findings if f.kind in kinds],
        waste=[Waste(Habit(w.habit), w.calls, w.tokens, w.cost_usd) for w in details.waste],
        long_context_usd=details.long_context_usd,
        search_usd=details.search_usd,
        cache_breaks=[
            BreakTotal(Cause(b.cause), b.count, b.tokens, b.cost_usd) for b in details.cache_breaks
        ],
        standing_token_usd=details.standing_token_usd,
        signals=dict(_signals(report.signals)),
        server_latency_ms=dict(_servers(_parts(report, "runtime.mcp_server_latency_ms"))),
        injected_tokens={
            name: _reading(part, _only_numbers(part.value))
            for name, part in _parts(report, "usage.injected_tokens").items()
            if public.plugin(name) != public.OTHER_PLUGIN
        },
    )


def shared_entry(report: Report, label: str) -> SharedEntry:
    shared = shared_summary(report, label)
    times: dict[str, Any] = {
        "started_at": iso_timestamp(shared.started_at),
        "last_at": iso_timestamp(shared.last_at),
        "compaction_rows": list(map(_with_iso_time, shared.compaction_rows)),
    }
    return SharedEntry(**asdict(shared) | times)


def _with_iso_time(row: SharedCompaction[float]) -> SharedCompaction[str | None]:
    fields: dict[str, Any] = asdict(row) | {"at": iso_timestamp(row.at)}
    return SharedCompaction(**fields)


def shared_reasons(reasons: Iterable[Reason]) -> list[Reason]:
    """Return the reasons that are on our fixed list, in our own words."""
    return added_reasons(each for each in reasons if allowed_word(each.reason, Gap))


def allowed_word(value: object, allowed: Iterable[str]) -> str | None:
    return next((str(each) for each in allowed if each == value), None)


def _signals(readings: dict[str, Reading]) -> Iterator[tuple[str, SharedReading]]:
    from ..signals.catalogue import SHARED  # Slow, and `advise` needs only the types above.

    for signal in SHARED:
        reading = readings.get(signal.id)
        # A team's column has no basis, and would pool this guess with what plugins' answers show.
        if reading and not (signal.id == _HIT_RATE and reading.basis is Basis.ESTIMATED):
            words = signal.values
            value = allowed_word(reading.value, words) if words else _only_numbers(reading.value)
            yield signal.id, _reading(reading, value)


def _reading(reading: Reading, value: Value) -> SharedReading:
    limited = value is not None and bool(reading.reason)
    if reading.basis is Basis.JUDGED:
        limited = reading.is_uncalibrated
    return SharedReading(value, reading.numerator, reading.denominator, reading.basis, limited)


def _only_numbers(value: object) -> Value:
    if isinstance(value, list):
        return [each for each in value if isinstance(each, int | float)]
    if isinstance(value, dict):
        return {key: value[key] for key in _SPREAD if isinstance(value.get(key), int | float)}
    return value if isinstance(value, int | float) else None


def _parts(report: Report, signal: str) -> dict[str, Reading]:
    reading = report.signals.get(signal)
    return (reading.parts or {}) if reading else {}


def _servers(parts: dict[str, Reading]) -> Iterator[tuple[str, SharedReading]]:
    """Yield each server's latency. Percentiles can't be pooled, so private ones are numbered."""
    labels, taken = public.Labels("server"), {public.OTHER_SERVER}
    for name, part in parts.items():
        shown = labels(name) if public.server(name) in taken else public.server(name)
        taken.add(shown)
        yield shown, _reading(part, _only_numbers(part.value))


def _costs(parts: list[CostPart]) -> list[SharedCost]:
    costs: dict[tuple[PartKind, str | None], SharedCost] = {}
    for part in parts:
        if part.kind in get_args(PartKind):
            naming = _PUBLIC_PARTS.get(part.kind)
            key = part.kind, naming(part.name or "") if naming else None
            costs.setdefault(key, SharedCost(*key, 0)).cost_usd += part.cost_usd
    return sorted(costs.values(), key=lambda cost: -cost.cost_usd)


def _compaction(row: CompactionRow) -> SharedCompaction[float]:
    return SharedCompaction(
        at=row.at,
        trigger=allowed_word(row.trigger, ("auto", "manual")),
        tokens_before=row.tokens_before,
        tokens_after=row.tokens_after,
        snapshot=row.snapshot,
        restored=row.restored,
        back_at_work_ms=row.back_at_work_ms,
    )

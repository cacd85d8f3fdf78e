"""A record as its row. The rules of pooling are the local ones, applied before the row is sent."""

from collections.abc import Iterator, Sequence
from typing import Any

from ctxstats.sharing.for_views import as_report
from ctxstats.sharing.usage_rows import SharedToolUsage
from ctxstats.signals.reading import LOWER_BOUND
from ctxstats.stats.cohort_figures import Member, Overhead, cohort_of
from ctxstats.stats.cohort_sums import Cohort, Moments
from ctxstats.team.clickhouse.positions import BITS, MEANS, QUOTIENTS, WORDS
from ctxstats.team.clickhouse.tables import COLUMNS, NESTED, NULLABLE, PLAIN
from ctxstats.team.record import Record, SessionRecord
from msgspec import Struct
from msgspec.structs import replace

Row = dict[str, Any]

_NO_HANDOFF_DATA = -1
_RANGES = {"UInt32": (0, 2**32 - 1), "Int64": (-(2**63), 2**63 - 1)}
_ABSENT = Moments()


def row_of(record: Record) -> Row:
    """Every column, in the table's order. A tombstone holds only its key and version."""
    given = _session(record) if isinstance(record, SessionRecord) else {"forgotten": 1}
    given |= {"session": record.session, "version": record.version}
    row = {name: _fitted(given.get(name), kind) for name, kind in PLAIN.items()}
    row |= {name: given.get(name, []) for name in COLUMNS if name not in PLAIN}
    for name, kind in NULLABLE.items():
        row[name] = None if given.get(name) is None else _fitted(given[name], kind)
    return row


def _session(record: SessionRecord) -> Row:
    summary, alone = record.summary, _as_cohort(record)
    return {
        "machine": record.machine,
        "project": record.project,
        "client": summary.client,
        "model": summary.model,
        "plugins": record.shows,
        "helper_of": summary.helper_of,
        "started_at": summary.started_at,
        "last_at": summary.last_at,
        "requests": summary.requests,
        "tool_calls": summary.tool_calls,
        "cost_usd": summary.cost_usd,
        "handoff": int(record.effort.received_handoff) if record.effort else _NO_HANDOFF_DATA,
        "pack_strategy": None if alone.erring else record.pack_strategy,
        "degraded": alone.degraded,
        "erring": alone.erring,
        "unpriced": alone.unpriced,
        "estimated": _estimated(alone),
        "lower_bound": int(bool(summary.lower_bound)),
        "unlogged_usd": summary.unlogged_usd,
        "unlogged_tokens": sum(entry.unlogged_tokens for entry in record.usage),
        **dict(_arrays("usage", record.usage)),
        **dict(_arrays("gaps", record.gaps)),
        **dict(_arrays("tools", list(map(_with_its_server, record.tools)))),
        **dict(_figures("means", MEANS, alone)),
        **dict(_figures("quotients", QUOTIENTS, alone)),
    }


def _as_cohort(record: SessionRecord) -> Cohort:
    report = as_report(record.summary)
    report.details.effort = record.effort
    for name in record.floors:
        report.signals[name] = replace(report.signals[name], reason=LOWER_BOUND)
    overhead = Overhead(record.own_model_tokens, record.own_model_usd)
    return cohort_of("", [Member(report, overhead, record.session)])


def _with_its_server(tool: SharedToolUsage) -> SharedToolUsage:
    """One name is grouped by far faster than two."""
    return replace(tool, tool=f"{tool.tool}@{tool.server}") if tool.server else tool


def _estimated(alone: Cohort) -> list[int]:
    words = [0] * WORDS
    for name, (word, bit) in BITS.items():
        words[word] |= alone.figures.get(name, _ABSENT).estimated << bit
    return words


def _arrays(nest: str, entries: Sequence[Struct]) -> Iterator[tuple[str, list[object]]]:
    for name, kind in NESTED[nest].items():
        values = [getattr(entry, name) for entry in entries]
        if name == "at":
            values = [at if _fitted(at, kind) == at else 0 for at in values]
        yield f"{nest}.{name}", [_fitted(value, kind) for value in values]


def _figures(nest: str, places: Sequence[str], alone: Cohort) -> Iterator[tuple[str, list[object]]]:
    terms = [alone.figures.get(name, _ABSENT) for name in places]
    while terms and not terms[-1].n:
        terms.pop()
    for name in NESTED[nest]:
        yield f"{nest}.{name}", [getattr(term, "n" if name == "known" else name) for term in terms]


def _fitted(value: object, kind: str) -> object:
    """One absurd number in a log must not make the server refuse its whole batch for ever."""
    if kind in _RANGES:
        least, most = _RANGES[kind]
        return min(max(value, least), most) if isinstance(value, int) else 0
    if kind.startswith("Array"):
        return value or []
    return value or ("" if kind == "String" else 0)

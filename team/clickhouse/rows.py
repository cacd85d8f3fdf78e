"""Turns a session's record into its row in the team's table.

The rules for pooling sessions are the local ones, applied before the row is sent.
"""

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
    """Return every column, in the table's order. A tombstone holds only its key and version."""
    given = _session(record) if isinstance(record, SessionRecord) else {"forgotten": 1}
    given |= {"session": record.session, "version": record.version}
    row = {name: _fit_to_column(given.get(name), kind) for name, kind in PLAIN.items()}
    row |= {name: given.get(name, []) for name in COLUMNS if name not in PLAIN}
    for name, kind in NULLABLE.items():
        row[name] = None if given.get(name) is None else _fit_to_column(given[name], kind)
    return row


def _session(record: SessionRecord) -> Row:
    summary, cohort = record.summary, _as_cohort(record)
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
        "pack_strategy": None if cohort.erring else record.pack_strategy,
        "degraded": cohort.degraded,
        "erring": cohort.erring,
        "unpriced": cohort.unpriced,
        "estimated": _estimated(cohort),
        "lower_bound": int(bool(summary.lower_bound)),
        "unlogged_usd": summary.unlogged_usd,
        "unlogged_tokens": sum(entry.unlogged_tokens for entry in record.usage),
        **dict(_arrays("usage", record.usage)),
        **dict(_arrays("gaps", record.gaps)),
        **dict(_arrays("tools", list(map(_with_its_server, record.tools)))),
        **dict(_figures("means", MEANS, cohort)),
        **dict(_figures("quotients", QUOTIENTS, cohort)),
    }


def _as_cohort(record: SessionRecord) -> Cohort:
    """Return the session as a cohort of one."""
    report = as_report(record.summary)
    report.details.effort = record.effort
    for name in record.floors:
        report.signals[name] = replace(report.signals[name], reason=LOWER_BOUND)
    overhead = Overhead(record.own_model_tokens, record.own_model_usd)
    return cohort_of("", [Member(report, overhead, record.session)])


def _with_its_server(tool: SharedToolUsage) -> SharedToolUsage:
    """Join the server to the tool's name, since grouping by one column is far faster."""
    return replace(tool, tool=f"{tool.tool}@{tool.server}") if tool.server else tool


def _estimated(cohort: Cohort) -> list[int]:
    """Return the bit set of the figures that are estimates."""
    words = [0] * WORDS
    for name, (word, bit) in BITS.items():
        words[word] |= cohort.figures.get(name, _ABSENT).estimated << bit
    return words


def _arrays(nest: str, entries: Sequence[Struct]) -> Iterator[tuple[str, list[object]]]:
    for name, kind in NESTED[nest].items():
        values = [getattr(entry, name) for entry in entries]
        if name == "at":
            values = [at if _fit_to_column(at, kind) == at else 0 for at in values]
        yield f"{nest}.{name}", [_fit_to_column(value, kind) for value in values]


def _figures(nest: str, names: Sequence[str], cohort: Cohort) -> Iterator[tuple[str, list[object]]]:
    terms = [cohort.figures.get(name, _ABSENT) for name in names]
    while terms and not terms[-1].n:
        terms.pop()
    for name in NESTED[nest]:
        yield f"{nest}.{name}", [getattr(term, "n" if name == "known" else name) for term in terms]


def _fit_to_column(value: object, kind: str) -> object:
    """Clamp a value to its column's type, and give a missing one the type's default.

    One absurd number in a log must not make the server refuse its whole batch for ever.
    """
    if kind in _RANGES:
        low, high = _RANGES[kind]
        return min(max(value, low), high) if isinstance(value, int) else 0
    if kind.startswith("Array"):
        return value or []
    return value or ("" if kind == "String" else 0)

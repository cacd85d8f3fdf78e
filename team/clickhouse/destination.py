"""Push sessions to ClickHouse, a row each. It only inserts, so a login needs no other right."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...core.config import TeamSettings
from ...core.paths import Paths
from ...sharing.for_views import as_report
from ...signals.reading import LOWER_BOUND
from ...stats.cohort_figures import Member, Overhead, cohort_of
from ...stats.cohort_sums import Cohort, Moments
from ..record import Record, SessionRecord
from . import tables
from .address import parse_address
from .connection import Connection, MissingColumnError
from .positions import BITS, MEANS, QUOTIENTS, WORDS
from .tables import COLUMNS, FIRST_COLUMNS, NESTED, NULLABLE, PLAIN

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
    # A tool's server is joined to its name, since grouping by one column is far faster.
    tools = [replace(t, tool=f"{t.tool}@{t.server}") if t.server else t for t in record.tools]
    estimated = [0] * WORDS
    for name, (word, bit) in BITS.items():
        estimated[word] |= cohort.figures.get(name, _ABSENT).estimated << bit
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
        "estimated": estimated,
        "lower_bound": int(bool(summary.lower_bound)),
        "unlogged_usd": summary.unlogged_usd,
        "unlogged_tokens": sum(entry.unlogged_tokens for entry in record.usage),
        **dict(_arrays(usage=record.usage, gaps=record.gaps, tools=tools)),
        **dict(_figures("means", MEANS, cohort)),
        **dict(_figures("quotients", QUOTIENTS, cohort)),
    }


def _as_cohort(record: SessionRecord) -> Cohort:
    """Return the session as a cohort of one, so that it is pooled by the local rules."""
    report = as_report(record.summary)
    report.details.effort = record.effort
    for name in record.floors:
        report.signals[name] = replace(report.signals[name], reason=LOWER_BOUND)
    overhead = Overhead(record.own_model_tokens, record.own_model_usd)
    return cohort_of("", [Member(report, overhead, record.session)])


def _arrays(**nests: Sequence[Struct]) -> Iterator[tuple[str, list[object]]]:
    for nest, entries in nests.items():
        for name, kind in NESTED[nest].items():
            values = [getattr(entry, name) for entry in entries]
            if name == "at":  # A time that is out of range is unknown, not clamped.
                values = [at if _fit_to_column(at, kind) == at else 0 for at in values]
            yield f"{nest}.{name}", [_fit_to_column(value, kind) for value in values]


def _figures(nest: str, names: Sequence[str], cohort: Cohort) -> Iterator[tuple[str, list[object]]]:
    terms = [cohort.figures.get(name, _ABSENT) for name in names]
    while terms and not terms[-1].n:
        terms.pop()
    for name in NESTED[nest]:
        yield f"{nest}.{name}", [getattr(term, "n" if name == "known" else name) for term in terms]


def _fit_to_column(value: object, kind: str) -> object:
    """Clamp a value to its type, so that no absurd number gets its batch refused for ever."""
    if kind in _RANGES:
        low, high = _RANGES[kind]
        return min(max(value, low), high) if isinstance(value, int) else 0
    if kind.startswith("Array"):
        return value or []
    return value or ("" if kind == "String" else 0)


class ClickHouse:
    wants_timeline = False
    replaces = True

    def __init__(self, url: str, settings: TeamSettings, paths: Paths) -> None:
        address = parse_address(url)
        self.name = address.url
        self._connection = Connection(address, settings, paths)
        self._columns = list(COLUMNS)

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        return map(row_of, records)

    def send(self, records: Sequence[Record]) -> None:
        self._insert(list(map(row_of, records)))

    def check(self) -> None:
        """Insert no rows, which tests the login, the right to insert and the table's columns."""
        self._insert([])

    def close(self) -> None:
        self._connection.close()

    def _insert(self, rows: list[Row]) -> None:
        query = tables.insert_into(self._connection.address.database, self._columns)
        try:
            self._connection.insert(query, [[row[name] for name in self._columns] for row in rows])
        except MissingColumnError:
            # A user who may only insert can't ask which columns there are, nor add any.
            if self._columns == FIRST_COLUMNS:
                raise
            self._columns = FIRST_COLUMNS
            self._insert(rows)

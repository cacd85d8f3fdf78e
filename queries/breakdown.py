"""A period's cost by project, model, branch, part and plugin, and the sessions behind each row."""

from collections.abc import Iterable
from sqlite3 import Connection
from typing import Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import replace

from ..signals.bill import Bill
from ..signals.report import NOT_INPUT, Overview
from ..signals.totals import Totals, UsageRow, known_total
from ..store.filters import Filters
from . import parts, spending
from .measurements import measurements
from .plugins import bill_rows, by_session, pooled, pooled_bills
from .sessions import count_sessions, list_sessions

Dimension = Literal["project", "model", "branch", "part", "tool", "plugin"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
_OF_REQUESTS: tuple[Dimension, ...] = ("project", "model", "branch")


class Cost(NamedTuple):
    usd: float | None
    is_lower_bound: bool = False
    is_estimate: bool = False

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        every = list(costs)
        return cls(
            known_total(each.usd for each in every),
            any(each.is_lower_bound for each in every),
            any(each.is_estimate for each in every),
        )


class Subject(NamedTuple):
    """One row of a breakdown. A branch's key is JSON, with its project. A plugin's has its kind."""

    dimension: Dimension
    key: str | None


class Breakdown(Struct):
    totals: Totals
    sessions: int
    costs: dict[Dimension, dict[str | None, Cost]]


class RankedSessions(Struct):
    page: list[tuple[Overview, Cost]]
    sessions: int
    total: Cost
    highest_usd: float


def breakdown(db: Connection, filters: Filters) -> Breakdown:
    costs = {by: _costs(spending.costs_by(db, filters, by)) for by in _OF_REQUESTS}
    costs["part"], costs["tool"] = {}, {}
    for (kind, name), (_, usd) in parts.part_sums(db, filters).items():
        known = costs["part"].get(kind, Cost(0)).usd or 0
        costs["part"][kind] = _part_cost(kind, known + usd)
        if kind == "tool":
            costs["tool"][name] = _part_cost(kind, usd)
    costs["plugin"] = {bill_key(bill): bill_cost(bill) for bill in pooled_bills(db, filters)}
    return Breakdown(spending.totals(db, filters), count_sessions(db, filters), costs)


def bill_key(bill: Bill) -> str:
    return f"{bill.kind}:{bill.name}"


def ranked_sessions(
    db: Connection, filters: Filters, subject: Subject | None, rows: slice, *, by_cost: bool
) -> RankedSessions:
    """Return some of the sessions with what each spent in the period, on the subject if given."""
    costs = _session_costs(db, filters, subject)
    where, values = filters.where_sessions()
    query = f"SELECT id FROM sessions s WHERE {where} ORDER BY last_at DESC, id"
    ids = [each for (each,) in db.execute(query, values) if not subject or each in costs]
    if by_cost:
        ids.sort(key=lambda each: -(costs.get(each, Cost(0)).usd or 0))
    found = {s.id: s for s in list_sessions(db, replace(filters, sessions=tuple(ids[rows])))}
    page = [(found[each], costs.get(each, Cost(None))) for each in ids[rows]]
    highest = max((cost.usd or 0 for cost in costs.values()), default=0)
    return RankedSessions(page, len(ids), Cost.total(costs.values()), highest)


def _session_costs(
    db: Connection, filters: Filters, subject: Subject | None
) -> dict[str | None, Cost]:
    if subject is None or subject.dimension in _OF_REQUESTS:
        return _costs(spending.costs_by(db, filters, "session", subject))
    key = subject.key or ""
    if subject.dimension == "plugin":
        rows = [row for row in bill_rows(db, filters) if f"{row.kind}:{row.name}" == key]
        measured = measurements(db)
        return {own[0].session: bill_cost(pooled(own, measured)[0]) for own in by_session(rows)}
    kind, name = ("tool", key) if subject.dimension == "tool" else (key, None)
    sums = parts.part_by_session(db, filters, kind, name)
    return {session: _part_cost(kind, usd) for session, usd in sums.items()}


def _costs(rows: list[UsageRow]) -> dict[str | None, Cost]:
    return {row.key: Cost(row.cost_usd, bool(row.lower_bound)) for row in rows}


def _part_cost(kind: str, usd: float) -> Cost:
    """Return a part's cost. A part that has tokens and no dollars has no price."""
    return Cost(usd or None, is_estimate=kind not in NOT_INPUT)


def bill_cost(bill: Bill) -> Cost:
    return Cost(bill.cost_usd, bool(bill.unpriced_sessions), is_estimate=True)

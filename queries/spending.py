"""Where the tokens and dollars went, summed by SQL over the derived tables."""

from collections import defaultdict
from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, Literal, get_args

from msgspec import Struct, json

from ..core.server_names import split_mcp_name
from ..core.stages import Stage
from ..signals.gaps import counted_reasons
from ..signals.totals import ToolUsage, Totals, Unpriced, UsageRow
from ..signals.usage_limits import Limit
from ..store.filters import NO_FILTERS, TITLE, Filters
from ..store.lifecycle import IS_UNREAD
from ..store.projects import project_labels
from . import parts
from .limits import current_limits
from .sessions import unread_sessions

Grouping = Literal[
    "day", "week", "month", "project", "model", "session", "agent", "tool", "part", "branch"
]
GROUPINGS = get_args(Grouping)
PERIODS = ("day", "week", "month")

_LOCAL = "nullif(x.at, 0), 'unixepoch', 'localtime'"
_KEYS = {
    "day": f"date({_LOCAL})",
    "week": f"date({_LOCAL}, 'weekday 0', '-6 days')",
    "month": f"strftime('%Y-%m', {_LOCAL})",
    "project": "s.project",
    "model": "nullif(x.model, '')",
    "session": "s.id",
    "agent": "coalesce(s.client, 'unknown') || '/' || coalesce(x.agent_type, 'main')",
    # Each project has branches of its own, whatever their names.
    "branch": "json_array(s.project, x.branch)",
}

_Condition = tuple[str, *tuple[object, ...]]
"""SQL about the rows `x`, and its values."""
_EVERY_ROW: _Condition = ("1",)

_TOKENS = "x.input + x.output + x.cache_read + x.cache_write"
_REQUESTS = "sum(NOT x.unlogged)"
_REQUEST_SUMS = f"""
{_REQUESTS}, sum(x.input), sum(x.output), sum(x.cache_write), sum(x.cache_read), sum(x.cost_usd),
total(CASE WHEN x.cost_usd IS NULL THEN {_TOKENS} END),
count(CASE WHEN x.cost_usd IS NULL AND NOT x.unlogged THEN 1 END),
sum(CASE WHEN x.unlogged THEN x.cost_usd END), total(CASE WHEN x.unlogged THEN {_TOKENS} END)
"""


class Previous(Struct):
    """The period that the parts are compared with."""

    since: float
    until: float
    cost_usd: float | None


class UsageReport(Struct, kw_only=True):
    by: str
    totals: Totals
    rows: list[Any]
    """The groups: `ToolUsage` by tool, `PartUsage` by part, and otherwise `UsageRow`."""
    unpriced: list[Unpriced]
    limits: list[Limit]
    """The account's usage limits as of now, to which no filter applies."""
    previous: Previous | None = None
    rough_sessions: int = 0
    """How many of the sessions have only a rough split."""
    unread: int = 0
    """How many of the sessions are in the totals, and not yet in the groups."""

    @property
    def is_empty(self) -> bool:
        return self.totals == Totals()

    @property
    def servers(self) -> list[ToolUsage]:
        return _by_server(self.rows)

    def leading(self, limit: int | None) -> list[Any]:
        return leading_rows(self.rows, self.by, limit)


def stage_for(by: Grouping) -> Stage:
    """Return how far the history must have been read for this grouping."""
    return Stage.SIGNALS if by in ("tool", "part") else Stage.TOTALS


def usage_report(db: Connection, filters: Filters, by: Grouping, now: float) -> UsageReport:
    total = totals(db, filters)
    models = unpriced(db, filters) if total.has_unpriced else []
    rows = usage_rows(db, filters, by, now)
    report = UsageReport(
        by=by, totals=total, rows=rows, unpriced=models, limits=current_limits(db, now)
    )
    if stage_for(by) is Stage.SIGNALS:
        report.unread = len(unread_sessions(db, filters))
    if by == "part":
        report.rough_sessions = parts.rough_sessions(db, filters)
        if period := parts.previous_period(filters, now):
            before = totals(db, parts.within(filters, period))
            report.previous = Previous(period.since, period.until, before.cost_usd)
    return report


def usage_rows(db: Connection, filters: Filters, by: Grouping, now: float) -> list[Any]:
    """Return only the groups of a report."""
    if by == "part":
        return parts.usage_by_part(db, filters, parts.previous_period(filters, now))
    return _usage_by_tool(db, filters) if by == "tool" else usage_by(db, filters, by)


def leading_rows(rows: list[Any], grouping: str, limit: int | None) -> list[Any]:
    """Return the latest periods or the costliest other rows. With no limit, return them all."""
    return rows[-limit:] if limit and grouping in PERIODS else rows[:limit]


def totals(db: Connection, filters: Filters = NO_FILTERS) -> Totals:
    rows = _grouped(db, filters, "NULL")
    return without_key(rows[0]) if rows else Totals()


def without_key(row: UsageRow) -> Totals:
    return Totals(**{name: getattr(row, name) for name in Totals.__struct_fields__})


def cost_between(db: Connection, since: float, until: float) -> tuple[float, bool]:
    """Return the known cost, and whether it is a lower bound.

    It opens only recent sessions, so it can be asked every second.
    """
    rows = (
        "FROM sessions s INDEXED BY sessions_by_time CROSS JOIN {} x "
        "ON x.session = s.number WHERE s.last_at >= ?1 AND x.at >= ?1 AND x.at < ?2"
    )
    has_gap = f"EXISTS (SELECT 1 {rows.format('gaps')})"
    query = f"SELECT total(x.cost_usd), {has_gap} {rows.format('requests')}"
    dollars, is_lower_bound = db.execute(query, (since, until)).fetchone()
    return dollars, bool(is_lower_bound)


def usage_by(db: Connection, filters: Filters, grouping: str) -> list[UsageRow]:
    rows = _grouped(db, filters, _KEYS[grouping])
    if grouping == "session":
        titles = dict(db.execute(f"SELECT id, {TITLE} FROM sessions s"))
        for row in rows:
            row.title = titles[row.key]
    elif grouping == "project":
        labels = project_labels(db)
        for row in rows:
            row.project_label = labels.get(row.key or "")
    elif grouping == "branch":
        labels = project_labels(db)
        for row in rows:
            project, row.key = json.decode(row.key or "")
            row.project_label = labels.get(project, project)
    return in_order(rows, grouping)


def costs_by(
    db: Connection, filters: Filters, grouping: str, only: tuple[str, str | None] | None = None
) -> list[UsageRow]:
    """Return each group's cost alone, which is quicker than `usage_by`. Keys are left as stored.

    `only` is another grouping and one of its keys, outside which nothing is counted.
    """
    key = _KEYS[grouping]
    condition = (f"{_KEYS[only[0]]} IS ?", only[1]) if only else _EVERY_ROW
    found = _select(db, filters, "requests", key, "sum(x.cost_usd)", condition)
    rows = {name: UsageRow(key=name, cost_usd=usd and round(usd, 9)) for name, usd in found}
    for name, counts in _gaps(db, filters, key, condition).items():
        rows.setdefault(name, UsageRow(key=name)).mark(counted_reasons(counts))
    return in_order(rows.values(), grouping)


def in_order(rows: Iterable[Any], grouping: str) -> list[Any]:
    """Sort periods by date, tools by what their results cost to carry, and the rest by cost."""
    if grouping == "tool":
        return sorted(rows, key=lambda row: (-(row.carry_usd or 0), -row.result_tokens, row.key))
    if grouping in PERIODS:
        return sorted(rows, key=lambda row: row.key or "")
    return sorted(rows, key=lambda row: (-(row.cost_usd or 0), -row.tokens, row.key or ""))


def _usage_by_tool(db: Connection, filters: Filters) -> list[ToolUsage]:
    sums = (
        "x.server, count(*), sum(x.result_tokens), max(x.result_tokens), sum(x.carry_usd), "
        "count(*) - count(x.carry_usd)"
    )
    sized = _select(db, filters, "calls", "x.tool", sums, (f"NOT {IS_UNREAD}",))
    rows = {row[0]: ToolUsage(*row) for row in sized}
    # Carry is what the period's requests paid, also for earlier or inherited results.
    for row in rows.values():
        row.carry_usd = None if row.carry_usd is None else 0
    for (_, tool), (_, cost) in parts.part_sums(db, filters, "tool").items():
        server, _ = split_mcp_name(tool) or (None, None)
        row = rows.setdefault(tool, ToolUsage(tool, server, 0, 0, 0, None, 0))
        row.carry_usd = cost or row.carry_usd
    return in_order(rows.values(), "tool")


def _by_server(rows: list[ToolUsage]) -> list[ToolUsage]:
    groups = defaultdict(list)
    for row in rows:
        if row.server:
            groups[row.server].append(row)
    servers = []
    for server, tools in groups.items():
        costs = [tool.carry_usd for tool in tools if tool.carry_usd is not None]
        pooled = ToolUsage(
            key=server,
            server=server,
            tool_calls=sum(tool.tool_calls for tool in tools),
            result_tokens=sum(tool.result_tokens for tool in tools),
            largest_result_tokens=max(tool.largest_result_tokens for tool in tools),
            carry_usd=sum(costs) if costs else None,
            unpriced_calls=sum(tool.unpriced_calls for tool in tools),
        )
        servers.append(pooled)
    return sorted(servers, key=lambda row: -(row.carry_usd or 0))


def unpriced(db: Connection, filters: Filters = NO_FILTERS) -> list[Unpriced]:
    """Return the requests and tokens of each model that has no known price."""
    sums = f"{_REQUESTS}, sum({_TOKENS})"
    rows = _select(db, filters, "requests", "x.model", sums, ("x.cost_usd IS NULL",))
    return [Unpriced(*row) for row in rows]


def _grouped(db: Connection, filters: Filters, key: str) -> list[UsageRow]:
    """Sum requests, calls and compactions, grouped by the SQL expression `key`."""
    rows: dict[str | None, UsageRow] = {}
    for name, *sums in _select(db, filters, "requests", key, _REQUEST_SUMS):
        row = rows[name] = UsageRow(key=name)
        row.requests, row.input, row.output, row.cache_write, row.cache_read = sums[:5]
        row.cost_usd, row.unlogged_usd = (usd and round(usd, 9) for usd in (sums[5], sums[8]))
        row.unpriced_tokens, row.unpriced_requests = int(sums[6]), sums[7]
        row.unlogged_tokens = int(sums[9])
    for name, count in _select(db, filters, "calls", key, "count(*)"):
        rows.setdefault(name, UsageRow(key=name)).tool_calls = count
    for name, count in _select(db, filters, "compactions", key, "count(*)"):
        rows.setdefault(name, UsageRow(key=name)).compactions = count
    for name, counts in _gaps(db, filters, key).items():
        rows.setdefault(name, UsageRow(key=name)).mark(counted_reasons(counts))
    return list(rows.values())


def _gaps(
    db: Connection, filters: Filters, key: str, only: _Condition = _EVERY_ROW
) -> dict[str | None, list[tuple[str, int]]]:
    """Return each group's reasons for a lower bound, as `(reason, 1)` once for each session."""
    where, values = filters.where("x.at")
    found = defaultdict(list)
    for name, reason, _ in db.execute(
        f"SELECT DISTINCT {key}, x.reason, x.session FROM sessions s CROSS JOIN gaps x "
        f"ON x.session = s.number WHERE {only[0]} AND {where}",
        [*only[1:], *values],
    ):
        found[name].append((reason, 1))
    return found


def _select(
    db: Connection, filters: Filters, table: str, key: str, sums: str, only: _Condition = _EVERY_ROW
) -> list[Any]:
    """Return `key` and `sums` for each non-empty group of the rows `x` of a table."""
    where, values = filters.where("x.at")
    # With nothing to group by, SQLite need not sort.
    grouping = "" if key == "NULL" else "GROUP BY 1"
    rows = db.execute(
        f"SELECT {key}, {sums}, count(*) FROM sessions s CROSS JOIN {table} x "
        f"ON x.session = s.number WHERE {only[0]} AND {where} {grouping}",
        [*only[1:], *values],
    )
    return [row[:-1] for row in rows if row[-1]]

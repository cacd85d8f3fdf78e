"""Run aggregate queries over the latest version of each session that the filters select.

Earlier versions stay in the table until ClickHouse merges them. FINAL hides them, but an old server
copies every value of every row for it, on one core, which doubles the time of a wide query. There,
the few outdated rows are listed first, from narrow columns, and left out by id.
"""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import asdict

from ...sharing.usage_rows import QUARTER_SECONDS
from .connection import Connection, Rows, Values
from .tables import ADDED, TABLE, table_in

QUICK_FINAL_FROM = 23  # A major version of ClickHouse.
_MAX_ROWS_LISTED = 10_000_000  # Above this FINAL is used anyway, since the list takes memory.
_RECENT_SECONDS = 60

# An older row counts unless it is listed, and a recent one only if it is. So a version that
# arrives after the list was made is never counted beside the one that it replaces.
_IS_LATEST = "(row_id IN exceptions) = (received >= {recent})"
_EXCEPTIONS = """
SELECT groupArray(row_id) FROM {table}
WHERE (row_id GLOBAL IN (SELECT row_id FROM {table} FINAL)) = (received >= {recent})"""


class TeamFilters(Struct, frozen=True, kw_only=True):
    since: float | None = None
    until: float | None = None
    project: str | None = None
    machine: str | None = None


class Scanner:
    """Builds and runs the queries. Names and times are parameters, never part of the SQL."""

    def __init__(self, connection: Connection, filters: TeamFilters) -> None:
        self._connection, self._filters = connection, filters

    def in_period(self, at: str) -> str:
        """Return SQL that tests whether the quarter of an hour at `at` overlaps the period."""
        return self._overlap(f"{at} + {QUARTER_SECONDS} > %(since)s", f"{at} < %(until)s")

    @property
    def whole_sessions(self) -> str:
        """SQL for the sessions of which any part is in the period."""
        period = self._overlap("last_at >= %(since)s", "started_at > 0 AND started_at < %(until)s")
        return f"requests + tool_calls + started_at > 0 AND {period}"

    @cached_property
    def has_gap_columns(self) -> bool:
        """Whether the table has the columns that mark a lower bound."""
        return self._connection.columns_of(TABLE) >= set(ADDED)

    @property
    def unmarked(self) -> str:
        """SQL for the sessions whose row does not say whether it is a lower bound."""
        return "isNull(lower_bound)" if self.has_gap_columns else "1"

    @cached_property
    def has_unmarked(self) -> bool:
        """Whether there is any `unmarked` session, which is far quicker to ask than its cost."""
        return bool(self._select(["1"], self.unmarked, "LIMIT 1", {}))

    def grouped(self, keys: list[str], sums: list[str], where: str, **values: object) -> Rows:
        return self._select(_aliased(keys) + sums, where, _group_by(keys), values)

    def entries(self, nest: str, keys: list[str], sums: list[str], where: str = "1") -> Rows:
        """Return the keys and sums of each group of the `nest` entries in the period."""
        where = f"{where} AND {self.in_period(f'{nest}.at')}"
        return self._select(_aliased(keys) + sums, where, _group_by(keys), {}, nest)

    def top_sessions(self, columns: list[str], where: str, order: str, limit: int) -> Rows:
        """Return the first sessions by `order`, which calls the columns c0, c1 and so on."""
        return self._select(_aliased(columns), where, f"ORDER BY {order} LIMIT %(n)s", {"n": limit})

    @cached_property
    def _latest(self) -> tuple[str, str, list[object]]:
        """The FROM, WHERE and external tables that read only each session's latest version."""
        query, table = self._connection.query, table_in(self._connection.address.database)
        ((version, now),) = query("SELECT version(), toUInt32(now())")
        is_quick = int(version.partition(".")[0]) >= QUICK_FINAL_FROM
        if is_quick or query(f"SELECT count() FROM {table}")[0][0] > _MAX_ROWS_LISTED:
            return f"{table} FINAL", "1", []
        recent = now - _RECENT_SECONDS
        ((ids,),) = query(_EXCEPTIONS.format(table=table, recent=recent))
        rows = {"name": "exceptions", "structure": [("id", "UInt64")], "data": [(n,) for n in ids]}
        return table, _IS_LATEST.format(recent=recent), [rows]

    def _overlap(self, after: str, before: str) -> str:
        bounds = ((after, self._filters.since), (before, self._filters.until))
        return " AND ".join(test for test, bound in bounds if bound is not None) or "1"

    def _select(
        self, columns: list[str], where: str, ending: str, values: Values, nest: str = ""
    ) -> Rows:
        (source, is_latest, tables), chosen = self._latest, asdict(self._filters)
        source += f" ARRAY JOIN `{nest}`" if nest else ""
        tests = ["forgotten = 0", is_latest]
        tests += [f"{n} = %({n})s" for n in ("project", "machine") if chosen[n] is not None]
        sql = f"SELECT {', '.join(columns)} FROM {source} WHERE {' AND '.join(tests)} AND ({where})"
        return self._connection.query(f"{sql} {ending}", {**chosen, **values}, tables)


def _group_by(keys: list[str]) -> str:
    return "GROUP BY " + ", ".join(f"c{n}" for n in range(len(keys)))


def _aliased(columns: list[str]) -> list[str]:
    return [f"{column} AS c{n}" for n, column in enumerate(columns)]

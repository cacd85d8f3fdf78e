"""Run aggregate queries over the latest version of each session that the filters select.

Earlier versions stay in the table until ClickHouse merges them. FINAL hides them, but an old server
copies every value of every row for it, on one core, which doubles the time of a wide query. There,
the few outdated rows are listed first, from narrow columns, and left out by id.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ctxstats.sharing.usage_rows import QUARTER_SECONDS
from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.tables import ADDED, TABLE, table_in
from msgspec import Struct
from msgspec.structs import asdict

QUICK_FINAL_FROM = 23
"""The first major version of ClickHouse whose FINAL is quick."""
_MAX_ROWS_LISTED = 10_000_000
"""Above this, FINAL is used anyway, since making the list takes memory for every session."""

_RECENT_SECONDS = 60

# An older row counts unless it is listed, and a recent one only if it is. So a version that
# arrives after the list was made is never counted beside the one that it replaces.
_IS_LATEST = "(row_id IN exceptions) = (received >= {recent})"
_EXCEPTIONS = """
SELECT groupArray(row_id) FROM {table}
WHERE (row_id GLOBAL IN (SELECT row_id FROM {table} FINAL)) = (received >= {recent})"""


class LatestRows(NamedTuple):
    """The FROM and WHERE clauses that read only each session's latest version."""

    source: str
    where: str = "1"
    tables: tuple[object, ...] = ()
    """External tables, for the driver to send along with each query."""


def _latest_rows(connection: Connection) -> LatestRows:
    table = table_in(connection.address.database)
    ((version, now),) = connection.query("SELECT version(), toUInt32(now())")
    is_quick = int(version.partition(".")[0]) >= QUICK_FINAL_FROM
    if is_quick or connection.query(f"SELECT count() FROM {table}")[0][0] > _MAX_ROWS_LISTED:
        return LatestRows(f"{table} FINAL")
    recent = now - _RECENT_SECONDS
    ((ids,),) = connection.query(_EXCEPTIONS.format(table=table, recent=recent))
    listed = {"name": "exceptions", "structure": [("id", "UInt64")], "data": [(n,) for n in ids]}
    return LatestRows(table, _IS_LATEST.format(recent=recent), (listed,))


class TeamFilters(Struct, frozen=True, kw_only=True):
    """Which of the team's sessions a question covers."""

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
        return bool(self._select(["1"], self.unmarked, "LIMIT 1", None, {}))

    def grouped(
        self,
        keys: Sequence[str],
        sums: Sequence[str],
        where: str,
        *,
        nest: str | None = None,
        values: Mapping[str, object] | None = None,
    ) -> list[Any]:
        """Return the keys and sums of each group of sessions, or of their `nest` entries."""
        names = ", ".join(f"k{n}" for n in range(len(keys)))
        columns = [*(f"{key} AS k{n}" for n, key in enumerate(keys)), *sums]
        return self._select(columns, where, f"GROUP BY {names}", nest, values or {})

    def top_sessions(self, columns: Sequence[str], where: str, order: str, limit: int) -> list[Any]:
        """Return the first sessions by `order`, which calls the columns c0, c1 and so on."""
        named = [f"{column} AS c{n}" for n, column in enumerate(columns)]
        return self._select(
            named, where, f"ORDER BY {order} LIMIT %(limit)s", None, {"limit": limit}
        )

    @cached_property
    def _latest(self) -> LatestRows:
        return _latest_rows(self._connection)

    def _overlap(self, after: str, before: str) -> str:
        bounds = ((after, self._filters.since), (before, self._filters.until))
        return " AND ".join(test for test, bound in bounds if bound is not None) or "1"

    def _select(
        self,
        columns: list[str],
        where: str,
        ending: str,
        nest: str | None,
        values: Mapping[str, object],
    ) -> list[Any]:
        chosen = asdict(self._filters)
        tests = ["forgotten = 0", self._latest.where]
        tests += [f"{n} = %({n})s" for n in ("project", "machine") if chosen[n] is not None]
        source = self._latest.source + (f" ARRAY JOIN `{nest}`" if nest else "")
        return self._connection.query(
            f"SELECT {', '.join(columns)} FROM {source} WHERE {' AND '.join(tests)} AND ({where}) "
            + ending,
            {**chosen, **values},
            self._latest.tables,
        )

"""Sums over the latest version of every session that the filters select."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ctxstats.sharing.usage_rows import QUARTER_SECONDS
from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.tables import ADDED, TABLE, table_in
from msgspec import Struct
from msgspec.structs import asdict

QUICK_FINAL_FROM = 23
"""A major version."""
_MAX_ROWS_LISTED = 10_000_000
"""Making the list takes memory for every session."""

_RECENT_SECONDS = 60

# An older row counts unless it is listed, and a recent one only if it is. So a version that
# arrives after the list was made is never counted beside the one that it replaces.
_IS_LATEST = "(row_id IN exceptions) = (received >= {recent})"
_EXCEPTIONS = """
SELECT groupArray(row_id) FROM {table}
WHERE (row_id GLOBAL IN (SELECT row_id FROM {table} FINAL)) = (received >= {recent})"""


class LatestRows(NamedTuple):
    source: str
    where: str = "1"
    tables: tuple[object, ...] = ()
    """For the driver to send along with each query."""


def latest_rows(connection: Connection) -> LatestRows:
    table = table_in(connection.address.database)
    ((version, now),) = connection.ask("SELECT version(), toUInt32(now())")
    is_quick = int(version.partition(".")[0]) >= QUICK_FINAL_FROM
    if is_quick or connection.ask(f"SELECT count() FROM {table}")[0][0] > _MAX_ROWS_LISTED:
        return LatestRows(f"{table} FINAL")
    recent = now - _RECENT_SECONDS
    ((ids,),) = connection.ask(_EXCEPTIONS.format(table=table, recent=recent))
    listed = {"name": "exceptions", "structure": [("id", "UInt64")], "data": [(n,) for n in ids]}
    return LatestRows(table, _IS_LATEST.format(recent=recent), (listed,))


class TeamFilters(Struct, frozen=True, kw_only=True):
    since: float | None = None
    until: float | None = None
    project: str | None = None
    machine: str | None = None


class Scanner:
    """Names and times reach the server as the driver's parameters, never as part of the SQL."""

    def __init__(self, connection: Connection, selection: TeamFilters) -> None:
        self._connection, self._selection = connection, selection

    def in_period(self, at: str) -> str:
        """SQL for a quarter of an hour that overlaps the period."""
        return self._overlap(f"{at} + {QUARTER_SECONDS} > %(since)s", f"{at} < %(until)s")

    @property
    def whole_sessions(self) -> str:
        """SQL for the sessions of which any part is in the period."""
        period = self._overlap("last_at >= %(since)s", "started_at > 0 AND started_at < %(until)s")
        return f"requests + tool_calls + started_at > 0 AND {period}"

    @cached_property
    def has_marks(self) -> bool:
        """Whether the table has the columns that mark a lower bound."""
        return self._connection.columns_of(TABLE) >= set(ADDED)

    @property
    def unmarked(self) -> str:
        """SQL for the sessions whose row does not say whether it is a lower bound."""
        return "isNull(lower_bound)" if self.has_marks else "1"

    @cached_property
    def has_unmarked(self) -> bool:
        """Whether there is such a session, which is far quicker to ask than what it spent."""
        return bool(self._ask(["1"], self.unmarked, "LIMIT 1", None, {}))

    def grouped(
        self,
        keys: Sequence[str],
        sums: Sequence[str],
        where: str,
        *,
        nest: str | None = None,
        values: Mapping[str, object] | None = None,
    ) -> list[Any]:
        """A row of keys and sums for each group of sessions, or of the entries of their `nest`."""
        names = ", ".join(f"k{n}" for n in range(len(keys)))
        columns = [*(f"{key} AS k{n}" for n, key in enumerate(keys)), *sums]
        return self._ask(columns, where, f"GROUP BY {names}", nest, values or {})

    def greatest(self, columns: Sequence[str], where: str, order: str, most: int) -> list[Any]:
        """A row for each of the first sessions. `order` calls the columns c0, c1 and so on."""
        named = [f"{column} AS c{n}" for n, column in enumerate(columns)]
        return self._ask(named, where, f"ORDER BY {order} LIMIT %(most)s", None, {"most": most})

    @cached_property
    def _latest(self) -> LatestRows:
        return latest_rows(self._connection)

    def _overlap(self, after: str, before: str) -> str:
        bounds = ((after, self._selection.since), (before, self._selection.until))
        return " AND ".join(test for test, bound in bounds if bound is not None) or "1"

    def _ask(
        self,
        columns: list[str],
        where: str,
        ending: str,
        nest: str | None,
        values: Mapping[str, object],
    ) -> list[Any]:
        chosen = asdict(self._selection)
        tests = ["forgotten = 0", self._latest.where]
        tests += [f"{n} = %({n})s" for n in ("project", "machine") if chosen[n] is not None]
        source = self._latest.source + (f" ARRAY JOIN `{nest}`" if nest else "")
        return self._connection.ask(
            f"SELECT {', '.join(columns)} FROM {source} WHERE {' AND '.join(tests)} AND ({where}) "
            + ending,
            {**chosen, **values},
            self._latest.tables,
        )

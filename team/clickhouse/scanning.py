"""Sums over the latest version of every session that the filters select."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct

from ...views.sharing_usage import QUARTER_SECONDS
from .connection import Connection
from .tables import table_in

# Older servers run a FINAL on one core, so each range of keys gets its own, and they run together.
_EDGES = ("", "4", "8", "c", "g")
_RANGES = [f"session >= '{low}' AND session < '{high}'" for low, high in pairwise(_EDGES)]
# Small blocks stay in the processor's cache, which makes FINAL on these wide rows twice as fast.
_TUNING = {"max_block_size": 512}


class Selection(Struct, frozen=True, kw_only=True):
    since: float | None = None
    until: float | None = None
    project: str | None = None
    machine: str | None = None


class Sum(NamedTuple):
    function: str
    """One whose results for parts of the table, given to it again, make that for the whole."""
    of: str


class Scanner:
    """Names and times reach the server as the driver's parameters, never as part of the SQL."""

    def __init__(self, connection: Connection, selection: Selection) -> None:
        self._connection, self._selection = connection, selection

    def in_period(self, at: str) -> str:
        """SQL for a quarter of an hour that overlaps the period."""
        return self._overlap(f"{at} + {QUARTER_SECONDS} > %(since)s", f"{at} < %(until)s")

    @property
    def whole_sessions(self) -> str:
        """SQL for the sessions of which any part is in the period."""
        period = self._overlap("last_at >= %(since)s", "started_at > 0 AND started_at < %(until)s")
        return f"requests + tool_calls + started_at > 0 AND {period}"

    def grouped(
        self,
        keys: Sequence[str],
        sums: Sequence[Sum],
        where: str,
        *,
        nest: str | None = None,
        values: Mapping[str, object] | None = None,
    ) -> list[Any]:
        """A row of keys and sums for each group of sessions, or of the entries of their `nest`."""
        names = ", ".join(f"k{n}" for n in range(len(keys)))
        inner = [f"{key} AS k{n}" for n, key in enumerate(keys)]
        inner += [f"{each.function}({each.of}) AS s{n}" for n, each in enumerate(sums)]
        outer = ", ".join(f"{each.function}(s{n})" for n, each in enumerate(sums))
        parts = self._parts(inner, where, f"GROUP BY {names}", nest)
        return self._ask(f"SELECT {names}, {outer} FROM ({parts}) GROUP BY {names}", values)

    def greatest(self, columns: Sequence[str], where: str, order: str, most: int) -> list[Any]:
        """A row for each of the first sessions. `order` calls the columns c0, c1 and so on."""
        inner = [f"{column} AS c{n}" for n, column in enumerate(columns)]
        ending = f"ORDER BY {order} LIMIT %(most)s"
        query = f"SELECT * FROM ({self._parts(inner, where, ending)}) {ending}"
        return self._ask(query, {"most": most})

    def _parts(self, columns: list[str], where: str, ending: str, nest: str | None = None) -> str:
        source = f"{table_in(self._connection.address.database)} FINAL"
        source += f" ARRAY JOIN `{nest}`" if nest else ""
        named = (
            name for name in ("project", "machine") if getattr(self._selection, name) is not None
        )
        wanted = " AND ".join(["forgotten = 0", *(f"{n} = %({n})s" for n in named), f"({where})"])
        return " UNION ALL ".join(
            f"SELECT {', '.join(columns)} FROM {source} WHERE {keys} AND {wanted} {ending}"
            for keys in _RANGES
        )

    def _overlap(self, after: str, before: str) -> str:
        bounds = ((after, self._selection.since), (before, self._selection.until))
        return " AND ".join(test for test, bound in bounds if bound is not None) or "1"

    def _ask(self, query: str, values: Mapping[str, object] | None) -> list[Any]:
        chosen = {name: getattr(self._selection, name) for name in Selection.__struct_fields__}
        return list(self._connection.ask(query, {**chosen, **(values or {})}, **_TUNING))

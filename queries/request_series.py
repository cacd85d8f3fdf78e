"""A session's stored costs, request by request. They need no model of the context."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from operator import add
from sqlite3 import Connection
from typing import NamedTuple

from ..events.types import Purpose
from ..signals.chart_series import ChartBreak, ContextSeries
from ..signals.origins import Origin, origin_of
from ..signals.report import PartKind
from ..store.parts import by_request

_OF_SESSION = "WHERE session = (SELECT number FROM sessions WHERE id = ?)"
_REQUESTS = f"""
SELECT id, at, agent_type, model, input + cache_read + cache_write, cache_read, output, cost_usd,
unlogged FROM requests {_OF_SESSION} ORDER BY at, id
"""
_VERSION = f"""
SELECT printf('%d %f %f %d', count(*), total(tokens), total(cost_usd), total(length(series)))
FROM parts {_OF_SESSION}
"""


class BilledRequest(NamedTuple):
    id: str
    at: float
    agent_type: str | None
    model: str
    context: int
    cache_read: int
    output: int
    cost_usd: float | None
    is_unlogged: bool


class BilledPart(NamedTuple):
    kind: PartKind
    name: str
    tokens: int
    cost_usd: float


def costs_version(db: Connection, session: str) -> str:
    """Return a value that changes when a session's stored costs do."""
    return str(db.execute(_VERSION, (session,)).fetchone()[0])


class RequestSeries:
    def __init__(self, db: Connection, session: str) -> None:
        self.version = costs_version(db, session)
        self.requests = list(map(BilledRequest._make, db.execute(_REQUESTS, (session,))))
        self._indexes = {request.id: index for index, request in enumerate(self.requests)}
        rows = db.execute(f"SELECT kind, name, series FROM parts {_OF_SESSION}", (session,))
        self._parts = {(kind, name): by_request(series) for kind, name, series in rows}
        self.turns = [r for r in self.requests if r.context and not (r.agent_type or r.is_unlogged)]
        """The main thread's requests."""
        self._numbers = {turn.id: number for number, turn in enumerate(self.turns, start=1)}
        self._times = [turn.at for turn in self.turns]
        query = f"SELECT at FROM compactions {_OF_SESSION} AND agent_type IS NULL ORDER BY at"
        self._compactions = [at for (at,) in db.execute(query, (session,))]

    def find(self, name: str) -> BilledRequest | None:
        """Return the request with this id, or this number in the main thread."""
        if name in self._indexes:
            return self.requests[self._indexes[name]]
        number = int(name) if name.isascii() and name.isdecimal() else 0
        return self.turns[number - 1] if 0 < number <= len(self.turns) else None

    def number(self, request: str | None) -> int | None:
        return self._numbers.get(request or "")

    def number_near(self, request: str | None, at: float) -> int:
        """Return a request's number or, if it is not the main thread's, that of the next one."""
        return self.number(request) or min(bisect_left(self._times, at) + 1, len(self.turns))

    def parts_of(self, request: str) -> list[BilledPart]:
        index = self._indexes[request]
        return [
            BilledPart(kind, name, round(tokens[index]), dollars[index])
            for (kind, name), (tokens, dollars) in self._parts.items()
            if tokens[index] or dollars[index]
        ]

    def paying_for(self, kind: PartKind) -> Iterator[tuple[BilledRequest, float]]:
        """Yield the requests that paid for a part which has no names, and what each paid."""
        _, dollars = self._parts.get((kind, ""), ((), ()))
        return ((self.requests[index], usd) for index, usd in enumerate(dollars) if usd)

    @cached_property
    def breaks(self) -> dict[str, float]:
        """What a cache break added to each request that had one."""
        return {request.id: usd for request, usd in self.paying_for("cache_breaks")}

    @cached_property
    def context(self) -> ContextSeries:
        sums: dict[Origin, list[float]] = {}
        for (kind, _), (tokens, _) in self._parts.items():
            if origin := origin_of(kind):
                sums[origin] = list(map(add, sums[origin], tokens) if origin in sums else tokens)
        own = [self._indexes[turn.id] for turn in self.turns]
        return ContextSeries(
            context=[turn.context for turn in self.turns],
            origins={origin: [int(tokens[n]) for n in own] for origin, tokens in sums.items()},
            compacted_before=[bisect_left(self._times, at) for at in self._compactions],
            breaks=[
                ChartBreak(number - 1, None, None, usd)
                for request, usd in self.breaks.items()
                if (number := self.number(request))
            ],
        )


def has_items(request: BilledRequest) -> bool:
    """Return whether a request is a turn of some agent, whose context is known."""
    return bool(request.context) and request.agent_type not in set(Purpose)

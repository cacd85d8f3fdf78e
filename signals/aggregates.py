"""Running totals over a session's records.

An aggregate says what one record contributes. When a record changes, the session subtracts its old
contribution and adds its new one, so an event costs the same however long the session has run.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

Record = TypeVar("Record")
Key = TypeVar("Key", bound=Hashable)
State = TypeVar("State")


class Aggregate(Protocol[Record, State]):
    over: type[Record]

    def empty(self) -> State: ...

    def count(self, state: State, record: Record, sign: int) -> None:
        """Add the record's contribution or, with a sign of -1, subtract it."""


class Sums(Struct, Generic[Record, Key], eq=False):
    """Whole numbers summed by key. Floats would drift as they are added and subtracted."""

    over: type[Record]
    of: Callable[[Record], Iterable[tuple[Key, int]]]

    def empty(self) -> Counter[Key]:
        return Counter()

    def count(self, state: Counter[Key], record: Record, sign: int) -> None:
        for key, amount in self.of(record):
            if amount:
                state[key] = total = state.get(key, 0) + sign * amount
                if not total:
                    del state[key]


class Samples(Struct, Generic[Record, Key], eq=False):
    """Values kept sorted by key, for percentiles."""

    over: type[Record]
    of: Callable[[Record], Iterable[tuple[Key, float]]]

    def empty(self) -> dict[Key, list[float]]:
        return {}

    def count(self, state: dict[Key, list[float]], record: Record, sign: int) -> None:
        for key, value in self.of(record):
            values = state.setdefault(key, [])
            if sign > 0:
                insort(values, value)
            else:
                del values[bisect_left(values, value)]
                if not values:
                    del state[key]

"""Running totals over a session's records.

An aggregate says what one record contributes. When a record changes, the session subtracts its old
contribution and adds its new one, so an event costs the same however long the session has run.
"""

import math
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, Protocol, TypeVar

Record = TypeVar("Record")
Key = TypeVar("Key", bound=Hashable)
State = TypeVar("State")


class Aggregate(Protocol[Record, State]):
    """A running total over all records of the type `over`."""

    over: type[Record]

    def empty(self) -> State: ...

    def count(self, state: State, record: Record, sign: int) -> None:
        """Add the record's contribution or, with a sign of -1, subtract it."""


class Sums(Generic[Record, Key]):
    """Whole numbers summed by key. Floats would drift as they are added and subtracted."""

    def __init__(
        self, over: type[Record], of: Callable[[Record], Iterable[tuple[Key, int]]]
    ) -> None:
        self.over = over
        self.of = of

    def empty(self) -> Counter[Key]:
        return Counter()

    def count(self, state: Counter[Key], record: Record, sign: int) -> None:
        for key, amount in self.of(record):
            if amount:
                state[key] = total = state.get(key, 0) + sign * amount
                if not total:
                    del state[key]


class Samples(Generic[Record, Key]):
    """Values kept sorted by key, for percentiles."""

    def __init__(
        self, over: type[Record], of: Callable[[Record], Iterable[tuple[Key, float]]]
    ) -> None:
        self.over = over
        self.of = of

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


def percentile(ordered: Sequence[float], share: float) -> float:
    """Return a percentile by nearest rank, so that it is always a value that was seen."""
    return ordered[max(math.ceil(share * len(ordered)) - 1, 0)]


def spread(ordered: Sequence[float]) -> dict[str, float]:
    """Return the value of a latency signal for these sorted times."""
    return {
        "p50": percentile(ordered, 0.5),
        "p95": percentile(ordered, 0.95),
        "max": ordered[-1],
        "n": len(ordered),
    }

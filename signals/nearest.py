"""Finding what happened closest to a time."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Protocol


class Timed(Protocol):
    @property
    def at(self) -> float: ...


def nearest(in_order: Sequence[Timed], at: float) -> int | None:
    """Return the index of the item closest in time, the earlier of two. None if there is none."""
    after = bisect_left(in_order, at, key=lambda item: item.at)
    neighbours = range(max(after - 1, 0), min(after + 1, len(in_order)))
    return min(neighbours, key=lambda index: abs(in_order[index].at - at), default=None)

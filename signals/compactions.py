"""A session's compactions, each counted once whether the log, our hook or both saw it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ..events.types import Compacted, Injection, Lifecycle, Step
from .records import Request, by_time

_SAME_COMPACTION_SECONDS = 60
_DUPLICATE_END_SECONDS = 1


class Compaction(Struct, frozen=True, eq=False):
    """A completed compaction. `boundary` is missing while only our hook has seen it."""

    id: str
    at: float
    agent: str
    trigger: str
    boundary: Compacted | None = None
    duration_ms: float | None = None
    """The client's own timing, or else the time between our two hooks."""

    @property
    def position(self) -> int | None:
        return self.boundary.position if self.boundary else None


def merge_compactions(
    boundaries: Iterable[Compacted], steps: Iterable[Lifecycle]
) -> list[Compaction]:
    """Return the log's compactions, plus those that only our hook saw.

    A subagent's compaction can reach the hook under its parent's ids, so the hook's may match a
    logged boundary of any agent.
    """
    hooked = _seen_by_hook(steps)
    merged = []
    for event in sorted(boundaries, key=by_time):
        index = nearest(hooked, event.at)
        trigger, ms = event.trigger, event.duration_ms
        if index is not None and abs(hooked[index].at - event.at) <= _SAME_COMPACTION_SECONDS:
            same = hooked.pop(index)
            trigger, ms = trigger or same.trigger, same.duration_ms if ms is None else ms
        merged.append(Compaction(event.id, event.at, event.agent, trigger, event, ms))
    return sorted(merged + hooked, key=by_time)


def _seen_by_hook(steps: Iterable[Lifecycle]) -> list[Compaction]:
    """Pair the hook's start and end events, and drop an end that is reported twice."""
    seen: list[Compaction] = []
    begun: Lifecycle | None = None
    for step in sorted(steps, key=by_time):
        if step.step is Step.COMPACTING:
            begun = step
        elif begun or not seen or step.at - seen[-1].at > _DUPLICATE_END_SECONDS:
            trigger = step.detail or (begun.detail if begun else "")
            is_pair = begun is not None and (begun.agent, begun.detail) == (step.agent, step.detail)
            ms = round((step.at - begun.at) * 1000, 1) if begun and is_pair else None
            seen.append(Compaction(step.id, step.at, step.agent, trigger, duration_ms=ms))
            begun = None
    return seen


def nearest(in_order: Sequence[Compaction | Request | Injection], at: float) -> int | None:
    """Return the index of the item closest in time, the earlier of two. None if there is none."""
    after = bisect_left(in_order, at, key=lambda item: item.at)
    neighbours = range(max(after - 1, 0), min(after + 1, len(in_order)))
    return min(neighbours, key=lambda index: abs(in_order[index].at - at), default=None)

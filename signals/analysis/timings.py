"""How long one call took, and how long it waited."""

from bisect import bisect_left
from collections.abc import Iterator

from ctxstats.signals.records import Call


def round_trip_ms(call: Call) -> float | None:
    if not (call.input.server and call.ran):
        return None
    return call.elapsed_ms if call.duration_ms is None else call.duration_ms


def _asked_permission(call: Call, start: float, end: float) -> bool:
    # The two hooks run side by side, so the request can be stamped just before the call.
    index = bisect_left(call.permission_times, start - 0.05)
    return index < len(call.permission_times) and call.permission_times[index] <= end


def waits(call: Call) -> Iterator[tuple[str, float]]:
    if call.started and call.finished and call.finished.duration_ms is not None:
        start, end = call.started.at, call.finished.at
        wait = max((end - start) * 1000 - call.finished.duration_ms, 0.0)
        yield "permission" if _asked_permission(call, start, end) else "hooks", round(wait, 1)

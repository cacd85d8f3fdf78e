"""A subscription's usage limits, as the clients reported them, and how fast they are filling."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from ..core.formatting import counted

_RESET_JITTER_SECONDS = 120
_REAL_FALL = 0.05
"""A larger fall is an early reset or an upgrade. Replies that cross differ by a point or two."""

_PACE_SHARE_OF_WINDOW = 0.2
_PACE_MIN_SECONDS = 300
_PACE_MIN_RISE = 0.0199


class LimitSample(NamedTuple):
    """The first time that a client reported this share of a limit to a session."""

    at: float
    session: int
    client: str
    pool: str
    window_minutes: int
    used: float
    resets_at: float


class Spender(Struct):
    session_id: str
    short_id: str
    title: str | None
    tokens: int
    cost_usd: float | None
    lower_bound: bool = False


class Limit(Struct, kw_only=True):
    """One window that has not reset yet. Times are Unix seconds."""

    client: str
    pool: str
    """The name of a limit that covers only some models; empty for the main limit."""
    window_minutes: int
    used: float
    """The share used, from 0 to 1."""
    resets_at: float
    seen_at: float
    per_hour: float | None = None
    """The share used per hour recently. None with too few samples."""
    full_at: float | None = None
    """When that pace will fill the limit. None if it resets first."""
    spenders: list[Spender] = []

    @property
    def started_at(self) -> float:
        return self.resets_at - 60 * self.window_minutes

    @property
    def window(self) -> str:
        minutes = self.window_minutes
        if minutes % 1440 == 0:
            return counted(minutes // 1440, "day")
        return f"{minutes} min" if minutes % 60 else f"{minutes // 60} h"


def limits_from_samples(samples: Iterable[LimitSample], now: float) -> list[Limit]:
    """Return the limits that have not reset yet, by client, the shortest window first."""
    kinds = defaultdict(list)
    for each in sorted(samples):
        # A reset further off than the window is long comes from a wrong clock.
        if 0 < each.resets_at - now <= 60 * each.window_minutes + 3600:
            kinds[each.client, each.pool, each.window_minutes].append(each)
    return [_limit(_rising(kinds[kind]), now) for kind in sorted(kinds)]


def _rising(samples: list[LimitSample]) -> list[LimitSample]:
    """Return the latest window's samples that raised the share, since its last real fall.

    An idle session or a fork repeats an old share, so only a fall within one session is believed.
    """
    rising: list[LimitSample] = []
    last: dict[int, float] = {}
    for each in samples:
        if abs(each.resets_at - samples[-1].resets_at) > _RESET_JITTER_SECONDS:
            continue
        if last.get(each.session, 0) - each.used > _REAL_FALL:
            rising.clear()
        if not rising or each.used > rising[-1].used:
            rising.append(each)
        last[each.session] = each.used
    return rising


def _limit(rising: list[LimitSample], now: float) -> Limit:
    latest = rising[-1]
    limit = Limit(
        client=latest.client,
        pool=latest.pool,
        window_minutes=latest.window_minutes,
        used=latest.used,
        resets_at=latest.resets_at,
        seen_at=latest.at,
    )
    lately = now - 60 * latest.window_minutes * _PACE_SHARE_OF_WINDOW
    first = next((each for each in rising if each.at >= lately), latest)
    rise = latest.used - first.used
    if latest.at - first.at >= _PACE_MIN_SECONDS and rise >= _PACE_MIN_RISE:
        # Up to now, so that a pause slows the pace.
        per_second = rise / (max(now, latest.at) - first.at)
        full_at = now + (1 - latest.used) / per_second
        limit.per_hour = round(per_second * 3600, 6)
        limit.full_at = full_at if now < full_at < latest.resets_at else None
    return limit

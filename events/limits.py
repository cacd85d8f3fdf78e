"""A client's word on one of its usage limits, as an event."""

from ctxstats.events.types import Client, LimitSeen

_LONGEST_WINDOW_MINUTES = 366 * 24 * 60
_CLOCK_SLACK_SECONDS = 3600
_IMPOSSIBLE_PERCENT = 150
"""A reply that is under way when a limit is reached can take it a little over 100%."""


def limit_seen(
    client: Client, pool: str, minutes: int, percent: float, resets_at: float, at: float
) -> list[LimitSeen]:
    """Return the event, or none if a number can't be true. One share of one window is one event."""
    is_possible = (
        0 < minutes <= _LONGEST_WINDOW_MINUTES
        and 0 < resets_at - at <= 60 * minutes + _CLOCK_SLACK_SECONDS
        and 0 <= percent < _IMPOSSIBLE_PERCENT
    )
    if not is_possible:
        return []
    used = round(percent / 100, 4)
    return [
        LimitSeen(
            # Codex works the reset out anew for each reply, a few seconds either way.
            id=f"{pool}/{minutes}/{resets_at // 60:.0f}/{used}",
            at=at,
            client=client,
            pool=pool,
            window_minutes=minutes,
            used=used,
            resets_at=resets_at,
        )
    ]

"""A client's word on one of its usage limits, as an event."""

from .types import Client, LimitSeen

_LONGEST_WINDOW_MINUTES = 366 * 24 * 60
_LATEST_RESET = 1e10


def limit_seen(
    client: Client, pool: str, minutes: int, percent: float, resets_at: float, at: float
) -> list[LimitSeen]:
    """Nothing for numbers that can't be. The same share in the same window is the same event."""
    if not (0 < minutes <= _LONGEST_WINDOW_MINUTES and at < resets_at < _LATEST_RESET):
        return []
    if not 0 <= percent <= 1000:
        return []
    used = round(min(percent, 100) / 100, 4)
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

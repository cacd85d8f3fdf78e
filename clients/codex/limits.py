"""The usage limits in a `token_count` line."""

from ctxstats.clients.codex import CLIENT_ID
from ctxstats.events.excerpt import clip
from ctxstats.events.jsonl import Wire
from ctxstats.events.session_facts import limit_seen
from ctxstats.events.types import LimitSeen
from msgspec import Raw, ValidationError
from msgspec.json import Decoder

_MAIN_POOL = "codex"


class _Window(Wire):
    used_percent: float | None = None
    window_minutes: int | None = None
    resets_at: float | None = None
    resets_in_seconds: float | None = None


class _Limits(Wire):
    limit_id: str | None = None
    limit_name: str | None = None
    primary: _Window | None = None
    secondary: _Window | None = None


_decode = Decoder(_Limits | None).decode


def read_limits(raw: Raw, at: float, *, may_be_replayed: bool) -> list[LimitSeen]:
    try:
        limits: _Limits | None = _decode(raw)
    except ValidationError:
        # A shape that we don't know must not cost the line its tokens.
        return []
    if limits is None or not at:
        return []
    is_main = limits.limit_id in (None, _MAIN_POOL)
    pool = "" if is_main else clip(limits.limit_name or limits.limit_id or "", 60)
    seen = []
    for window in (limits.primary, limits.secondary):
        if window is None or window.used_percent is None:
            continue
        # Old clients count from the line's time, which a replay changes.
        ahead = None if may_be_replayed else window.resets_in_seconds
        reset = window.resets_at or at + (ahead or 0)
        minutes = window.window_minutes or 0
        seen += limit_seen(CLIENT_ID, pool, minutes, window.used_percent, reset, at)
    return seen

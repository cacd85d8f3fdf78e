"""Format usage limits, as lines and as JSON."""

import time
from typing import Any

from ctxstats.clients.registry import CLAUDE_CODE, CLIENTS
from ctxstats.core.formatting import compact, iso_timestamp, percent, time_span
from ctxstats.core.sanitize import one_line
from ctxstats.signals.usage_limits import Limit, Spender
from ctxstats.views.cost_text import marked_money

_STALE_SECONDS = 1800
_NO_PACE = "Too few recent readings in this window."


def limit_lines(limits: list[Limit], now: float) -> list[str]:
    """Return a line for each limit. Clients are named unless all are Claude Code."""
    named = any(limit.client != CLAUDE_CODE.id for limit in limits)
    return [f"{client_name(each)} " * named + limit_line(each, now) for each in limits]


def limit_line(limit: Limit, now: float) -> str:
    """Return how much of the limit is used, when it resets, and whether it will last."""
    pool = f" ({one_line(limit.pool, 24)})" if limit.pool else ""
    line = (
        f"{percent(limit.used)} of {limit.window}{pool}, resets {_reset_time(limit.resets_at, now)}"
    )
    if limit.full_at:
        return f"{line}; full by ~{_reset_time(limit.full_at, now)} at this pace"
    if limit.per_hour and limit.used < 1:
        return f"{line}; lasts at this pace"
    age = now - limit.seen_at
    return f"{line}; as of {time_span(age)} ago" if age > _STALE_SECONDS else line


def limit_block(limits: list[Limit], now: float, width: int) -> list[str]:
    """Return each limit's line, and under it the sessions that spent most in its window."""
    lines = []
    for limit, line in zip(limits, limit_lines(limits, now), strict=True):
        lines += [line, *(_spender(each, width) for each in limit.spenders)]
    return lines


def top_spenders(limit: Limit) -> str:
    return " · ".join(f"{one_line(each.short_id)} {_spent(each)}" for each in limit.spenders)


def limit_entry(limit: Limit) -> dict[str, Any]:
    return {
        "client": limit.client,
        "pool": limit.pool or None,
        "window_minutes": limit.window_minutes,
        "used": limit.used,
        "resets_at": iso_timestamp(limit.resets_at),
        "seen_at": iso_timestamp(limit.seen_at),
        "per_hour": limit.per_hour,
        "full_at": iso_timestamp(limit.full_at),
        "reason": None if limit.per_hour else _NO_PACE,
        "sessions": [
            {"id": s.session_id, "title": s.title, "tokens": s.tokens}
            | {"cost_usd": s.cost_usd, "lower_bound": s.lower_bound}
            for s in limit.spenders
        ],
    }


def client_name(limit: Limit) -> str:
    return CLIENTS[limit.client].short_name if limit.client in CLIENTS else limit.client


def _spender(spender: Spender, width: int) -> str:
    lead = f"  {one_line(spender.short_id)}  {_spent(spender):>7}  "
    return (lead + one_line(spender.title or "", max(width - len(lead), 10))).rstrip()


def _spent(spender: Spender) -> str:
    if spender.cost_usd is None:
        return f"{compact(spender.tokens)} tokens"
    return marked_money(spender.cost_usd, spender.lower_bound)


def _reset_time(at: float, now: float) -> str:
    days = (at - now) / 86_400
    form = "%H:%M" if days < 0.8 else "%a %H:%M" if days < 6 else "%d %b %H:%M"
    return time.strftime(form, time.localtime(at))

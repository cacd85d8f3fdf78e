"""Format usage limits."""

import time
from collections.abc import Iterator

from ..clients.registry import CLAUDE_CODE, CLIENTS
from ..core.formatting import compact, percent, time_span
from ..core.sanitize import one_line
from ..signals.usage_limits import Limit, Spender
from .cost_text import marked_money

_STALE_SECONDS = 1800


def limit_lines(limits: list[Limit], now: float) -> list[str]:
    """Return a line for each limit. Clients are named unless all are Claude Code."""
    named = any(limit.client != CLAUDE_CODE.id for limit in limits)
    return [f"{client_name(each)} " * named + limit_line(each, now) for each in limits]


def limit_line(limit: Limit, now: float) -> str:
    pool = f" ({one_line(limit.pool, 24)})" if limit.pool else ""
    line = (
        f"{percent(limit.used)} of {limit.window}{pool}, resets {clock_time(limit.resets_at, now)}"
    )
    if limit.full_at:
        return f"{line}; full by ~{clock_time(limit.full_at, now)} at this pace"
    if limit.per_hour and limit.used < 1:
        return f"{line}; lasts at this pace"
    age = now - limit.seen_at
    return f"{line}; as of {time_span(age)} ago" if age > _STALE_SECONDS else line


def limit_block(limits: list[Limit], now: float, width: int) -> Iterator[str]:
    for limit, line in zip(limits, limit_lines(limits, now), strict=True):
        yield line
        for spender in limit.spenders:
            lead = f"  {one_line(spender.short_id)}  {_spent(spender):>7}  "
            doubt = _doubt(spender)
            yield lead + one_line(spender.title or "", max(width - len(lead + doubt), 10)) + doubt


def top_spenders(limit: Limit) -> str:
    return " · ".join(
        f"{one_line(each.short_id)} {_spent(each)}{_doubt(each)}" for each in limit.spenders
    )


def _doubt(spender: Spender) -> str:
    return "" if spender.sent_readings else " (if on this plan)"


def client_name(limit: Limit) -> str:
    return CLIENTS[limit.client].short_name if limit.client in CLIENTS else limit.client


def _spent(spender: Spender) -> str:
    if spender.cost_usd is None:
        return f"{compact(spender.tokens)} tokens"
    return marked_money(spender.cost_usd, spender.lower_bound)


def clock_time(at: float, now: float) -> str:
    days = (at - now) / 86_400
    form = "%H:%M" if days < 0.8 else "%a %H:%M" if days < 6 else "%d %b %H:%M"
    return time.strftime(form, time.localtime(at))

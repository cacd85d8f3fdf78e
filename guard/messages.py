"""What the guard tells the user, inside the client."""

import time
from collections.abc import Sequence

from ..core.formatting import approx_money, compact, counted, date_and_time, money, time_span
from ..core.sanitize import one_line
from ..events.guard_messages import ColdCache
from .rules import Reached, Spent

_NAME = "ctx-stats guard"
_SHORT_ID_CHARS = 8

NO_LOG = f"{_NAME}: this session writes no log, so its cost is unknown and not capped."


def stopped(session: str, reached: Sequence[Reached], spent: Spent) -> str:
    causes = " ".join(cause(each, spent) for each in reached)
    return (
        f"{_NAME} stopped this session. {causes}\n"
        f"To go on, run this yourself, here after a `!` or in any shell:\n"
        f"  {allow_command(session)}"
    )


def allow_command(session: str) -> str:
    return f"ctx-stats guard allow {short_id(session)}"


def short_id(session: str) -> str:
    return session[:_SHORT_ID_CHARS]


def cause(reached: Reached, spent: Spent) -> str:
    if limit := reached.limit:
        used = f"The {limit.window} usage limit is {reached.used:.0%} used"
        resets = f"It resets on {date_and_time(limit.resets_at)}."
        return f"{used}, and your cap is {100 * reached.cap:g}%. {resets}"
    if reached.kind == "cost":
        cost = "at least " * spent.is_lower_bound + money(reached.used)
        return f"It has cost {cost}, and its cap is {money(reached.cap)}."
    return f"It has started {counted(reached.used, 'subagent')}, and its cap is {reached.cap:,.0f}."


def cold_cache(cache: ColdCache, *, is_held: bool) -> str:
    lasts = {300: " (it lasts 5 min)", 3600: " (it lasts 1 h)"}.get(cache.lifetime_seconds or 0, "")
    price = "at a price that is not known"
    if cache.rewrite_usd is not None:
        price = f"for {approx_money(cache.rewrite_usd)}"
    if cache.read_usd is not None:
        price += f", against {approx_money(cache.read_usd)} when warm"
    model = f" on {one_line(cache.model, 200)}" if cache.model else ""
    warning = (
        f"{_NAME}: after {time_span(time.time() - cache.last_used_at)} the cache is cold{lasts}. "
        f"This prompt rewrites {compact(cache.tokens)} tokens{model} {price}."
    )
    choice = "It was not sent. Send it again to go on, or /clear to start afresh."
    return f"{warning}\n{choice}" if is_held else warning


def unpriced(models: Sequence[str]) -> str:
    return (
        f"{_NAME}: {one_line(', '.join(models), 200)} has no price, so the cost cap does not count "
        "it. Run `ctx-stats prices update`, or add it under [prices] in config.toml."
    )


def failed(problem: str) -> str:
    return f"{_NAME} failed, so its caps are not enforced for now. {one_line(problem, 500)}"

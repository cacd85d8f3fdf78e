"""Which caps a session has reached, and how far they move when the user lets it go on."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..signals.usage_limits import Limit
from .caps import Caps

_RESET_SLACK_SECONDS = 600  # The next window begins at about the last one's reset.
_LIMIT_STEP = 0.05
"""How much more of a usage limit one `guard allow` grants."""


class Spent(Struct, frozen=True):
    cost_usd: float | None = None
    """None if no request has a price."""
    cost_note: str | None = None
    """Why the cost is unknown, or a lower bound."""
    subagents: int = 0
    replies: int = 0

    @property
    def is_lower_bound(self) -> bool:
        return self.cost_usd is not None and self.cost_note is not None


class LimitAllowance(Struct, frozen=True):
    share: float
    until: float


class Allowance(Struct, frozen=True):
    """What `guard allow` has granted one session. Its caps count from these amounts."""

    at: float = 0
    cost_usd: float = 0
    subagents: int = 0
    limits: dict[int, LimitAllowance] = {}
    """By the window's length in minutes."""


class Reached(Struct, frozen=True):
    kind: Literal["cost", "limit", "subagents"]
    used: float
    cap: float
    limit: Limit | None = None


def cost_cap(caps: Caps, allowance: Allowance) -> float | None:
    return None if caps.max_cost_usd is None else round(allowance.cost_usd + caps.max_cost_usd, 9)


def subagent_cap(caps: Caps, allowance: Allowance) -> int | None:
    return None if caps.max_subagents is None else allowance.subagents + caps.max_subagents


def reached_caps(
    caps: Caps, allowance: Allowance, spent: Spent, limits: Iterable[Limit], *, spawns: bool = False
) -> list[Reached]:
    """Return the caps that forbid the next request or, if it `spawns`, the next subagent."""
    found = []
    dollars, subagents = cost_cap(caps, allowance), subagent_cap(caps, allowance)
    if dollars is not None and spent.cost_usd is not None and spent.cost_usd >= dollars:
        found.append(Reached("cost", spent.cost_usd, dollars))
    for limit in limits if caps.max_limit_share else ():
        granted = allowance.limits.get(limit.window_minutes)
        raised = (
            granted.share
            if granted and limit.started_at < granted.until - _RESET_SLACK_SECONDS
            else 0
        )
        if limit.used >= (share := max(caps.max_limit_share or 0, raised)):
            found.append(Reached("limit", limit.used, share, limit))
    if subagents is not None and spent.subagents + spawns > subagents:
        found.append(Reached("subagents", spent.subagents, subagents))
    return found


def extended(allowance: Allowance, caps: Caps, reached: Iterable[Reached], now: float) -> Allowance:
    """Return the allowance with each of these caps moved on from what is used now."""
    allowance = replace(allowance, at=now)
    for each in reached:
        if each.limit:
            granted = LimitAllowance(round(each.used + _LIMIT_STEP, 6), each.limit.resets_at)
            limits = allowance.limits | {each.limit.window_minutes: granted}
            allowance = replace(allowance, limits=limits)
        elif each.kind == "cost":
            allowance = replace(allowance, cost_usd=each.used)
        else:
            # A cap of none lets one through at a time.
            allowance = replace(allowance, subagents=int(each.used) + (caps.max_subagents == 0))
    return allowance

"""Cache breaks: turns that paid again to cache what was already cached."""

from enum import StrEnum
from typing import NamedTuple

from ...events.types import Context, ContextKind
from ..compactions import Compaction
from ..declare import Analysis
from ..prices import PICO
from ..records import Call, Request
from .carry import entry_rate
from .timeline import Step, only, threads

# The client moves its cache marks about, so a little is written twice on most turns.
_MIN_TOKENS = 2_000
_MIN_SHARE = 0.2
_FIVE_MINUTES, _ONE_HOUR = 300, 3_600


class Cause(StrEnum):
    IDLE = "idle"
    MODEL_SWITCH = "model switch"
    COMPACTION = "compaction"
    TOOLS = "tools changed"
    UNKNOWN = "unknown"


class CacheBreak(NamedTuple):
    turn: Request
    cause: Cause
    tokens: int
    idle_seconds: float
    cost_usd: float | None


def cache_breaks(analysis: Analysis) -> list[CacheBreak]:
    found = []
    for thread in analysis.get(threads).values():
        previous: Request | None = None
        between: list[Step] = []
        for step in thread.steps:
            if isinstance(step, Request) and step.usage.context:
                if previous and (tokens := _paid_again(previous, step)):
                    cause, extra = _cause(previous, step, between), _extra_cost(step, tokens)
                    found.append(CacheBreak(step, cause, tokens, step.at - previous.at, extra))
                previous, between = step, []
            else:
                between.append(step)
    return found


def _paid_again(previous: Request, turn: Request) -> int:
    """Return how many cached tokens `turn` paid for again, or 0 if too few for a break."""
    before, now = previous.usage, turn.usage
    cached = min(before.cache_read + before.cache_write, now.context)
    # A provider that does not bill writes bills a miss as plain input.
    paid = now.cache_write or (0 if before.cache_write else now.input)
    tokens = min(cached - now.cache_read, paid)
    return tokens if tokens >= max(_MIN_TOKENS, cached * _MIN_SHARE) else 0


def _cause(previous: Request, turn: Request, between: list[Step]) -> Cause:
    for_an_hour = previous.usage.cache_write_1h or turn.usage.cache_write_1h
    if only(Compaction, between):
        return Cause.COMPACTION
    if turn.model != previous.model:
        return Cause.MODEL_SWITCH
    if turn.at - previous.at > (_ONE_HOUR if for_an_hour else _FIVE_MINUTES):
        return Cause.IDLE
    looked_up = any(call.input.looks_up_tools for call in only(Call, between))
    connected = any(text.material is ContextKind.MCP_SERVER for text in only(Context, between))
    return Cause.TOOLS if looked_up or connected else Cause.UNKNOWN


def _extra_cost(turn: Request, tokens: int) -> float | None:
    """Return how much more the tokens cost than reading them from the cache would have."""
    paid, rates = entry_rate(turn), turn.rates
    return (paid - rates.cache_read) * tokens / PICO if rates and paid is not None else None

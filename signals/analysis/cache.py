"""Cache breaks: turns that paid again to cache what was already cached."""

from dataclasses import dataclass
from enum import StrEnum

from ..declare import Sheet
from ..prices import PICO
from ..records import Compaction, Request
from .carry import entry_rate
from .timeline import threads

# The client moves its cache marks about, so a little is written twice on most turns.
_LEAST_TOKENS = 2_000
_LEAST_SHARE = 0.2
_FIVE_MINUTES, _ONE_HOUR = 300, 3_600


class Cause(StrEnum):
    IDLE = "idle"
    MODEL_SWITCH = "model switch"
    COMPACTION = "compaction"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class CacheBreak:
    turn: Request
    cause: Cause
    tokens: int
    idle_seconds: float
    cost_usd: float | None
    """What those tokens cost, over reading them from the cache."""


def cache_breaks(sheet: Sheet) -> list[CacheBreak]:
    found = []
    for thread in sheet.get(threads).values():
        previous, compacted = None, False
        for step in thread.steps:
            if isinstance(step, Compaction):
                compacted = True
            elif isinstance(step, Request) and step.usage.context:
                if previous and (tokens := _paid_again(previous, step)):
                    found.append(_break(previous, step, tokens, compacted))
                previous, compacted = step, False
    return found


def _paid_again(previous: Request, turn: Request) -> int:
    before, now = previous.usage, turn.usage
    cached = min(before.cache_read + before.cache_write, now.context)
    # A provider that does not bill writes bills a miss as plain input.
    paid = now.cache_write or (0 if before.cache_write else now.input)
    tokens = min(cached - now.cache_read, paid)
    return tokens if tokens >= max(_LEAST_TOKENS, cached * _LEAST_SHARE) else 0


def _break(previous: Request, turn: Request, tokens: int, compacted: bool) -> CacheBreak:
    idle = turn.at - previous.at
    for_an_hour = previous.usage.cache_write_1h or turn.usage.cache_write_1h
    if compacted:
        cause = Cause.COMPACTION
    elif turn.model != previous.model:
        cause = Cause.MODEL_SWITCH
    else:
        cause = (
            Cause.IDLE if idle > (_ONE_HOUR if for_an_hour else _FIVE_MINUTES) else Cause.UNKNOWN
        )
    paid = entry_rate(turn)
    extra = (paid - turn.rates.cache_read) * tokens / PICO if paid and turn.rates else None
    return CacheBreak(turn, cause, tokens, idle, extra)

"""Carry cost: text is paid for again on every later turn, until the next compaction."""

from collections.abc import Iterable

from ..declare import Analysis
from ..prices import PICO
from ..records import Request
from ..totals import total_cost
from .timeline import Step, threads


def entry_rate(turn: Request) -> int | None:
    """Return what this turn paid for a token that it was the first to send, in picodollars."""
    usage, rates = turn.usage, turn.rates
    if rates is None:
        return None
    if not usage.cache_write:
        return rates.input
    mostly_1h = 2 * usage.cache_write_1h > usage.cache_write
    return rates.cache_write_1h if mostly_1h else rates.cache_write


def repeat_rate(turn: Request) -> int | None:
    """Return what this turn paid for a token that an earlier turn had already sent."""
    if turn.rates is None:
        return None
    cached = turn.usage.cache_read or turn.usage.cache_write
    return turn.rates.cache_read if cached else turn.rates.input


class CarryCost:
    """The price of one token added at each step: one cache write, then a read per later turn."""

    def __init__(self, analysis: Analysis) -> None:
        self._per_token: dict[int, int | None] = {}
        segments = (each for thread in analysis.get(threads).values() for each in thread.segments)
        starts = [self._price(segment.steps) for segment in segments]
        self.standing_token_usd = None if None in starts else sum(filter(None, starts)) / PICO
        """The cost of a token at the start of every agent's context, also after each compaction."""

    def dollars(self, step: Step, tokens: int) -> float | None:
        """Return the cost of carrying tokens added at `step`; None if a later turn has no price."""
        per_token = self._per_token[id(step)]
        return None if per_token is None else per_token * tokens / PICO

    def _price(self, steps: list[Step]) -> int | None:
        """Price each step, and return the price of a token that comes before them all."""
        from_here: int | None = 0
        repeats: int | None = 0
        for step in reversed(steps):
            self._per_token[id(step)] = from_here
            if isinstance(step, Request):
                entry, repeat = entry_rate(step), repeat_rate(step)
                if entry is None or repeat is None or repeats is None:
                    from_here = repeats = None
                else:
                    from_here, repeats = entry + repeats, repeat + repeats
        return from_here


def dollars_of(requests: Iterable[Request]) -> float | None:
    """Return the requests' total cost, or None if any has no known price."""
    return total_cost(request.cost_usd for request in requests)

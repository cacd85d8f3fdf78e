"""What a request costs, in whole picodollars, so that sums are exact and can be taken back."""

import time
from collections.abc import Callable, Mapping

from msgspec import Struct

from ..config import ModelPrice
from ..events.types import Usage

PICO = 10**12
_SECONDS_A_DAY = 86_400


class Rates(Struct, frozen=True):
    """Picodollars per token, and per web search."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    web_search: int = 0

    def cost(self, usage: Usage) -> int:
        # A split can add up to less than the writes; the rest are 5-minute ones.
        five_minute_writes = max(usage.cache_write - usage.cache_write_1h, 0)
        return (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + five_minute_writes * self.cache_write
            + usage.cache_write_1h * self.cache_write_1h
            + usage.web_searches * self.web_search
        )


class Tier(Struct, frozen=True):
    """The rates of a whole request whose prompt has more than `above` tokens."""

    above: int
    rates: Rates


class RateCard(Struct, frozen=True):
    """One model's list prices on one day at one speed. Tiers ascend."""

    base: Rates
    tiers: tuple[Tier, ...] = ()

    def rates(self, usage: Usage) -> Rates:
        rates = self.base
        for tier in self.tiers:
            if usage.context > tier.above:
                rates = tier.rates
        return rates


LookUp = Callable[[str, str, bool], RateCard | None]
"""From a model, a day and whether it ran in fast mode."""


class _PartialCard(Struct, frozen=True):
    """The user's prices for an unlisted model, which say nothing of what they leave out."""

    price: ModelPrice
    base: Rates

    def rates(self, usage: Usage) -> Rates | None:
        price = self.price
        if (
            usage.web_searches
            or (price.cache_read is None and usage.cache_read)
            or (price.cache_write is None and usage.cache_write > usage.cache_write_1h)
            or (price.cache_write_1h is None and usage.cache_write_1h)
        ):
            return None
        return self.base


class PriceBook:
    """The user's prices over the list's. `look_up` is asked once per model, UTC day and speed."""

    def __init__(self, overrides: Mapping[str, ModelPrice], look_up: LookUp) -> None:
        self._overrides = {plain_name(model): price for model, price in overrides.items()}
        self._look_up = look_up
        self._cards: dict[tuple[str, float, bool], RateCard | _PartialCard | None] = {}

    def rates(self, model: str, at: float, usage: Usage) -> Rates | None:
        """The rates of a request made at Unix time `at`, or None if it can't be priced."""
        key = (model, at // _SECONDS_A_DAY, usage.fast)
        try:
            card = self._cards[key]
        except KeyError:
            day = time.strftime("%Y-%m-%d", time.gmtime(at))
            card = self._cards[key] = self._card(model, day, usage.fast)
        return None if card is None else card.rates(usage)

    def is_overridden(self, model: str) -> bool:
        """Return whether the user's [prices] set this model's price, which no client knows of."""
        return plain_name(model) in self._overrides

    def _card(self, model: str, day: str, fast: bool) -> RateCard | _PartialCard | None:
        price = self._overrides.get(plain_name(model))
        if price is None:
            return self._look_up(model, day, fast)
        listed = self._look_up(model, day, False)
        if listed is None or not listed.base.input:
            return _PartialCard(price, _overridden(price, _NO_RATIOS))
        return RateCard(_overridden(price, listed.base))


def plain_name(model: str) -> str:
    """Without the `[1m]` by which Claude Code asks for a long context: the model is the same."""
    return model.strip().lower().removesuffix("[1m]")


_NO_RATIOS = Rates(input=1, output=0, cache_read=0, cache_write=0, cache_write_1h=0)


def _overridden(price: ModelPrice, listed: Rates) -> Rates:
    """The user's rates; one they left out keeps its listed ratio to input."""
    input_rate = _per_token(price.input)

    def given_or_scaled(given: float | None, listed_rate: int) -> int:
        return listed_rate * input_rate // listed.input if given is None else _per_token(given)

    return Rates(
        input=input_rate,
        output=_per_token(price.output),
        cache_read=given_or_scaled(price.cache_read, listed.cache_read),
        cache_write=given_or_scaled(price.cache_write, listed.cache_write),
        cache_write_1h=given_or_scaled(price.cache_write_1h, listed.cache_write_1h),
        web_search=listed.web_search,
    )


def _per_token(dollars_per_million: float) -> int:
    return round(dollars_per_million * (PICO // 10**6))

"""What a request costs, in whole picodollars, so that adding and subtracting costs is exact."""

import time
from collections.abc import Callable, Mapping

from msgspec import Struct, structs

from ..core.config import ModelPrice
from ..events.types import Usage
from .model_names import canonical_name, is_claude, undated

PICO = 10**12
SEARCH_FEE = PICO // 100
"""What Anthropic and OpenAI charge for a web search, for rates that name no fee."""
STANDARD, FAST = "", "fast"
"""Service modes. Any other mode is a provider's name for a service tier, such as `flex`."""

_SECONDS_A_DAY = 86_400
_REGION_FACTORS = {"": 1.0, "us": 1.1}
"""The factor on token prices for a request pinned to a region. Search fees are not affected."""


class Rates(Struct, frozen=True):
    """Picodollars for each of five kinds of token, and per web search."""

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


class PriceTier(Struct, frozen=True):
    """The rates of a whole request whose prompt has more than `above` tokens."""

    above: int
    rates: Rates


class RateCard(Struct, frozen=True):
    """One model's prices on one day in one mode. Tiers ascend."""

    base: Rates
    tiers: tuple[PriceTier, ...] = ()

    def rates(self, usage: Usage) -> Rates:
        return self.rates_at(usage.context)

    def rates_at(self, context: int) -> Rates:
        rates = self.base
        for tier in self.tiers:
            if context > tier.above:
                rates = tier.rates
        return rates

    def times(self, tokens: float, searches: float = 1) -> "RateCard":
        return self._scaled([tokens] * 5, searches)

    def changed_like(self, before: Rates, after: Rates) -> "RateCard":
        pairs = zip(structs.astuple(before)[:5], structs.astuple(after)[:5], strict=True)
        return self._scaled([new / old if old else 1 for old, new in pairs], 1)

    def _scaled(self, tokens: list[float], searches: float) -> "RateCard":
        def scale(rates: Rates) -> Rates:
            pairs = zip(structs.astuple(rates), [*tokens, searches], strict=True)
            return Rates(*(round(rate * factor) for rate, factor in pairs))

        tiers = tuple(PriceTier(tier.above, scale(tier.rates)) for tier in self.tiers)
        return RateCard(scale(self.base), tiers)


LookUp = Callable[[str, str, str], RateCard | None]
"""Returns the list prices for a model, a day and a service mode."""


class ManagedPrices(Struct, frozen=True):
    """An organisation's rates, from Claude Code's managed `modelPricing` setting."""

    multiplier: float = 1
    rows: dict[str, RateCard] = {}
    """The rates by `plain_name`, in the setting's order."""

    def row(self, model: str) -> RateCard | None:
        """Return a model's rates. As in the client, Anthropic's name covers every spelling."""
        if exact := self.rows.get(plain_name(model)):
            return exact
        name = canonical_name(model)
        rows = (row for key, row in self.rows.items() if undated(key).removesuffix("-0") == name)
        return next(rows, None) if is_claude(model) else None

    def multiplies(self, model: str) -> bool:
        """Return whether the multiplier applies. It is Claude Code's, so only to Claude."""
        return self.multiplier != 1 and is_claude(model)


class _PartialCard(Struct, frozen=True):
    """The user's prices for an unlisted model. Usage of a kind that they omit has no price."""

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


_Card = RateCard | _PartialCard | None


class PriceBook:
    """Finds a request's rates: the user's, else the organisation's, else the list's. It caches."""

    def __init__(
        self,
        overrides: Mapping[str, ModelPrice],
        look_up: LookUp,
        managed: ManagedPrices | None = None,
    ) -> None:
        self._overrides = {plain_name(model): price for model, price in overrides.items()}
        self._look_up = look_up
        self._managed = managed or ManagedPrices()
        self._cards: dict[tuple[str, float, bool, str, str], _Card] = {}

    def rates(self, model: str, at: float, usage: Usage) -> Rates | None:
        """Return the rates of a request made at Unix time `at`, or None if it can't be priced."""
        card = self._cached_card(model, at, usage)
        return None if card is None else card.rates(usage)

    def card(self, model: str, at: float, usage: Usage) -> RateCard | None:
        """Return the rates that a request in the same mode would have had at any size."""
        card = self._cached_card(model, at, usage)
        if isinstance(card, _PartialCard):
            return RateCard(card.base) if card.rates(usage) else None
        return card

    def _cached_card(self, model: str, at: float, usage: Usage) -> _Card:
        key = (model, at // _SECONDS_A_DAY, usage.fast, usage.tier, usage.region)
        try:
            card = self._cards[key]
        except KeyError:
            day = time.strftime("%Y-%m-%d", time.gmtime(at))
            mode = "+".join(filter(None, (FAST if usage.fast else STANDARD, usage.tier)))
            card = self._cards[key] = self._card(model, day, mode, usage.region)
        return card

    def is_overridden(self, model: str) -> bool:
        """Return whether the user's [prices] set this model's price, which no client knows of."""
        return self._override(model) is not None

    def is_managed(self, model: str) -> bool:
        return bool(self._managed.row(model)) or self._managed.multiplies(model)

    def _override(self, model: str) -> ModelPrice | None:
        return self._overrides.get(plain_name(model)) or self._overrides.get(canonical_name(model))

    def _card(self, model: str, day: str, mode: str, region: str) -> _Card:
        managed, price = self._managed, self._override(model)
        if not price and (row := managed.row(model)):
            # The client charges a row as it is written, whatever the mode and the region.
            return row.times(managed.multiplier, managed.multiplier)
        if (surcharge := _REGION_FACTORS.get(region)) is None:
            return None
        if price:
            return self._users_card(price, model, day, mode, surcharge)
        if managed.multiplies(model):
            # The client multiplies Anthropic's own price, also where a cloud charges more.
            card = self._look_up(canonical_name(model), day, mode)
            card = card or self._look_up(model, day, mode)
            return card and card.times(surcharge * managed.multiplier, managed.multiplier)
        card = self._look_up(model, day, mode)
        return card and card.times(surcharge)

    def _users_card(
        self, price: ModelPrice, model: str, day: str, mode: str, surcharge: float
    ) -> _Card:
        """Return the user's rates. They are for the standard mode, and scale like the list's."""
        listed = self._look_up(model, day, STANDARD)
        if listed and not listed.base.input:
            listed = None
        card = RateCard(_overridden(price, listed.base if listed else _NO_RATIOS))
        if mode in price.modes:
            card = card.times(price.modes[mode])
        elif mode:
            if not (listed and (in_mode := self._look_up(model, day, mode))):
                return None
            card = card.changed_like(listed.base, in_mode.base)
        card = card.times(surcharge)
        return card if listed else _PartialCard(price, card.base)


def plain_name(model: str) -> str:
    """Return the name without the `[1m]` by which Claude Code asks for a long context."""
    return model.strip().lower().removesuffix("[1m]")


_NO_RATIOS = Rates(input=1, output=0, cache_read=0, cache_write=0, cache_write_1h=0)


def _overridden(price: ModelPrice, listed: Rates) -> Rates:
    """Return the user's rates. One that they left out keeps its listed ratio to input."""
    input_rate = per_token(price.input)

    def given_or_scaled(given: float | None, listed_rate: int) -> int:
        return listed_rate * input_rate // listed.input if given is None else per_token(given)

    return Rates(
        input=input_rate,
        output=per_token(price.output),
        cache_read=given_or_scaled(price.cache_read, listed.cache_read),
        cache_write=given_or_scaled(price.cache_write, listed.cache_write),
        cache_write_1h=given_or_scaled(price.cache_write_1h, listed.cache_write_1h),
        web_search=listed.web_search,
    )


def per_token(dollars_per_million: float) -> int:
    return round(dollars_per_million * (PICO // 10**6))

"""Reading an organisation's rates from Claude Code's managed `modelPricing` setting."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from ..clients.claude import managed_settings
from ..core.userfiles import deep_merge
from ..signals.prices import (
    SEARCH_FEE,
    ManagedPrices,
    PriceTier,
    RateCard,
    Rates,
    per_token,
    plain_name,
)

_KEY, _BEHAVIOUR = "modelPricing", "managedSourcesBehavior"

_Dollars = Annotated[float, Meta(ge=0, le=10_000)]
_Multiplier = Annotated[float, Meta(gt=0, le=10)]


class Managed(Struct):
    prices: ManagedPrices = ManagedPrices()
    files: list[Path] = []  # The files that set the prices.
    ignored: list[str] = []  # The invalid parts of the setting, which the client skips too.


class _TokenRates(Struct, rename="camel", kw_only=True):
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars

    def rates(self, write_5m: float, write_1h: float) -> Rates:
        dollars = (self.input, self.output, self.cache_read, write_5m, write_1h)
        return Rates(*[*map(per_token, dollars), SEARCH_FEE])


class _LongPrompt(_TokenRates, kw_only=True):
    above_prompt_tokens: Annotated[float, Meta(ge=0, le=1e12)]
    cache_write_5m: _Dollars = field(name="cacheWrite5m")
    cache_write_1h: _Dollars = field(name="cacheWrite1h")


class _Row(_TokenRates, kw_only=True):
    """One model's entry under `overrides`."""

    cache_write: _Dollars | None = None
    cache_write_5m: _Dollars | None = field(default=None, name="cacheWrite5m")
    cache_write_1h: _Dollars | None = field(default=None, name="cacheWrite1h")
    long_prompt: _LongPrompt | None = None

    def card(self) -> RateCard:
        write_5m = self.cache_write if self.cache_write_5m is None else self.cache_write_5m
        write_1h = self.cache_write if self.cache_write_1h is None else self.cache_write_1h
        if write_5m is None or write_1h is None:
            raise ValueError("It needs `cacheWrite`, or both `cacheWrite5m` and `cacheWrite1h`")
        tiers = []
        if long := self.long_prompt:
            rates = long.rates(long.cache_write_5m, long.cache_write_1h)
            tiers.append(PriceTier(int(long.above_prompt_tokens), rates))
        return RateCard(self.rates(write_5m, write_1h), tuple(tiers))


def load_managed() -> Managed:
    """Read the setting from all managed files that are in force."""
    merged: dict[str, Any] = {_KEY: {}}
    files = []
    for file, values in _files_in_force():
        if _KEY in values:
            merged = deep_merge(merged, {_KEY: values[_KEY]})
            files.append(file)
    found = parse_setting(merged[_KEY])
    found.files = files
    return found


def parse_setting(setting: object) -> Managed:
    """Parse the setting. An invalid row or multiplier is skipped, as the client does."""
    if not isinstance(setting, dict):
        return Managed(ignored=[f"{_KEY}: It is not an object."])
    multiplier, rows, ignored = 1.0, dict[str, RateCard](), []
    try:
        multiplier = msgspec.convert(setting.get("multiplier", 1), _Multiplier)
    except ValueError:
        ignored.append(f"{_KEY}.multiplier: It must be a number above 0 and at most 10.")
    if not isinstance(overrides := setting.get("overrides", {}), dict):
        ignored.append(f"{_KEY}.overrides: It is not an object.")
        overrides = {}
    for key, row in overrides.items():
        name = plain_name(key.encode(errors="replace").decode())
        try:
            rows.setdefault(name, msgspec.convert(row, _Row).card())
        except ValueError as error:
            ignored.append(f"{_KEY}.overrides.{name}: {error}.")
    return Managed(ManagedPrices(multiplier, rows), ignored=ignored)


def _files_in_force() -> list[tuple[Path, dict[str, Any]]]:
    """Return the files that apply and their values, from the lowest priority to the highest.

    Only the highest source that has settings applies, unless it asks to merge with the others.
    """
    sources = [
        [(file, managed_settings.read_values(file)) for file in source]
        for source in managed_settings.sources()
    ]
    present = [s for s in sources if any(values.keys() - {_BEHAVIOUR} for _, values in s)]
    if not present:
        return []
    asked = [values[_BEHAVIOUR] for _, values in present[0] if _BEHAVIOUR in values]
    in_force = present if asked[-1:] == ["merge"] else present[:1]
    return [each for source in reversed(in_force) for each in source]

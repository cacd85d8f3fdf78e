"""List prices, from genai-prices. Its data is slow to load, so it is imported only when needed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from .model_names import MAX_NAME_LENGTH, canonical_name, undated
from .prices import FAST, PICO, SEARCH_FEE, STANDARD, PriceTier, RateCard, Rates, plain_name

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ConditionalPrice, MatchLogic, ModelInfo, ModelPrice

# Each provider has its own word for a mode.
_CONTEXTS = {
    FAST: [{"speed": "fast"}, {"service_tier": "priority"}, {"service_tier": "fast"}],
    "batch": [{"processing": "batch"}],
}
# What Claude Code 2.1.358 charges, where the list is silent. A test holds these to the client.
_PRICED_LIKE = {"claude-mythos-5": "claude-fable-5", "claude-mythos-5-1": "claude-fable-5-1"}
_FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}
_MAX_PER_TOKEN = PICO
"""One dollar. A list with a higher price for a token is damaged."""


class Download(msgspec.Struct, frozen=True):
    """What `prices update` stores."""

    source: str
    at: float
    bundled_version: str
    """The version of genai-prices at the time of the download."""
    providers: list[Any]


def look_up(model: str, day: str, mode: str, download: str = "") -> RateCard | None:
    """Return the prices of `model` on `day` (YYYY-MM-DD), or None if no list has them.

    `download` is the path of the file that `prices update` writes, which need not exist.
    """
    for prices in lists_in_use(download):
        listed = _find(prices, model)
        if listed and (card := _card_in_mode(listed, date.fromisoformat(day), mode)):
            return card
    name = canonical_name(model)
    if mode == FAST and name in _FAST_FACTORS:
        standard = look_up(model, day, STANDARD, download)
        return standard and RateCard(standard.base).times(_FAST_FACTORS[name])
    return look_up(_PRICED_LIKE[name], day, mode, download) if name in _PRICED_LIKE else None


def listed_name(model: str) -> str | None:
    """Return the bundled list's own name for `model`, which reveals nothing of its spelling."""
    listed = _find(bundled(), model)
    return undated(listed.id) if listed else None


def version() -> str:
    """Return the version of genai-prices. Stored prices are stale when it changes."""
    # The name of its dist-info folder gives it 30 ms sooner than importlib.metadata does.
    spec = find_spec("genai_prices")
    if spec and spec.origin:
        for folder in Path(spec.origin).parents[1].glob("genai_prices-*.dist-info"):
            return folder.stem.partition("-")[2]
    from importlib import metadata

    return metadata.version("genai-prices")


def bundled() -> DataSnapshot:
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def lists_in_use(download: str) -> list[DataSnapshot]:
    """Return the bundled list and any downloaded one, the newer first."""
    try:
        found = os.stat(download)
    except OSError:
        return [bundled()]
    return _both_lists(download, found.st_ino, found.st_mtime_ns)


def read_download(file: str) -> Download | None:
    try:
        return msgspec.json.decode(Path(file).read_bytes(), type=Download)
    except (OSError, ValueError, RecursionError):
        return None


def parse(providers: object) -> DataSnapshot:
    """Make a list of genai-prices' published data. Raises ValueError if any price is unusable."""
    from genai_prices.data_snapshot import DataSnapshot

    # The library's public way to read this data also fetches it, with no limit on its size.
    from genai_prices.types import _providers_from_raw
    from pydantic import ValidationError

    try:
        parsed = _providers_from_raw(providers)
        for provider in parsed:
            for clause in filter(None, (provider.model_match, provider.provider_match)):
                _check_patterns(clause)
            for listed in provider.models:
                _check_patterns(listed.match)
                _check_prices(listed)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{first['msg']}, at {'.'.join(map(str, first['loc']))}") from error
    except (TypeError, LookupError, ArithmeticError, StopIteration, AssertionError) as error:
        raise ValueError("an entry has the wrong shape") from error
    return DataSnapshot(parsed, from_auto_update=True)


def models(prices: DataSnapshot) -> dict[str, ModelInfo]:
    """Return Anthropic's and OpenAI's models, by name. Resellers' entries come and go."""
    makers = (each for each in prices.providers if each.id in ("anthropic", "openai"))
    return {undated(listed.id): listed for maker in makers for listed in maker.models}


def size(prices: DataSnapshot) -> tuple[int, int]:
    """Count models, then their price periods. A list has no date, but the larger is the newer."""
    listed = models(prices).values()
    return len(listed), sum(len(_periods(each)) or 1 for each in listed)


def _periods(listed: ModelInfo) -> list[ConditionalPrice]:
    return listed.prices if isinstance(listed.prices, list) else []


@lru_cache(maxsize=1)
def _both_lists(file: str, *_identity: int) -> list[DataSnapshot]:
    """Read both lists. `_identity` only keys the cache on the file's version."""
    if download := read_download(file):
        with suppress(ValueError):
            downloaded = parse(download.providers)
            # Of two lists of one size, the one that came last has the corrections.
            came_last = download.bundled_version == version()
            if (size(downloaded), came_last) > (size(bundled()), False):
                return [downloaded, bundled()]
            return [bundled(), downloaded]
    return [bundled()]


def _check_patterns(clause: MatchLogic) -> None:
    try:
        for part in _simple_clauses(clause):
            re.compile(getattr(part, "regex", ""))
    except re.error as error:
        raise ValueError("a pattern is not a regular expression") from error


def _check_prices(listed: ModelInfo) -> None:
    dated = [each.prices for each in _periods(listed)]
    dated += [each.prices for each in listed.price_variants or ()]
    for prices in (listed.get_prices(_noon(date.min)), *dated):
        card = _card(prices, is_claude=False)
        for rates in (card.base, *(tier.rates for tier in card.tiers)):
            if not all(0 <= rate <= _MAX_PER_TOKEN for rate in msgspec.structs.astuple(rates)):
                raise ValueError("a price is negative, or over a dollar a token")


def _find(prices: DataSnapshot, model: str) -> ModelInfo | None:
    for provider, name in _candidates(model):
        with suppress(LookupError):
            _, listed = prices.find_provider_model(name, None, provider, None)
            if undated(name) == undated(listed.id) or _names_exactly(listed.match, undated(name)):
                return listed
    return None


def _candidates(model: str) -> Iterator[tuple[str | None, str]]:
    """Yield who may bill for `model` and under what name: a cloud, the maker, then a reseller."""
    name, canonical = plain_name(model)[:MAX_NAME_LENGTH], canonical_name(model)
    route, _, rest = name.partition("/")
    last = name.rpartition("/")[2]
    if "anthropic." in last or "openai." in last:
        yield "aws", last
    elif "@" in last[1:]:
        yield "google", last
    else:
        yield None, rest if route in ("anthropic", "openai") else name
    yield "openai" if canonical.startswith("codex-") else None, canonical
    if rest:
        yield route, rest
        yield "openrouter", name


def _names_exactly(clause: MatchLogic, stem: str) -> bool:
    """Return whether it names this exact model. The list would match opus-4-10 as opus-4-1."""
    from genai_prices.types import ClauseRegex

    return any(
        re.fullmatch(part.regex, stem)
        if isinstance(part, ClauseRegex)
        else stem in map(undated, vars(part).values())
        for part in _simple_clauses(clause)
    )


def _simple_clauses(clause: MatchLogic) -> Iterator[MatchLogic]:
    from genai_prices.types import ClauseAnd, ClauseOr

    if isinstance(clause, ClauseOr | ClauseAnd):
        for part in clause.or_ if isinstance(clause, ClauseOr) else clause.and_:
            yield from _simple_clauses(part)
    else:
        yield clause


def _card_in_mode(listed: ModelInfo, day: date, mode: str) -> RateCard | None:
    def card(on: date, context: dict[str, str] | None = None) -> RateCard:
        return _card(listed.get_prices(_noon(on), context), is_claude="claude" in listed.id)

    standard = listed.get_prices(_noon(day))
    if standard.input_mtok is None or standard.output_mtok is None:
        return None
    if mode == STANDARD:
        return card(day)
    for context in _CONTEXTS.get(mode, [{"service_tier": mode}]):
        variants = [each for each in listed.price_variants or () if each.when == context]
        if variants:
            first = min(getattr(each.constraint, "start_date", date.min) for each in variants)
            if first <= day:
                return card(day, context)
            # The list dates a mode from when it was first checked. Until then the ratio holds.
            return card(day).changed_like(card(first).base, card(first, context).base)
    return None


def _noon(day: date) -> datetime:
    """Return the time at which a day is priced, which leaves out any night discount."""
    return datetime.fromisoformat(f"{day}T12:00:00+00:00")


def _card(prices: ModelPrice, is_claude: bool) -> RateCard:
    starts = {tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())}
    tiers = (PriceTier(start, _rates(prices, start + 1, is_claude)) for start in sorted(starts))
    return RateCard(_rates(prices, 0, is_claude), tuple(tiers))


def _rates(prices: ModelPrice, prompt: int, is_claude: bool) -> Rates:
    from genai_prices.types import calc_unit_price

    def rate(key: str, otherwise: int = 0, per: int = 10**6) -> int:
        price = getattr(prices, key)
        return otherwise if price is None else round(calc_unit_price(price, PICO, prompt, per))

    # Tokens with no price of their own are ordinary input. Some resellers' entries leave out
    # Claude's 1-hour writes, which cost twice the input everywhere.
    input_rate = rate("input_mtok")
    cache_write = rate("cache_write_mtok", input_rate)
    return Rates(
        input=input_rate,
        output=rate("output_mtok"),
        cache_read=rate("cache_read_mtok", input_rate),
        cache_write=cache_write,
        cache_write_1h=rate("cache_write_1h_mtok", 2 * input_rate if is_claude else cache_write),
        web_search=rate("web_searches_kcount", SEARCH_FEE, per=1000),
    )

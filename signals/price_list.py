"""List prices, from the data bundled with genai-prices. It is slow to load, so that waits."""

from __future__ import annotations

import re
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from .prices import PICO, RateCard, Rates, Tier, plain_name

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, ModelPrice

# Anthropic's word for it, and OpenAI's.
_FAST = {"speed": "fast", "service_tier": "priority"}
_LONGEST_NAME = 300
# A Bedrock ARN, or a gateway's `maker/model`.
_ROUTE = re.compile(r"^(arn:.*|anthropic|openai)/")
# What varies between spellings of one model: Bedrock's region and revision, and the release date.
_DECORATION = re.compile(
    r"^(.*\.)?anthropic\.|(-latest|[-@]20\d\d-?\d\d-?\d\d|-v\d+(:\d+)?|@default|@)+$"
)


def look_up(model: str, day: str, fast: bool) -> RateCard | None:
    """The prices of `model` on `day` (YYYY-MM-DD), or None if the list doesn't have them."""
    listed = _find(_unrouted(model))
    if listed is None:
        return None
    # A card holds for a whole day, so a provider's night discount is left out.
    noon = datetime.fromisoformat(f"{day}T12:00:00+00:00")
    prices = listed.get_prices(noon, _FAST if fast else None)
    if prices.input_mtok is None or prices.output_mtok is None:
        return None
    if fast and prices == listed.get_prices(noon):
        return None  # Fast mode costs up to six times more, and the list doesn't say how much.
    return _card(prices, is_claude="claude" in listed.id)


def listed_name(model: str) -> str | None:
    """The list's own name for `model`, which holds nothing of how it was spelled."""
    listed = _find(_unrouted(model))
    return _stem(listed.id) if listed else None


def undecorated(model: str) -> str:
    """One spelling for an alias and its dated name, without loading the list."""
    return _stem(_unrouted(model))


def version() -> str:
    """The version of genai-prices. Stored prices are stale when it changes."""
    # The name of its dist-info folder gives it 30 ms sooner than importlib.metadata does.
    spec = find_spec("genai_prices")
    if spec and spec.origin:
        for folder in Path(spec.origin).parents[1].glob("genai_prices-*.dist-info"):
            return folder.stem.partition("-")[2]
    from importlib import metadata

    return metadata.version("genai-prices")


def _unrouted(model: str) -> str:
    return _ROUTE.sub("", plain_name(model))


def _find(name: str) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, listed = get_snapshot().find_provider_model(name, None, _provider(name), None)
    except LookupError:
        return None
    stem = _stem(name)
    return listed if stem == _stem(listed.id) or _names_exactly(listed.match, stem) else None


def _provider(name: str) -> str | None:
    """Who bills for `name`, where the list would guess wrongly or not at all."""
    if "anthropic." in name:
        return "aws"
    if "@" in name[1:]:
        return "google"
    return "openai" if name.startswith("codex-") else None


def _stem(name: str) -> str:
    return _DECORATION.sub("", name[:_LONGEST_NAME].lower())


def _names_exactly(clause: MatchLogic, stem: str) -> bool:
    """The list matches by prefix and substring, which would take claude-opus-4-10 for 4-1."""
    from genai_prices.types import ClauseAnd, ClauseOr, ClauseRegex

    if isinstance(clause, ClauseOr | ClauseAnd):
        parts = clause.or_ if isinstance(clause, ClauseOr) else clause.and_
        return any(_names_exactly(part, stem) for part in parts)
    if isinstance(clause, ClauseRegex):
        return re.fullmatch(clause.regex, stem) is not None
    return any(stem == _stem(text) for text in vars(clause).values())


def _card(prices: ModelPrice, is_claude: bool) -> RateCard:
    starts = {tier.start for price in vars(prices).values() for tier in getattr(price, "tiers", ())}
    tiers = (Tier(start, _rates(prices, start + 1, is_claude)) for start in sorted(starts))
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
        web_search=rate("web_searches_kcount", per=1000),
    )

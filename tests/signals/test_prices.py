"""Prices: exact, equal to the list's own arithmetic, and never a guess."""

import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import msgspec
import pytest
from ctxstats.config import ModelPrice
from ctxstats.events.types import Usage
from ctxstats.signals import price_list
from ctxstats.signals.prices import PICO, PriceBook, RateCard

NOON = datetime(2026, 11, 2, 12, tzinfo=UTC)
MILLION = 1_000_000


def dollars(model, at=NOON, overrides=None, **tokens):
    usage = Usage(**tokens)
    rates = PriceBook(overrides or {}, price_list.look_up).rates(model, at.timestamp(), usage)
    return None if rates is None else rates.cost(usage) / PICO


@pytest.mark.parametrize(
    "usage",
    [
        Usage(input=3, output=159, cache_read=48_211, cache_write=1_907),
        Usage(input=7, output=2_001, cache_write=9_000, cache_write_1h=6_500, web_searches=2),
        Usage(input=1, output=10, cache_read=199_999),
        Usage(input=1, output=10, cache_read=199_999, cache_write=1),
        Usage(input=50_000, output=777, cache_read=400_000, cache_write=30, cache_write_1h=30),
    ],
)
@pytest.mark.parametrize(
    ("model", "provider", "context"),
    [
        ("claude-3-5-haiku-20241022", None, None),
        ("claude-haiku-4-5-20251001", None, None),
        ("claude-sonnet-4-20250514", None, None),
        ("claude-sonnet-4-5-20250929", None, None),
        ("claude-sonnet-5", None, None),
        ("claude-opus-4-20250514", None, None),
        ("claude-opus-4-1-20250805", None, None),
        ("claude-opus-4-6", None, None),
        ("claude-opus-4-8", None, {"speed": "fast"}),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws", None),
        ("eu.anthropic.claude-opus-4-6-v1", "aws", None),
        ("claude-opus-4-6@default", "google", None),
        ("gpt-5-codex", None, None),
        ("gpt-5.1-codex-max", None, None),
        ("gpt-5.3-codex", None, None),
        ("gpt-5.4", None, None),
        ("gpt-5.4-mini-2026-03-17", None, None),
        ("gpt-5.5", None, {"service_tier": "priority"}),
        ("gpt-5.6-sol", None, None),
        ("codex-mini-latest", "openai", None),
        ("o3", None, None),
    ],
)
def test_a_cost_is_exactly_what_the_list_calculates(model, provider, context, usage):
    theirs = genai_prices.calc_price(
        genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + usage.cache_write,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=usage.cache_write_1h,
            web_searches=usage.web_searches,
        ),
        model,
        provider_id=provider,
        genai_request_timestamp=NOON,
        price_context=context,
    )
    card = price_list.look_up(model, "2026-11-02", fast=context is not None)
    assert card.rates(usage).cost(usage) == theirs.total_price * PICO


@pytest.mark.parametrize(
    ("model", "tokens", "expected"),
    [
        ("claude-sonnet-4-5", {"input": 1_000, "output": 100, "cache_read": 10_000}, 0.0075),
        ("claude-sonnet-4-5", {"cache_write": 3_000, "cache_write_1h": 1_000}, 0.0135),
        ("claude-sonnet-4-5", {"web_searches": 3}, 0.03),
        ("claude-sonnet-4-5", {"input": 200_000}, 0.6),
        ("claude-sonnet-4-5", {"input": 1, "cache_read": 200_000, "output": 1_000}, 0.142506),
        ("claude-opus-4-8", {"output": MILLION}, 25),
        ("claude-opus-4-8", {"output": MILLION, "fast": True}, 50),
        ("claude-opus-5[1m]", {"output": MILLION}, 25),
        ("anthropic/claude-sonnet-4.5", {"output": MILLION}, 15),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", {"output": MILLION}, 15),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]", {"output": MILLION}, 16.5),
        (
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5",
            {"output": MILLION},
            27.5,
        ),
        ("claude-sonnet-4-5@20250929", {"output": MILLION}, 15),
        ("claude-3-5-sonnet-v2@20241022", {"cache_write": 1_000, "cache_write_1h": 1_000}, 0.006),
        ("gpt-5.4", {"input": 1_000, "cache_read": 10_000, "output": 100}, 0.0065),
    ],
)
def test_literal_costs(model, tokens, expected):
    assert dollars(model, **tokens) == expected


def test_a_request_is_priced_as_of_its_utc_day():
    before = datetime(2026, 3, 12, 23, 59, 59, tzinfo=UTC)
    after = datetime(2026, 3, 13, tzinfo=UTC)
    assert dollars("claude-opus-4-6", before, input=MILLION) == 10
    assert dollars("claude-opus-4-6", after, input=MILLION) == 5


@pytest.mark.parametrize(
    "model",
    [
        "",
        "<synthetic>",
        "haiku",
        "my-local-model",
        "claude-opus-9",
        "claude-opus-4-10",
        "claude-sonnet-4-5-distilled",
        "claude-2000",
        "us.anthropic.claude-opus-4-60-v1:0",
        "claude-opus-4-19@20270101",
        "gpt-5.4-imaginary",
    ],
)
def test_an_unknown_model_is_not_priced_as_a_similar_one(model):
    assert dollars(model, input=1_000) is None


def test_fast_mode_with_no_listed_price_is_not_priced_as_standard():
    assert dollars("claude-opus-4-6", output=1_000, fast=True) is None


def test_an_override_wins_at_every_size_and_keeps_the_listed_cache_ratios():
    overrides = {"claude-sonnet-4-5": ModelPrice(input=1, output=2, cache_read=0)}

    def cost(**tokens):
        return dollars("claude-sonnet-4-5[1m]", overrides=overrides, **tokens)

    assert cost(input=MILLION, output=MILLION) == 3
    assert cost(cache_read=MILLION) == 0
    assert cost(cache_write=MILLION) == 1.25
    assert cost(cache_write=MILLION, cache_write_1h=MILLION) == 2


def test_an_added_model_is_priced_only_for_the_tokens_it_has_rates_for():
    overrides = {"House-Model": ModelPrice(input=0.1, output=0.3, cache_write=0.2)}

    def cost(**tokens):
        return dollars("House-Model", overrides=overrides, **tokens)

    assert cost(input=MILLION, output=MILLION, cache_write=MILLION) == 0.6
    assert cost(input=1, cache_read=1) is None
    assert cost(input=1, cache_write=1, cache_write_1h=1) is None
    assert cost(input=1, web_searches=1) is None


def test_the_list_is_asked_once_per_model_day_and_speed():
    asked = []
    book = PriceBook({}, lambda *question: asked.append(question))
    for at, fast in [(0, False), (86_399.5, False), (86_400, False), (5, True), (6, True)]:
        book.rates("m", at, Usage(fast=fast))
    assert asked == [
        ("m", "1970-01-01", False),
        ("m", "1970-01-02", False),
        ("m", "1970-01-01", True),
    ]


def test_a_card_survives_json():
    card = price_list.look_up("claude-sonnet-4-5", "2026-11-02", fast=False)
    assert [tier.above for tier in card.tiers] == [200_000]
    assert msgspec.json.decode(msgspec.json.encode(card), type=RateCard) == card


def test_the_version_is_known_without_loading_the_list():
    code = (
        "import sys; from ctxstats.signals import price_list;"
        "print(price_list.version(), 'genai_prices' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-I", "-c", code], text=True)
    assert printed.split() == [genai_prices.__version__, "False"]


def test_the_book_says_which_models_the_user_prices():
    book = PriceBook({"House-Model": ModelPrice(input=1, output=2)}, price_list.look_up)
    assert book.is_overridden("house-model[1m]")
    assert not book.is_overridden("claude-sonnet-4-5")

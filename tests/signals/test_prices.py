"""Prices: exact, equal to the list's own arithmetic, and never a guess."""

import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import msgspec
import pytest
from ctxstats.core.config import ModelPrice
from ctxstats.events.types import Usage
from ctxstats.signals import price_list
from ctxstats.signals.model_names import canonical_name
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
    card = price_list.look_up(model, "2026-11-02", "fast" if context else "")
    unlisted_searches = 0 if theirs.model_price.web_searches_kcount else usage.web_searches
    assert (
        card.rates(usage).cost(usage) == (theirs.total_price * 100 + unlisted_searches) * PICO / 100
    )


@pytest.mark.parametrize(
    ("model", "tokens", "expected"),
    [
        ("claude-sonnet-4-5", {"input": 1_000, "output": 100, "cache_read": 10_000}, 0.0075),
        ("claude-sonnet-4-5", {"cache_write": 3_000, "cache_write_1h": 1_000}, 0.0135),
        ("claude-sonnet-4-5", {"web_searches": 3}, 0.03),
        ("claude-sonnet-4-5@20250929", {"web_searches": 3}, 0.03),
        ("gpt-5.3-codex", {"web_searches": 3}, 0.03),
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
        "anthropic/claude-sonnet-4.9",
        "claude-4.10-opus",
        "claude-sonnet-45",
        "claude-sonnet",
        "databricks-claude-opus-9-1",
        "openrouter/anthropic/claude-opus-4.5:free",
        "claude-opus-5-5-fast",
        "qwen3-claude-4.5-opus",
        "ollama/claude-sonnet-4-5",
        "ollama/deepseek-r1",
        "ft:gpt-4o",
        "azure/gpt-5.9",
        "azure/my-deployment",
        "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1b2c3",
    ],
)
def test_an_unknown_model_is_not_priced_as_a_similar_one(model):
    assert dollars(model, input=1_000) is None


@pytest.mark.parametrize(
    ("model", "mode"),
    [
        ("claude-haiku-4-5", {"fast": True}),
        ("claude-opus-5", {"tier": "flex"}),
        ("claude-opus-5", {"fast": True, "tier": "batch"}),
        ("claude-opus-5", {"region": "mars"}),
        ("gpt-5.4-nano", {"fast": True}),
        ("gpt-5.5", {"tier": "ultrafast"}),
    ],
)
def test_a_mode_with_no_known_price_is_not_priced_as_standard(model, mode):
    assert dollars(model, output=1_000, **mode) is None
    own = {model: ModelPrice(input=1, output=2)}
    assert dollars(model, overrides=own, output=1_000, **mode) is None


@pytest.mark.parametrize(
    ("model", "mode", "factor"),
    [
        ("claude-opus-5", {"region": "us"}, 1.1),
        ("claude-opus-5", {"region": "us", "fast": True}, 2.2),
        ("claude-opus-5", {"tier": "batch"}, 0.5),
        ("claude-opus-4-6", {"fast": True}, 6),
        ("gpt-5.6-terra", {"fast": True}, 2),
        ("gpt-5.5", {"fast": True}, 2.5),
        ("gpt-5.5", {"tier": "flex"}, 0.5),
        ("gpt-6.2-sol", {"tier": "ultrafast"}, 3),
        ("gpt-6-astra-healthcare", {"fast": True}, 2),
    ],
)
@pytest.mark.parametrize("at", [NOON, datetime(2026, 6, 1, tzinfo=UTC)], ids=["listed", "before"])
@pytest.mark.parametrize("own", [None, ModelPrice(input=7, output=9)], ids=["list", "own"])
def test_a_mode_or_a_region_scales_the_tokens_and_not_the_searches(model, mode, factor, at, own):
    def cost(**usage):
        return dollars(model, at, own and {model: own}, **usage)

    tokens = {"input": 1_000, "output": 300, "cache_read": 20_000}
    assert cost(**tokens, **mode) == pytest.approx(factor * cost(**tokens))
    assert cost(web_searches=2, **mode) == cost(web_searches=2)


def test_the_user_can_price_a_mode():
    overrides = {"house": ModelPrice(input=1, output=2, modes={"fast": 3})}
    assert dollars("house", overrides=overrides, input=MILLION, fast=True) == 3
    assert dollars("house", overrides=overrides, input=MILLION, fast=True, region="us") == 3.3
    assert dollars("house", overrides=overrides, input=MILLION, tier="flex") is None


@pytest.mark.parametrize(
    ("spelling", "model"),
    [
        ("anthropic/claude-opus-4.6", "claude-opus-4-6"),
        ("anthropic/claude-4.6-opus-20260205", "claude-opus-4-6"),
        ("openrouter/anthropic/claude-opus-4.1", "claude-opus-4-1"),
        ("openrouter,anthropic/claude-sonnet-4", "claude-sonnet-4"),
        ("anthropic/claude-3.7-sonnet:thinking", "claude-3-7-sonnet"),
        ("claude-3.7-sonnet:beta", "claude-3-7-sonnet"),
        ("anthropic/claude-sonnet-5.6:nitro[1m]", "claude-sonnet-5-6"),
        ("anthropic:claude-haiku-4-5", "claude-haiku-4-5"),
        ("anthropic--claude-4.5-sonnet", "claude-sonnet-4-5"),
        ("bedrock/converse/global.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5"),
        ("vertex_ai/claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("azure_ai/claude-opus-4-8", "claude-opus-4-8"),
        ("github_copilot/claude-fable-5.1", "claude-fable-5-1"),
        ("@anthropic-prod/claude-haiku-4-5-20251001", "claude-haiku-4-5"),
        ("databricks-claude-opus-4-5", "claude-opus-4-5"),
        ("gemini-claude-opus-4-5-thinking", "claude-opus-4-5"),
        ("claude-opus-4-5-20251101-thinking", "claude-opus-4-5"),
        ("Claude-4.5-Opus-High-Thinking", "claude-opus-4-5"),
        ("claude-haiku-3-5", "claude-3-5-haiku"),
        ("azure/eu/gpt-5.4-2026-03-05", "gpt-5.4"),
        ("openrouter/openai/gpt-5.3-codex", "gpt-5.3-codex"),
        ("databricks-gpt-5-4-mini", "gpt-5.4-mini"),
        ("gpt-5.5(high)", "gpt-5.5"),
        ("gemini/gemini-2.5-pro", "gemini-2.5-pro"),
    ],
)
def test_a_gateways_spelling_is_the_makers_model(spelling, model):
    tokens = {"input": 1_000, "output": 300, "cache_read": 20_000, "cache_write": 500}
    assert canonical_name(spelling) == model
    assert dollars(spelling, **tokens) == dollars(model, **tokens) > 0
    own = {model: ModelPrice(input=1, output=1)}
    assert dollars(spelling, overrides=own, output=MILLION) == 1


def test_a_resellers_own_price_holds_for_its_own_name():
    assert dollars("bedrock/us.anthropic.claude-opus-5", output=MILLION) == 27.5
    assert dollars("anthropic/claude-opus-4.8-fast", output=MILLION) == 50
    assert dollars("openrouter/anthropic/claude-opus-5:batch", output=MILLION) == 12.5


def test_an_override_for_one_spelling_leaves_the_others():
    own = {
        "us.anthropic.claude-opus-5": ModelPrice(input=1, output=1),
        "claude-opus-4-8": ModelPrice(input=2, output=2),
        "anthropic/claude-opus-4.8": ModelPrice(input=3, output=3),
    }
    assert dollars("claude-opus-5", overrides=own, output=MILLION) == 25
    assert dollars("anthropic/claude-opus-4.8", overrides=own, output=MILLION) == 3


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
        ("m", "1970-01-01", ""),
        ("m", "1970-01-02", ""),
        ("m", "1970-01-01", "fast"),
    ]


def test_a_card_survives_json():
    card = price_list.look_up("claude-sonnet-4-5", "2026-11-02", "")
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

"""Our price of a request equals the real Claude Code's."""

import json
import time
from dataclasses import asdict, replace

import pytest
from ctxstats.events.types import Usage
from ctxstats.settings.managed_prices import parse_setting
from ctxstats.signals import price_list
from ctxstats.signals.prices import PICO, PriceBook
from rig import Model, Tokens

pytestmark = pytest.mark.clients

SHORT = Tokens(input=1_000, output=100, cache_read=10_000, cache_write=3_000, cache_write_1h=1_000)
LONG = Tokens(input=1_000, output=100, cache_read=300_000, cache_write=3_000, cache_write_1h=1_000)
ROW = {"input": 1, "output": 10, "cacheRead": 0.1, "cacheWrite": 2}
LONG_ROW = {"input": 2, "output": 20, "cacheRead": 0.2, "cacheWrite5m": 4, "cacheWrite1h": 8}


def assert_equal_cost(home, name, tokens=SHORT, fast=False, region="", setting=None):
    # A host that manages the provider may pass the setting, which spares writing under /etc.
    flags = ["--managed-settings", json.dumps({"modelPricing": setting})] if setting else []
    env = {"CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1"} if setting else {}
    extra = {
        "server_tool_use": {"web_search_requests": 2},
        "speed": "fast" if fast else "standard",
        "inference_geo": region or "global",
    }
    result = home.claude(
        Model(usage=replace(tokens, extra=extra)), "Hi", *flags, model_name=name, env=env
    )
    [(model, theirs)] = result["modelUsage"].items()
    counts = {name: count for name, count in asdict(tokens).items() if name != "extra"}
    usage = Usage(**counts, web_searches=2, fast=fast, region=region)
    book = PriceBook({}, price_list.look_up, parse_setting(setting or {}).prices)
    assert theirs["costBasis"] != "unknown"
    ours = book.rates(model, time.time(), usage).cost(usage) / PICO
    assert ours == pytest.approx(theirs["costUSD"], rel=1e-9)


@pytest.mark.parametrize("alias", ["sonnet", "opus", "haiku", "fable"])
def test_each_default_model(home, alias):
    assert_equal_cost(home, alias, LONG, region="us")


@pytest.mark.parametrize("model", ["claude-mythos-5", "claude-mythos-5-1"])
def test_a_model_that_only_the_client_lists(home, model):
    assert_equal_cost(home, model)


@pytest.mark.parametrize("model", ["claude-opus-4-6", "claude-opus-4-7", "opus"])
def test_fast_mode(home, model):
    assert_equal_cost(home, model, fast=True, region="us")


@pytest.mark.parametrize(
    "setting",
    [
        {"multiplier": 0.85},
        {"multiplier": 1.2, "overrides": {"claude-opus-5": ROW | {"cacheWrite1h": 4}}},
        {"multiplier": 11, "overrides": {"claude-opus-5": LONG_ROW}},
        {"multiplier": 0.5, "overrides": {"claude-opus-5": {"input": 1, "output": 10}}},
        {"overrides": {"claude-opus-5": ROW | {"longPrompt": LONG_ROW | {"abovePromptTokens": 9}}}},
    ],
)
def test_managed_prices(home, setting):
    assert_equal_cost(home, "claude-opus-5", fast=True, region="us", setting=setting)


@pytest.mark.parametrize(
    ("key", "model"),
    [
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("claude-opus-5", "us.anthropic.claude-sonnet-4-6"),
        ("House", "house"),
    ],
)
def test_which_models_a_managed_row_covers(home, key, model):
    assert_equal_cost(home, model, setting={"multiplier": 0.5, "overrides": {key: ROW}})

"""Claude Code's managed `modelPricing`: its sources, and what it leaves alone."""

import json
import plistlib

import pytest
from ctxstats.clients.claude import managed_settings
from ctxstats.clients.claude.locations import claude_config_dirs
from ctxstats.core.config import Config, ModelPrice
from ctxstats.events.profile import Profiles
from ctxstats.events.types import Usage
from ctxstats.settings.loading import PriceSources, Settings
from ctxstats.settings.managed_prices import load_managed
from ctxstats.signals.prices import PICO
from recording import imported, totals
from story import START

ROW = {"input": 1, "output": 10, "cacheRead": 0.1, "cacheWrite": 2}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", tmp_path)
    monkeypatch.setattr(managed_settings, "PROFILES_FOLDER", tmp_path)
    return tmp_path


def put(file, **settings):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(settings))


def remote():
    return claude_config_dirs()[0] / "remote-settings.json"


def output_price(model, **own):
    setup = Settings(Config(prices=own), Profiles.load(), PriceSources(load_managed().prices))
    rates = setup.signal_config.prices.rates(model, START, Usage())
    return rates and rates.output * 10**6 / PICO


def test_drop_ins_are_laid_over_the_main_file_in_their_order(machine):
    rows = {"overrides": {"claude-opus-5": ROW}, "multiplier": 0.9}
    put(machine / "managed-settings.json", modelPricing=rows)
    put(machine / "managed-settings.d/20.json", modelPricing={"multiplier": 0.5})
    put(machine / "managed-settings.d/10.json", modelPricing={"multiplier": 0.7})
    put(machine / "managed-settings.d/.30.json", modelPricing={"overrides": {"house": ROW}})
    (machine / "managed-settings.d/40.json").write_text("{")
    assert (output_price("claude-opus-5"), output_price("claude-haiku-4-5")) == (5, 2.5)
    assert output_price("house") is None


def test_the_highest_source_with_settings_is_used_alone_unless_it_merges(machine):
    put(machine / "managed-settings.json", modelPricing={"multiplier": 0.5})
    put(remote())
    assert output_price("claude-opus-5") == 12.5
    profile = machine / "com.anthropic.claudecode.plist"
    profile.write_bytes(plistlib.dumps({"modelPricing": {"multiplier": 0.8}}))
    assert output_price("claude-opus-5") == 20
    put(remote(), model="opus")
    assert output_price("claude-opus-5") == 25
    rows = {"overrides": {"claude-opus-5": ROW}}
    put(remote(), managedSourcesBehavior="merge", modelPricing=rows)
    assert output_price("claude-opus-5") == 8


def test_the_users_own_settings_file_cannot_set_it(machine):
    put(remote().with_name("settings.json"), modelPricing={"multiplier": 0.5})
    assert output_price("claude-opus-5") == 25


def test_it_leaves_codex_unknown_models_and_the_users_prices_alone(machine):
    put(remote(), modelPricing={"multiplier": 0.5, "overrides": {"claude-opus-5": ROW}})
    assert output_price("gpt-5.5") == 30
    assert output_price("claude-opus-9") is None
    assert output_price("claude-opus-5", **{"claude-opus-5": ModelPrice(input=1, output=7)}) == 7


@pytest.mark.parametrize(
    "setting",
    [3, None, {"overrides": []}, {"overrides": {"a": 1}}, {"multiplier": True}, {"multiplier": -1}],
)
def test_an_invalid_setting_is_named_and_changes_nothing(machine, setting):
    put(remote(), modelPricing=setting)
    assert output_price("claude-opus-5") == 25
    assert len(load_managed().ignored) == 1


@pytest.mark.parametrize("daemon", ["start", "stop"])
def test_a_change_prices_the_past_again(quick, history, daemon):
    imported(quick, history.reply())[0].unlink()
    quick.run("daemon", daemon)
    file = quick.path / ".claude/remote-settings.json"
    put(file, modelPricing={"multiplier": 0.5})
    assert totals(quick, "cost_usd") == 0.000225
    assert [each["source"] for each in quick.json("prices")["models"]] == ["managed"]
    file.unlink()
    assert totals(quick, "cost_usd") == 0.00045


def test_an_import_uses_the_managed_prices(quick, history):
    put(quick.path / ".claude/remote-settings.json", modelPricing={"multiplier": 0.5})
    imported(quick, history.reply())
    assert totals(quick, "cost_usd") == 0.000225

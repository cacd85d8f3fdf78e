"""`plugins measure` short of a session: its words, its refusals, and what the store keeps."""

import json
from contextlib import closing

import msgspec
import pytest
from ctxstats.cli.main import parser_of
from ctxstats.clients.claude import managed_settings
from ctxstats.core.protocol import KeepMeasurements
from ctxstats.daemon.client import perform
from ctxstats.hooks.install.script_files import hook_command
from ctxstats.queries.measurements import measurements
from ctxstats.signals.plugin_measurement import Delay, PluginMeasurement
from ctxstats.store.database import open_for_reading
from ctxstats.store.recovery import recover_rows
from known_plugins import Plugin, folders


def stand_in_client(home):
    """Make `claude` a program that fails, and return the file that shows whether it ran."""
    client, mark = home.path / ".local/bin/claude", home.path / "ran"
    client.parent.mkdir(parents=True)
    client.write_text(f"#!/bin/sh\ntouch {mark}\necho 'unknown option' >&2\nexit 1\n")
    client.chmod(0o755)
    return mark


@pytest.mark.parametrize(
    ("words", "parsed"),
    [
        ("", {"name": None}),
        ("serena --json", {"name": "serena", "json": True}),
        ("--project measure", {"name": None, "project": "measure"}),
        ("-- measure", {"name": "measure"}),
        ("measure", {"names": [], "plugin_dir": []}),
        ("--json measure a measure", {"names": ["a", "measure"], "json": True}),
        ("measure --plugin-dir a --plugin-dir b", {"plugin_dir": ["a", "b"]}),
    ],
)
def test_measure_is_an_action_and_any_other_word_is_a_name(words, parsed):
    assert vars(parser_of("plugins").parse_args(words.split())).items() >= parsed.items()


def test_with_no_plugin_it_says_so_and_runs_nothing(quick):
    ran = stand_in_client(quick)
    assert "--plugin-dir" in quick.run("plugins", "measure").stdout
    assert quick.json("plugins", "measure")["plugins"] == []
    assert not ran.exists()


@pytest.mark.parametrize("words", [["nonesuch"], ["--plugin-dir", "nonesuch"]])
def test_an_unknown_plugin_is_named(quick, words):
    done = quick.run("plugins", "measure", *words, check=False)
    assert done.returncode == 1 and "nonesuch" in done.stderr


def test_a_client_that_fails_by_itself_is_not_blamed_on_the_plugin(quick):
    stand_in_client(quick)
    done = quick.run("plugins", "measure", *folders(Plugin(quick.path, "mine")), check=False)
    assert done.returncode == 1
    assert "even with no plugin" in done.stderr and "unknown option" in done.stderr


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"env": {"ANTHROPIC_BASE_URL": "https://gateway.invalid"}}, "ANTHROPIC_BASE_URL"),
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}, "CLAUDE_CODE_USE_BEDROCK"),
        ({"apiKeyHelper": "vault read key"}, "apiKeyHelper"),
        ({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "OURS"}]}]}}, "recorded"),
    ],
)
def test_managed_settings_that_would_spend_or_record_stop_it(quick, monkeypatch, values, named):
    ran = stand_in_client(quick)
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", quick.path)
    text = json.dumps(values).replace('"OURS"', json.dumps(hook_command(quick.paths)))
    (quick.path / "managed-settings.json").write_text(text)

    done = quick.run("plugins", "measure", *folders(Plugin(quick.path, "mine")), check=False)

    assert done.returncode == 1 and not ran.exists()
    assert "managed-settings.json" in done.stderr and named in done.stderr


def keep(home, tokens, revision="1", problem=None):
    measured = PluginMeasurement(
        name="mine",
        version="1",
        revision=revision,
        at=0,
        tokens_per_request=tokens,
        delay_per_call=Delay(1, 0, 2),
        problem=problem,
    )
    perform(home.paths, KeepMeasurements([msgspec.json.encode(measured).decode()]))


def tokens_in(database):
    with closing(open_for_reading(database)) as db:
        return {revision: m.tokens_per_request for (_, revision), m in measurements(db).items()}


def test_the_latest_measurement_wins_unless_it_went_worse(quick):
    seen = []
    for tokens, problem in [
        (None, "Hangs."),
        (1, "Odd."),
        (None, "Hangs."),
        (2, None),
        (3, "Odd."),
    ]:
        keep(quick, tokens, problem=problem)
        seen.append(tokens_in(quick.paths.database)["1"])
    keep(quick, 4)
    keep(quick, 5, revision="2")

    assert seen == [None, 1, 1, 2, 2]
    assert tokens_in(quick.paths.database) == {"1": 4, "2": 5}


def test_measurements_survive_a_rebuild_and_a_recovery(quick, tmp_path):
    keep(quick, 7)
    quick.run("store", "rebuild")
    recover_rows(quick.paths.database, tmp_path / "new.db")
    assert tokens_in(quick.paths.database) == tokens_in(tmp_path / "new.db") == {"1": 7}

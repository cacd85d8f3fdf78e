"""What `bench trial` makes of its arguments. A script stands in for the client."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from ctxstats.bench import trial
from ctxstats.bench.trial import Switch, read_arguments
from ctxstats.queries.trials import Assignment
from recording import ask

SESSION = "0b0e7d2c-1111-4222-8333-444455556666"
PLUGINS = '[{"id": "terse@local"}, {"id": "twin@a"}, {"id": "twin@b"}, {"id": "verbs@builtin"}]'


def with_client(home, script):
    client = home.path / ".local/bin/claude"
    client.parent.mkdir(parents=True)
    client.write_text(f"#!/bin/sh\n[ \"$1\" = plugin ] && echo '{PLUGINS}' && exit\n{script}\n")
    client.chmod(0o755)
    return home


@pytest.mark.parametrize(
    ("words", "resumes", "resumed"),
    [
        (["-p", "fix it"], False, None),
        (["--", "--resume"], False, None),
        (["--resume", SESSION], True, SESSION),
        ([f"--resume={SESSION.upper()}"], True, SESSION),
        (["-pr", SESSION], True, SESSION),
        ([f"-r{SESSION}"], True, SESSION),
        (["-r"], True, None),
        (["--resume", "cart total"], True, None),
        (["--from-pr", "7"], True, None),
        (["-pc"], True, None),
    ],
)
def test_the_ways_to_resume(words, resumes, resumed):
    arguments = read_arguments(words)
    assert (arguments.resumes, arguments.resumed, arguments.others) == (resumes, resumed, words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ters"], "\n  terse@local\n  twin@a\n  twin@b\n"),
        (["twin"], ":\n  twin@a\n  twin@b\n"),
        (["terse", "--", "--bare"], "--bare"),
        (["terse", "--", "--settings"], "needs a file"),
        (["terse", "--", "--settings", "gone.json"], "gone.json"),
        (["terse", "--", "--settings={,}"], "not valid JSON"),
        (["terse", "--", '--settings={"hooks": []}'], "`hooks`"),
    ],
)
def test_a_mistake_is_named_and_tags_nothing(quick, monkeypatch, words, message):
    monkeypatch.setattr(os, "execve", lambda *_: pytest.fail("the client was started"))
    done = with_client(quick, "").run("bench", "trial", *words, check=False)
    assert done.returncode == 1
    assert message in done.stderr
    assert not list(quick.paths.spool.glob("*"))


def test_the_coin_is_fair():
    assert 800 < sum(trial.toss("x").side == "on" for _ in range(2000)) < 1200


def test_a_settings_file_is_merged_and_kept_off_the_command_line(quick):
    users = {"env": {"KEY": "k"}, "enabledPlugins": {"a": True, "b": True}}
    (own := quick.path / "own.json").write_text(json.dumps(users), encoding="utf-8-sig")
    switch, side = Switch({"enabledPlugins": {"a": False}}), Assignment("a", "off", "1")
    copy = Path(trial.settings_argument(quick.paths, str(own), switch, side))
    merged = json.loads(copy.read_text())
    assert (merged["env"], merged["enabledPlugins"]) == ({"KEY": "k"}, {"a": False, "b": True})
    assert copy.stat().st_mode & 0o777 == 0o600
    quick.run("uninstall", "--purge", "--yes")
    assert not copy.exists()


def test_the_hook_tags_a_session_that_the_client_begins_by_itself(quick):
    quick.paths.create()
    settings = trial.settings_argument(quick.paths, None, Switch(), Assignment("it's", "on", "1"))
    command = json.loads(settings)["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    payload = json.dumps({"session_id": SESSION, "source": "clear"}).encode()
    done = subprocess.run(["/bin/sh", "-c", command], input=payload, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    tags = {"trial": "it's", "trial_side": "on", "trial_toss": "1", "trial_step": "started"}
    assert ask(quick, "show", SESSION)["tags"] == tags


def test_the_picker_gets_no_side_and_the_client_s_end_is_passed_on(home):
    with_client(home, 'echo "$@"; kill -PIPE $$')
    done = home.run("bench", "trial", "terse", "--", "--resume", check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGPIPE, "--resume\n")
    assert "won't count" in done.stderr

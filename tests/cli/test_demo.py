"""`demo` plays its sample and leaves nothing behind; the sample holds only what is ours."""

import json
import re
import signal
import subprocess

import pytest
from ctxstats.daemon.demo import SAMPLE_FILE
from real_sessions import bash, subagent
from rig import FULL_CONTEXT, Model, wait_until

RUN_OF_WORDS = 6


def files_in(home):
    return sorted(home.path.rglob("*"))


def daemon_of_the_demo(home):
    for lease in home.path.glob("tmp/**/lease"):
        return int(lease.read_text())
    return None


def is_running(pid):
    return subprocess.run(["sh", "-c", f"kill -0 {pid}"], capture_output=True).returncode == 0


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings_in(inner)


def sample_strings():
    return set(strings_in([json.loads(line) for line in SAMPLE_FILE.read_text().splitlines()]))


def runs_of_words(texts):
    for text in texts:
        words = re.findall(r"[a-z]+", text.lower())
        yield from zip(*(words[n:] for n in range(RUN_OF_WORDS)), strict=False)


def test_it_shows_a_labelled_sample_with_no_client_and_leaves_no_file(home):
    before = files_in(home)

    done = home.run("demo", env={"PATH": "/usr/bin:/bin"})

    assert done.stderr == ""
    assert done.stdout.startswith("SAMPLE")
    assert "Checkout totals are a cent off" in done.stdout
    assert "snapshot ✓ restore ✓" in done.stdout
    commands = re.findall(r"ctx-stats .*", done.stdout)
    assert commands == ["ctx-stats demo --all", "ctx-stats install", "ctx-stats show"]
    assert files_in(home) == before


def test_the_sample_went_through_the_hook_and_the_transcript_reader(home):
    shown = home.json("demo")

    assert shown["sample"] is True
    assert (shown["session"]["tool_calls"], shown["session"]["compactions"]) == (32, 1)
    signals = shown["signals"]
    expected = {
        "recorder.coverage": (32, 32),
        "runtime.ctx_substitution_rate": (1, 24),
        "runtime.blocked_command_rate": (1, 32),
        "runtime.search_hit_rate": (2, 3),
        "runtime.fetch_cache_hit_rate": (1, 3),
        "runtime.restore_success": (1, 1),
    }
    assert {n: (signals[n]["numerator"], signals[n]["denominator"]) for n in expected} == expected
    ours, clients = signals["usage.api_cost_usd"], signals["usage.client_cost_usd"]
    assert ours["value"] == pytest.approx(clients["value"])


def test_it_ignores_the_users_own_folders(home):
    own = home.path / "own"
    own.mkdir()
    (own / "config.toml").write_text("not TOML")

    home.run("demo", env={"CTX_STATS_HOME": own, "CLAUDE_CONFIG_DIR": own})

    assert [file.name for file in own.iterdir()] == ["config.toml"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_leaves_no_file_and_no_process(home, ending):
    before = files_in(home)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([home.command, "demo"], env=home.env, **streams) as demo:
        daemon = wait_until(lambda: daemon_of_the_demo(home), seconds=60)
        demo.send_signal(ending)
        output = demo.communicate()

    assert (demo.returncode, output) == (130, (b"", b""))
    assert daemon
    assert not is_running(daemon)
    assert files_in(home) == before


def test_the_sample_holds_no_local_path_or_address():
    text = "\n".join(sample_strings())
    assert set(re.findall(r"(?<![\w.}/])/[\w.-]+(?=/)", text)) == {"/sample"}
    assert set(re.findall(r"://([\w.:-]+)", text)) == {"docs.example.com"}


@pytest.mark.clients
def test_the_sample_holds_none_of_the_clients_or_context_modes_text(home):
    model = Model([bash("ls"), subagent("Count"), bash("true", usage=FULL_CONTEXT)])
    model.subagents["Count"] = []
    home.claude(model, "Hello", context_mode=True)
    plugin = home.context_mode()
    sources = [plugin / "server.bundle.mjs", *plugin.glob("hooks/**/*.mjs")]
    theirs = {*strings_in([each.body for each in model.requests])}
    theirs |= {file.read_text() for file in sources}

    # The names of its tools, and the marks by which its profile knows it, are not prose.
    prose = (re.sub(r"mcp__\S+|<[^>]+>", "", text) for text in sample_strings())
    lines = (line for text in prose for line in text.split("\n"))
    assert set(runs_of_words(lines)).intersection(runs_of_words(theirs)) == set()

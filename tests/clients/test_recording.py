"""The real Claude Code alone: it notices nothing of us, and we count everything once."""

import os
import signal
import time

import pytest
from real_sessions import USAGE, bash, requests_without_and_with_us, settled
from rig import Model, Tokens, say, step, wait_until

pytestmark = pytest.mark.clients


def assert_no_error_showed(home, result):
    assert (result["is_error"], result["stderr"]) == (False, "")
    [transcript] = home.path.glob(".claude/projects/*/*.jsonl")
    text = transcript.read_text()
    marks = ("hook_non_blocking_error", "hook_blocking_error", "async_hook_response", "hook error")
    assert [mark for mark in marks if mark in text] == []


def test_the_model_gets_the_same_requests_with_and_without_us(home):
    without, recorded = requests_without_and_with_us(home)

    assert recorded == without
    expected = {"requests": len(without), "compactions": 1, "recorder.coverage": (5, 5)}
    assert settled(home, expected) == expected


def test_calls_made_with_hooks_off_lower_the_interception_rate(quick):
    quick.run("install")
    session = quick.claude(Model([bash("echo one")]), "Begin")["session_id"]
    expected = {"runtime.tool_interception_rate": (1, 1)}
    assert settled(quick, expected) == expected

    hooks_off = ("--settings", '{"disableAllHooks": true}')
    model = Model([bash("echo two"), bash("echo three")])
    quick.claude(model, "Go on", "--resume", session, *hooks_off)

    expected = {"runtime.tool_interception_rate": (1, 3), "recorder.coverage": (1, 3)}
    assert settled(quick, expected) == expected


def test_what_is_spooled_while_the_daemon_is_dead_is_recorded_later_once(quick):
    quick.run("install")

    def kill_the_daemon(_):
        # As after a crash at start, the hooks then hold off from launching another.
        quick.paths.launch_stamp.write_text(f"{int(time.time()) + 50}\n")
        os.kill(quick.json("daemon", "status")["pid"], signal.SIGKILL)

    model = Model([bash("echo 1"), kill_the_daemon, bash("echo 2"), bash("echo 3")], usage=USAGE)
    assert_no_error_showed(quick, quick.claude(model, "Count"))
    assert model.results() == ["1", "2", "3"]
    assert sum("echo 3" in file.read_text() for file in quick.paths.spool.iterdir()) == 2

    quick.run("daemon", "start")

    expected = {
        "requests": 4,
        "tool_calls": 3,
        "recorder.coverage": (3, 3),
        "runtime.call_wait_ms": {"n": 3},
    }
    assert settled(quick, expected) == expected
    assert wait_until(lambda: not any(quick.paths.spool.iterdir()))


def test_with_the_script_deleted_the_session_goes_on_and_its_transcript_is_still_read(quick):
    quick.run("install")

    def delete_the_script(_):
        expected = {"runtime.call_wait_ms": {"n": 1}}
        assert settled(quick, expected) == expected
        quick.paths.hook_script.unlink()

    model = Model([bash("echo 1"), delete_the_script, bash("echo 2"), bash("echo 3")])
    assert_no_error_showed(quick, quick.claude(model, "Count"))

    assert model.results() == ["1", "2", "3"]
    expected = {"requests": 4, "tool_calls": 3, "recorder.coverage": (1, 3)}
    assert settled(quick, expected) == expected


def test_a_fork_counts_nothing_twice(quick):
    quick.run("install")
    parent = quick.claude(Model([bash("echo 1"), bash("echo 2")], usage=USAGE), "Begin")
    forking = ("--resume", parent["session_id"], "--fork-session")
    fork = quick.claude(Model([bash("echo 3")], usage=USAGE), "Try another way", *forking)

    expected = {"requests": 2, "tool_calls": 1, "usage.api_cost_usd": 0.0156}
    assert settled(quick, expected, fork["session_id"]) == expected
    expected = {"requests": 3, "tool_calls": 2, "usage.api_cost_usd": 0.0234}
    assert settled(quick, expected, parent["session_id"]) == expected
    totals = quick.json("usage")["totals"]
    assert (totals["requests"], totals["tool_calls"], totals["output"]) == (5, 3, 250)
    assert totals["cost_usd"] == pytest.approx(0.039)


@pytest.mark.parametrize("model_name", ["claude-opus-4-6", "claude-haiku-4-5"])
def test_our_cost_is_the_clients(quick, model_name):
    quick.run("install")
    hour = Tokens(input=7, output=333, cache_read=21_000, cache_write=5_000, cache_write_1h=3_000)
    model = Model([bash("true", usage=hour), step(say("Done."), usage=USAGE)])

    cost = round(quick.claude(model, "Go", model_name=model_name)["total_cost_usd"], 6)

    assert cost > 0
    expected = {"usage.api_cost_usd": cost, "usage.client_cost_usd": cost}
    assert settled(quick, expected) == expected

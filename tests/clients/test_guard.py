"""The guard in the real Claude Code."""

import json
import re
import shutil
import time
from datetime import datetime, timedelta

import pytest
from guarding import RUNAWAY_AGENTS, loop, replace_server, requests_past, runaway, start_agent
from real_sessions import USAGE, requests_of_a_fixed_session
from rig import ENTER, Model, Tokens, say, step, wait_until
from rig.claude import limit_headers

pytestmark = pytest.mark.clients


def test_until_it_fires_the_model_gets_the_same_requests(home):
    without = requests_of_a_fixed_session(home)
    shutil.rmtree(home.path / ".claude/projects")
    home.run("guard", "enable", "--max-cost", "50", "--max-subagents", "5")

    assert requests_of_a_fixed_session(home) == without
    [session] = home.json("guard", "status")["sessions"]
    assert session["subagents"] == 1


def test_a_runaway_loop_with_subagents_is_stopped_at_its_cap(home):
    home.run("guard", "enable", "--max-cost", "0.15")
    replace_server(home)
    model = runaway()

    result = home.claude(model, "Work")

    assert 1 <= requests_past(model, 0.15) <= 2 * RUNAWAY_AGENTS
    assert f"guard allow {result['session_id'][:8]}" in result["result"] + result["stderr"]


def test_its_hooks_have_one_bill(home):
    home.run("install")
    home.run("guard", "enable", "--max-cost", "0.02")
    home.claude(Model(loop(), usage=USAGE), "Work")

    def names():
        return [each["name"] for each in home.json("plugins")["plugins"]]

    assert wait_until(lambda: names() == ["ctx-stats-guard"]), names()


def test_one_costly_request_stops_a_script_and_a_fork_starts_from_nothing(home):
    home.run("guard", "enable", "--max-cost", "0.5")
    script = loop()
    script[5] = step(*script[5].blocks, usage=Tokens(input=10, output=40_000))
    model = Model(script, usage=USAGE)

    result = home.claude(model, "Work")

    assert len(model.requests) in (6, 7)
    assert "and its cap is $0.50" in result["stderr"]
    resumed, fork = Model(), Model(loop(2), usage=USAGE)
    home.claude(resumed, "Go on", "--resume", result["session_id"])
    home.claude(fork, "Go on", "--resume", result["session_id"], "--fork-session")
    assert (len(resumed.requests), len(fork.requests)) == (0, 3)


def test_in_a_terminal_the_user_is_told_goes_on_and_is_stopped_again(home):
    home.run("guard", "enable", "--max-cost", "0.15")
    model = runaway()
    with home.claude_in_terminal(model, "--allowedTools", "Bash Agent") as terminal:
        terminal.submit("Work")
        terminal.sees("its cap is $0.15", "ctx-stats guard allow")
        # Each background agent's notification is stopped too.
        assert wait_until(lambda: stopped_prompts(home) == 3, 60), terminal.text
        assert 1 <= requests_past(model, 0.15) <= 2 * RUNAWAY_AGENTS

        terminal.press("!")
        terminal.submit("ctx-stats guard allow")
        allowed = re.compile(r"may go on, up to\s+\$(\d\.\d\d)")
        cap = wait_until(lambda: allowed.search(terminal.text), 60)
        assert cap, terminal.text
        terminal.sees(f"its cap is ${cap[1]}")

        [session] = home.json("guard", "status")["sessions"]
        assert 1 <= requests_past(model, session["max_cost_usd"]) <= 2


def stopped_prompts(home):
    [transcript] = home.path.glob(".claude/projects/*/*.jsonl")
    return len(
        set(re.findall(r'"content":"<task-notification>\\n<task-id>(\w+)', transcript.read_text()))
    )


def test_a_subagent_past_the_count_never_starts(home):
    home.run("guard", "enable", "--max-subagents", "2")
    script = [step(*(start_agent(f"Job {n}") for n in range(3)))]
    model = Model(script, subagents={"Job": []}, usage=USAGE)

    result = home.claude(model, "Work")

    assert [each.kind for each in model.requests] == ["main", "subagent", "subagent"]
    assert "2 subagents, and its cap is 2" in result["stderr"]


class Subscription(Model):
    """Reports a subscription's limit of 5 hours as 85% used."""

    resets_at = int(time.time()) + 7200

    def respond(self, path, body):
        return super().respond(path, body)._replace(headers=limit_headers(0.85, self.resets_at))


def test_the_limit_stops_a_subscribers_sessions_and_none_on_an_api_key(home):
    home.run("install", "--statusline")
    home.run("guard", "enable", "--max-limit", "80")
    no_key = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy-oauth"}
    with home.claude_in_terminal(Subscription(), env=no_key) as terminal:
        terminal.submit("Work")
        assert wait_until(lambda: home.json("guard", "status")["limits"], 60)
        terminal.submit("Go on")
        terminal.sees("5 h usage limit is 85% used, and your cap is 80%")
    [session] = home.json("guard", "status")["sessions"]

    assert "85% used" in home.claude(Model(), "Work", env=no_key)["result"]
    assert home.claude(Model(), "Go on", "--resume", session["id"])["result"] == "Done."


def test_a_cold_resume_is_held_once_in_a_terminal_and_never_in_a_script(home):
    large = Tokens(input=10, output=50, cache_write=60_000, cache_write_1h=60_000)
    session = home.claude(Model(usage=large), "Begin")["session_id"]
    home.run("guard", "enable", "--warn-tokens", "50k")
    move_back(home, hours=2)
    model = Model([step(say("Here again."))], usage=large)
    with home.claude_in_terminal(model, "--resume", session) as terminal:
        # Until the guard has read the log, later hooks queue up, and in no certain order.
        assert wait_until(lambda: home.json("guard", "status")["sessions"])
        terminal.submit("/model claude-haiku-4-5")
        terminal.sees("Set model to")
        terminal.submit("Go on")
        terminal.sees("it lasts 1 h", "60k tokens on claude-haiku-4-5 for ~$0.12", "was not sent")
        assert model.bodies() == []
        terminal.press(ENTER)
        terminal.sees("Here again.")

    other = home.claude(Model(usage=large), "Begin")["session_id"]
    move_back(home, hours=2)
    script = Model(usage=large)
    assert home.claude(script, "Go on", "--resume", other)["result"] == "Done."
    assert "ctx-stats" not in json.dumps(model.bodies() + script.bodies())


def move_back(home, hours):
    def earlier(found):
        at = datetime.fromisoformat(found[1]) - timedelta(hours=hours)
        return f'"timestamp":"{at.isoformat(timespec="milliseconds")[:-6]}Z"'

    for log in home.path.glob(".claude/projects/*/*.jsonl"):
        log.write_text(re.sub(r'"timestamp":"([^"]+)"', earlier, log.read_text()))

"""The real Claude Code and Codex, driven in a terminal through every state."""

import os
import signal

import pytest
from live import Gate, State, escalated, waits_for
from real_sessions import bash
from recording import ask, configure
from rig import ESCAPE, CodexModel, Meter, Model, say, shell, step, tool, wait_until
from rig.claude import api_error
from rig.codex import ASKING, http_error, spawn_agent

pytestmark = pytest.mark.clients

OPTIONS = [{"label": name, "description": name} for name in ("Red", "Blue")]
QUESTION = {"question": "Which colour?", "header": "Colour", "multiSelect": False}


@pytest.fixture
def state(home):
    home.run("install")
    return State(home)


def test_approval_escape_compaction_and_a_kill(home, state):
    reply, summary = Gate(), Gate()
    asking = step(say("Let me see. " * 5000), tool("Bash", command=waits_for("go")))
    script = [asking, step(say("It ran")), reply.then(step(say("Late")))]
    model = Model(script, meter=Meter(), summary=summary.then("The work so far."))
    with home.claude_in_terminal(model) as terminal:
        state.becomes("idle")
        terminal.submit("Run it")
        state.becomes("waiting", "permission", call="touch")
        terminal.answer("Do you want to proceed")
        state.becomes("working", call="touch")
        (home.project / "go").touch()
        before = state.becomes("idle", "finished", requests=2).report.session.context_tokens

        terminal.submit("/compact")
        state.becomes("compacting")
        summary.open()
        after = state.becomes("idle", context_is_estimate=True).report.session.context_tokens

        terminal.submit("Go on")
        state.becomes("working")
        reply.is_reached()
        terminal.press(ESCAPE)
        state.becomes("idle", "interrupted")
        reply.open()
        assert wait_until(lambda: model.requests[-1].usage)

        os.kill(terminal.process.pid, signal.SIGKILL)
        state.becomes("ended", "killed")
    billed = model.requests[-1].usage
    assert after == pytest.approx(billed.input + billed.cache_read + billed.cache_write, rel=0.15)
    assert after < before


def test_a_question_a_plan_an_error_and_the_end(home, state):
    alerts = home.path / "alerts"
    configure(home, "[alerts]\ncommand = 'echo $CTX_ALERT_KIND >> ~/alerts'\nwaiting_seconds = 1\n")
    asking = tool("AskUserQuestion", questions=[QUESTION | {"options": OPTIONS}])
    script = [step(asking), step(tool("EnterPlanMode")), step(tool("ExitPlanMode")), api_error(429)]
    with home.claude_in_terminal(Model(script), env={"CLAUDE_CODE_MAX_RETRIES": 0}) as terminal:
        terminal.submit("Paint it")
        state.becomes("waiting", "question")
        assert wait_until(alerts.exists, 60)
        terminal.answer("2. Blue")
        state.becomes("waiting", "plan")
        terminal.answer("Exit plan mode?")
        state.becomes("stopped", "rate_limit")
        assert wait_until(lambda: "stopped" in alerts.read_text(), 60)
        terminal.submit("Again")
        state.becomes("idle", "finished")
        terminal.submit("/exit")
        state.becomes("ended", None)
    assert alerts.read_text().split()[0] == "waiting"


def test_a_command_and_a_subagent_in_the_background(home, state):
    command = tool("Bash", command=waits_for("go"), run_in_background=True)
    helper = tool("Agent", description="Help", prompt="Count them", run_in_background=True)
    script = [step(command), step(say("One")), step(say("Woke")), step(helper), step(say("Two"))]
    model = Model(script, subagents={"Count them": [bash(waits_for("count")), step(say("3"))]})
    with home.claude_in_terminal(model) as terminal:
        terminal.submit("Start it")
        terminal.answer("Do you want to proceed")
        call = state.becomes("background", "command", call="touch").in_flight
        assert (call.tool, call.outcome, call.duration_ms) == ("Bash", "running", None)
        (home.project / "go").touch()
        terminal.sees("Woke")
        assert wait_until(lambda: state.becomes("idle", "finished").calls[0].outcome == "ok", 60)

        terminal.submit("Get help")
        assert state.becomes("waiting", "permission", call="count").in_flight.by_subagent
        terminal.answer("Do you want to proceed")
        state.becomes("background", "subagent", call="Agent")
        (home.project / "count").touch()
        state.becomes("idle", "finished")


def test_a_client_that_is_killed_while_no_daemon_runs_has_ended(home, state):
    with home.claude_in_terminal(Model([bash("touch made")])) as terminal:
        terminal.submit("Run it")
        state.becomes("waiting", "permission")
        terminal.sees("Do you want to proceed")
        home.run("daemon", "stop")
    [session] = ask(home, "sessions")["sessions"]
    assert (session["state"], session["state_reason"]) == ("ended", "killed")


@pytest.fixture
def codex_state(home):
    home.run("install", "--codex", "--trust-hooks")
    return State(home)


def test_codex_through_approval_escape_compaction_an_error_and_a_kill(home, codex_state):
    state, reply, summary = codex_state, Gate(), Gate()
    script = [escalated(waits_for("go")), step(say("It ran")), reply.then(step(say("Late")))]
    model = CodexModel([*script, summary.then(step(say("So far."))), step(http_error(400))])
    with home.codex_in_terminal(model, *ASKING) as terminal:
        terminal.submit("Run it")
        state.becomes("waiting", "permission", call="touch", state_holds_until=None)
        terminal.answer("Would you like")
        state.becomes("working", call="touch")
        (home.project / "go").touch()
        state.becomes("idle", "finished")

        terminal.submit("Go on")
        state.becomes("working")
        reply.is_reached()
        terminal.press(ESCAPE)
        state.becomes("idle", "interrupted")
        reply.open()

        terminal.submit("/compact")
        state.becomes("compacting")
        summary.open()
        state.becomes("idle", context_is_estimate=True)

        terminal.submit("Once more")
        state.becomes("stopped", "invalid_request")
    state.becomes("ended", "killed")


def test_codex_through_a_question_a_plan_a_subagent_a_command_and_the_end(home, codex_state):
    state, answer = codex_state, Gate()
    question = {"id": "colour", "header": "Colour", "question": "Which?", "options": OPTIONS}
    script = [
        step(tool("request_user_input", questions=[question])),
        step(say("<proposed_plan>\n# Paint\n1. Paint it red\n</proposed_plan>")),
        step(spawn_agent("Count the cans")),
        step(shell(waits_for("go"), yield_time_ms=300)),
        step(say("Both are running")),
    ]
    model = CodexModel(script, subagents={"Count the cans": [answer.then(step(say("3")))]})
    with home.codex_in_terminal(model) as terminal:
        terminal.submit("/plan")
        assert wait_until(lambda: "/plan" not in terminal.text.rpartition("›")[2], 60)
        terminal.submit("Paint it")
        state.becomes("waiting", "question")
        terminal.answer("2. Blue")
        assert state.becomes("unknown", "answer_unseen").report.session.state_reason == "plan"
        terminal.answer("Implement this plan?")
        state.becomes("background", "subagent")
        answer.open()
        state.becomes("background", "command", call="touch")
        (home.project / "go").touch()
        state.becomes("idle", "finished")
        terminal.submit("/quit")
        state.becomes("ended", None)

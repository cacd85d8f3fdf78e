"""What a session is doing now, whatever the order in which its events arrive."""

import random

import pytest
from ctxstats.events.types import ClientStatus as Status
from ctxstats.events.types import (
    Lifecycle,
    Outcome,
    Setting,
    SettingSeen,
    Step,
    TurnEnded,
    TurnStarted,
)
from ctxstats.signals.compute import compute_overview
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from story import usage

FAILURE = {"isApiErrorMessage": True, "error": "server_error"}


def overview(story):
    """Its row, which must be the same for its events in order and one by one in any order."""
    rows, events = [], story.events()
    for seed in range(8):
        session = Session(story.id, story.setup.signal_config)
        for event in events:
            session.apply([event])
            compute_overview(Analysis(session, story.now))
        rows.append(compute_overview(Analysis(session, story.now)))
        events = random.Random(seed).sample(events, len(events))
    assert rows == rows[:1] * len(rows)
    return rows[0]


def state(story, after=5):
    return overview(story).state_at(story.now + after)


@pytest.fixture
def watched(story):
    return story.in_process().prompt()


def test_an_approved_command_is_running_from_the_approval(watched):
    watched.status(Status.BUSY).ask(command="make").status(Status.ASKS_PERMISSION)
    assert state(watched, after=9_000) == ("waiting", "permission")
    row = overview(watched.wait(40).status(Status.BUSY))
    assert (row.state, row.state_since, row.call_in_flight) == ("working", watched.now, "asked")


def test_a_client_with_no_status_shows_the_approval_by_starting_the_command(watched):
    watched.ask(command="make").status(Status.COMMAND_AWAITED, "asked")
    assert state(watched, after=9_000) == ("waiting", "permission")
    assert state(watched.wait(9).status(Status.COMMAND_STARTED, "asked")) == ("working", None)
    assert state(watched.ask(call="next", command="rm a")) == ("unknown", "answer_unseen")


@pytest.mark.parametrize(
    ("tool", "inputs", "later"),
    [
        ("Bash", {"command": "make"}, ("unknown", "answer_unseen")),
        ("mcp__db__query", {}, ("unknown", "answer_unseen")),
        ("Write", {"file_path": "/code/shop/a"}, ("waiting", "permission")),
        ("AskUserQuestion", {}, ("waiting", "question")),
        ("ExitPlanMode", {}, ("waiting", "plan")),
    ],
)
def test_with_hooks_alone_a_wait_is_known_only_if_its_answer_would_show(story, tool, inputs, later):
    story.prompt().ask(tool, **inputs)
    assert (state(story, after=1)[0], state(story, after=60)) == ("waiting", later)


def test_each_of_several_requests_needs_its_own_answer_and_the_oldest_shows(watched):
    watched.ask(call="a", command="touch a").ask(call="b", command="touch b")
    assert overview(watched).call_in_flight == "a"
    watched.wait(5).status(Status.COMMAND_STARTED, "a").status(Status.COMMAND_AWAITED, "b")
    assert (state(watched), overview(watched).call_in_flight) == (("waiting", "permission"), "b")


def test_a_second_client_neither_ends_nor_hides_the_first_one_s_wait(watched):
    watched.ask(command="make").status(Status.ASKS_PERMISSION)
    watched.wait(9).in_process("8@here").status(Status.IDLE)
    assert state(watched) == ("waiting", "permission")
    end = Lifecycle(id="end", at=watched.wait(1).now, step=Step.ENDED, process="8@here")
    watched.extra_events.append(end)
    assert (state(watched), overview(watched).process) == (("waiting", "permission"), "7@here")


def test_a_menu_between_turns_is_idle_and_a_suspended_client_does_no_work(watched):
    assert state(watched.status(Status.BUSY).wait(3).status(Status.DIALOG)) == ("idle", None)
    watched.prompt().status(Status.BUSY)
    assert state(watched.wait(1).status(Status.SUSPENDED)) == ("idle", "suspended")


def test_the_answer_to_a_plan_that_ends_the_turn_is_unknown(watched):
    watched.call("proposed_plan", {}).reply()
    assert (state(watched, 1), state(watched)) == (
        ("waiting", "plan"),
        ("unknown", "answer_unseen"),
    )


def test_calls_that_end_beside_a_request_do_not_answer_it(story):
    story.prompt().ask("Write", file_path="/code/shop/a").read("b.py")
    with story.subagent():
        story.bash("ls")
    assert (state(story), overview(story).call_in_flight) == (("waiting", "permission"), "asked")


def test_a_request_that_a_model_answers_waits_for_nobody(watched):
    approver = SettingSeen(id="a", setting=Setting.APPROVER, value="auto_review")
    watched.extra_events.append(approver)
    assert state(watched.ask(command="make"), after=0) == ("working", None)


def test_esc_before_the_first_reply_is_idle_by_the_hook_or_by_the_status(watched):
    assert state(watched.status(Status.BUSY)) == ("working", None)
    assert state(watched.wait(3).status(Status.IDLE)) == ("idle", None)
    assert state(watched.hook("Interrupt")) == ("idle", "interrupted")


def test_a_hook_that_is_stamped_late_does_not_undo_the_status(watched):
    watched.wait(1).hook("Stop").status(Status.IDLE)
    watched.wait(0.2).hook("PreToolUse", tool_use_id="late", tool_name="Read")
    assert state(watched) == ("idle", "finished")


def test_a_status_that_is_no_longer_kept_up_gives_way_to_the_hooks(watched):
    assert state(watched.status(Status.IDLE).prompt().wait(9).bash("ls")) == ("working", None)


def test_a_turn_that_the_log_has_ended_is_over_though_its_hook_came_late(watched):
    began, ended = watched.now - 0.3, watched.now - 0.1
    failed = TurnEnded(id="e", at=ended, outcome=Outcome.FAILED, error="rate_limit")
    watched.extra_events += [TurnStarted(id="s", at=began), failed]
    assert state(watched) == ("stopped", "rate_limit")


def test_slow_stop_hooks_are_work(watched):
    assert state(watched.status(Status.BUSY).reply()) == ("working", None)


@pytest.mark.parametrize("source", ["hook", "log"])
def test_an_error_stops_the_session_until_the_next_prompt(story, source):
    story.prompt().wait(1)
    if source == "hook":
        story.hook("StopFailure", error="server_error")
    else:
        story.assistant({"type": "text", "text": "API Error: 529"}, **FAILURE)
    story.wait(60).hook("Notification", notification_type="idle_prompt")
    assert state(story) == ("stopped", "server_error")
    assert state(story.prompt()) == ("working", None)


def test_an_error_is_stored_by_its_kind_and_never_as_text(story):
    story.prompt().wait(1).hook("StopFailure", error="Bad key hunter2")
    assert state(story) == ("stopped", "unknown")


@pytest.mark.parametrize(("trigger", "after"), [("manual", "idle"), ("auto", "working")])
def test_a_compaction_leads_back_to_where_it_began(story, trigger, after):
    story.prompt().reply() if trigger == "manual" else story.prompt().bash("ls")
    assert state(story.wait(2).hook("PreCompact", trigger=trigger)) == ("compacting", None)
    assert state(story.wait(9).hook("SessionStart", source="compact"))[0] == after


def test_the_size_after_a_compaction_is_start_up_text_and_what_was_kept(story):
    story.prompt("x" * 400).bash("ls", tokens=usage(20_100)).reply(input=150_000)
    row = overview(story.compact("manual", postTokens=3_000))
    assert (row.context_tokens, row.context_is_estimate) == (23_000, True)
    row = overview(story.prompt().reply(input=24_000))
    assert (row.context_tokens, row.context_is_estimate) == (24_000, False)


def test_a_command_in_the_background_outlasts_its_turn(story):
    story.prompt().background("make").reply()
    assert (state(story), overview(story).call_in_flight) == (
        ("background", "command"),
        story.last_call,
    )
    assert state(story.notify("completed").reply()) == ("idle", "finished")


def test_the_clients_own_list_corrects_what_runs_in_the_background(story):
    story.prompt().background("make").wait(1).hook("Stop", background_tasks=[])
    assert state(story) == ("idle", "finished")
    story.prompt().wait(1).hook("Stop", background_tasks=[{"id": "a1", "type": "subagent"}])
    assert state(story) == ("background", "subagent")
    assert state(story.wait(9).hook("SubagentStop", agent_id="a1")) == ("idle", "finished")


def test_tasks_and_requests_do_not_outlive_their_client(story):
    story.prompt().background("make").ask("Write", file_path="/code/shop/a")
    assert state(story.wait(60).hook("SessionStart", source="resume")) == ("idle", None)


def test_a_killed_client_has_ended_until_it_is_resumed(watched):
    assert state(watched.ask(command="make").wait(5).status(Status.GONE)) == ("ended", "killed")
    assert state(watched.wait(60).in_process("8@here")) == ("idle", None)


def test_a_client_that_said_it_ended_was_not_killed(watched):
    assert state(watched.end().wait(1).status(Status.GONE)) == ("ended", None)


def test_a_silence_is_unknown_unless_the_process_is_watched(watched):
    assert state(watched, after=9_000) == ("working", None)
    watched.wait(1).status(Status.OUT_OF_SIGHT)
    assert (state(watched), state(watched, 700)) == (("working", None), ("unknown", "silent"))


def test_history_has_no_state(history):
    assert state(history.prompt().reply()) == (None, None)

"""Codex's hook payloads, and how they join its rollout."""

import json

import pytest
from ctxstats.clients.codex.hook_payloads import is_own, read_payload
from ctxstats.events.types import (
    CallStarted,
    Lifecycle,
    SessionMetadata,
    TurnEnded,
    TurnStarted,
)
from ctxstats.signals.records import Call, by_position, waits
from ctxstats.signals.session import Session
from rollout import RUNNING, SETUP, Rollout, collect, session_of

THREAD = "019a0000-0000-7000-8000-000000000001"
CLAUDE_SESSION = "019a0000-0000-4000-8000-000000000001"
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"


def read(*timed):
    collector = collect()
    for at, payload in timed:
        read_payload(json.dumps(payload).encode(), at, collector)
    return collector


def events_of(kind, *payloads):
    events = read(*((1, each) for each in payloads)).events
    return [event for _, event in events if isinstance(event, kind)]


def call_hook(log, event, command, tool="Bash", call=None):
    about = {"tool_name": tool, "tool_input": {"command": command}}
    return log.payload(event, tool_use_id=call or log.last_call, **about)


def joined(log, *timed, hooks_first=True):
    sources = [read(*timed).events, collect(log).events][:: 1 if hooks_first else -1]
    session = Session(log.id, SETUP.signal_config)
    for events in sources:
        session.apply(event for _, event in events)
    return session


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"transcript_path": "/h/.codex/sessions/2026/01/01/rollout-a.jsonl"}, True),
        ({"session_id": THREAD, "transcript_path": None, "cwd": "/code"}, True),
        ({"session_id": THREAD, "transcript_path": None, "cursor_version": "2.0"}, False),
        ({"session_id": THREAD, "transcript_path": "/h/.claude/projects/rollout-x/a.jsonl"}, False),
        ({"session_id": CLAUDE_SESSION, "transcript_path": None, "cwd": "/code"}, False),
        ({"transcript_path": "/h/a.jsonl", "tool_input": {"transcript_path": "rollout-a"}}, False),
        ({"prompt": '"transcript_path": "rollout-a"'}, False),
        ({"transcript_path": 7, "cwd": "/code"}, False),
    ],
)
def test_a_payload_is_told_by_its_log_or_else_by_its_id(fields, expected):
    data = json.dumps(fields).encode()
    assert (is_own(data), is_own(data[:-1])) == (expected, expected)


@pytest.mark.parametrize(
    ("event", "fields", "expected"),
    [
        ("SessionStart", {"source": "resume"}, [("started", "resume", "")]),
        ("SessionStart", {"source": "compact"}, []),
        ("SessionStart", {"transcript_path": None}, [("started", "", "")]),
        ("UserPromptSubmit", {"prompt": "Go"}, [("prompted", "", "")]),
        ("Interrupt", {}, [("interrupted", "", "")]),
        ("PreCompact", {"trigger": "manual"}, [("compacting", "manual", "")]),
        ("PostCompact", {"trigger": "auto"}, [("compacted", "auto", "")]),
        ("SubagentStart", {"agent_id": "a1"}, [("agent_started", "", "a1")]),
        ("SubagentStop", {"agent_id": "a1"}, [("agent_stopped", "", "a1")]),
        ("Stop", {}, [("stopped", "", "")]),
        ("SessionEnd", {"reason": "other"}, [("ended", "other", "")]),
        ("OfALaterVersion", {}, []),
    ],
)
def test_each_event_is_a_step(event, fields, expected):
    steps = events_of(Lifecycle, Rollout().payload(event, **fields))
    assert [(each.step, each.detail, each.agent) for each in steps] == expected


def test_a_review_is_an_agent_though_its_payload_names_none():
    review = Rollout().subagent()
    payload = review.payload("UserPromptSubmit", prompt="Check it")
    assert [each.agent for each in events_of(Lifecycle, payload)] == [review.id]
    assert [each.client for each in events_of(SessionMetadata, payload)] == ["codex"]


@pytest.mark.parametrize(
    ("tool", "given", "asked", "name"),
    [
        ("Bash", {"command": "ls"}, {"command": "ls", "description": "May I?"}, "exec_command"),
        ("apply_patch", {"command": PATCH + "\n"}, {"command": PATCH}, "apply_patch"),
        ("mcp__docs__find", {"q": "x"}, {"q": "x"}, "mcp__docs__find"),
        ("multi_agent_v1wait_agent", {}, {}, "wait_agent"),
    ],
)
def test_a_request_for_permission_has_its_calls_hash(tool, given, asked, name):
    log = Rollout()
    before = log.payload("PreToolUse", tool_name=tool, tool_input=given, tool_use_id="c1")
    [call] = events_of(CallStarted, before)
    [step] = events_of(
        Lifecycle, log.payload("PermissionRequest", tool_name=tool, tool_input=asked)
    )
    assert (call.input.tool, call.input.hash) == (name, step.detail)


@pytest.mark.parametrize("hooks_first", [True, False])
def test_the_rollout_decides_which_calls_there_are_and_how_they_ended(hooks_first):
    log = Rollout().prompt("Go").shell("make", code=2)
    hooks = [(log.now - 3, call_hook(log, "PreToolUse", "make"))]
    hooks += [(log.now - 0.5, call_hook(log, "PostToolUse", "make"))]
    log.call("apply_patch", PATCH, "custom_tool_call").output("apply_patch verification failed")
    hooks += [(log.now, call_hook(log, "PreToolUse", PATCH, "apply_patch"))]
    hooks += [(log.now, call_hook(log, "PreToolUse", PATCH, "apply_patch", "exec-never-logged"))]
    calls = sorted(joined(log, *hooks, hooks_first=hooks_first).all(Call), key=by_position)
    assert [(call.outcome, call.valid) for call in calls] == [("failed", True), ("invalid", False)]
    assert calls[0].elapsed_ms == 2_500


def test_a_finished_call_has_no_outcome_until_the_rollout_gives_one():
    log = Rollout().prompt("Go").call("exec_command", {"cmd": "make"})
    [call] = joined(log, (log.now, call_hook(log, "PostToolUse", "make"))).all(Call)
    assert (call.outcome, call.ran) == (None, False)


def test_polls_scripts_and_searches_are_not_expected_to_run_hooks():
    log = Rollout().prompt("Go").call("exec_command", {"cmd": "make"}).output(RUNNING.format(7))
    log.call("write_stdin", {"session_id": 7}).exited()
    plan = 'await tools.update_plan({plan: [{step: "Build", status: "pending"}]})'
    for code in (plan, "text(1)"):
        log.call("exec", code, "custom_tool_call").output("Script completed\nOutput:\n")
    log.item("web_search_call", action={"type": "search", "query": "make"})
    calls = sorted(session_of(log).all(Call), key=by_position)
    assert [(call.input.tool, call.fires_hooks) for call in calls] == [
        ("exec_command", True),
        ("write_stdin", False),
        ("update_plan", False),
        ("exec", False),
        ("web_search", False),
    ]


@pytest.mark.parametrize(
    ("nanos", "asks", "expected"),
    [
        (450_000_000, False, [("hooks", 400)]),
        (450_000_000, True, [("permission", 400)]),
        (4_000, False, []),
    ],
)
def test_the_wait_before_a_command_is_known_only_if_codex_timed_the_command(nanos, asks, expected):
    log = Rollout().prompt("Go")
    began = log.now
    log.call("exec_command", {"cmd": "make"})
    ending = {"source": "unified_exec_startup", "duration": {"secs": 0, "nanos": nanos}}
    log.completed("CommandExecution", id=log.last_call, exit_code=0, **ending).exited()
    events = ["PreToolUse", *["PermissionRequest"] * asks, "PostToolUse"]
    hooks = [(began + (each == "PostToolUse"), call_hook(log, each, "make")) for each in events]
    [call] = joined(log, *hooks).all(Call)
    assert list(waits(call)) == expected


def test_a_compaction_counts_once_with_the_trigger_and_time_from_the_hooks():
    log = Rollout().prompt("Go").bill()
    before = (log.now - 4, log.payload("PreCompact", trigger="manual"))
    after = (log.now, log.payload("PostCompact", trigger="manual"))
    next_prompt = (log.now + 600, log.payload("SessionStart", source="compact"))
    log.line("compacted", message="So far")
    [compaction] = joined(log, before, after, next_prompt).compactions
    assert (compaction.trigger, compaction.duration_ms) == ("manual", 4_000)


@pytest.mark.parametrize(
    ("info", "message", "expected"),
    [
        ("usage_limit_exceeded", "Try again later.", "rate_limit"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "", "rate_limit"),
        ({"http_connection_failed": {"http_status_code": 401}}, "", "authentication_failed"),
        ("internal_server_error", "High demand.", "server_error"),
        ("other", '{"status": 400}', "invalid_request"),
        ("other", "The stream ended after 500 events.", "unknown"),
    ],
)
def test_a_turn_that_fails_ends_with_the_kind_of_its_error(info, message, expected):
    log = Rollout().prompt("One").event("task_complete").prompt("Two").event("turn_aborted")
    log.prompt("Three").event("task_complete", error={"message": message, "codex_error_info": info})
    session = session_of(log)
    ends = [(each.outcome, each.error) for each in sorted(session.all(TurnEnded), key=by_position)]
    assert ends == [("ok", ""), ("interrupted", ""), ("failed", expected)]
    assert len(session.all(TurnStarted)) == 3


def test_a_stop_long_after_a_reply_began_is_no_sign_of_a_missing_log():
    log = Rollout().prompt("Go").item("reasoning", summary="Hm.")
    log.now += 300
    stop = (log.now, log.payload("Stop"))
    assert joined(log, stop).stops.times == [log.now]
    assert joined(log.say("Done.").bill().event("task_complete"), stop).stops.times == []


def test_the_turns_that_a_subagent_inherits_are_not_its_own():
    child = Rollout(parent_thread_id="p", subagent_history_start_ordinal=6)
    child.prompt("The parent's").event("turn_aborted").prompt("Its own")
    for ordinal, line in enumerate(child.lines):
        line["ordinal"] = ordinal
    session = session_of(child)
    assert ([each.agent for each in session.all(TurnStarted)], session.all(TurnEnded)) == (
        [child.id],
        [],
    )

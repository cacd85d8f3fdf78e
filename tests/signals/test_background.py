"""A backgrounded call has no outcome until a notification or a poll gives it."""

import json
from pathlib import PurePath

import msgspec
import pytest
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.events.collector import Collector
from ctxstats.events.jsonl import read_lines
from ctxstats.events.types import LossesFound
from ctxstats.signals.analysis.fixes import fixes
from ctxstats.signals.analysis.timeline import main_thread
from ctxstats.signals.records import Call
from ctxstats.signals.sections.plan import milestones_of_calls
from story import START, Story, as_jsonl, notification

FAILED = "FAILED test_cart.py::test_tax\n1 failed, 3 passed"
OUTPUT_FILE = "/tmp/claude/shop/tasks/b1.output"


@pytest.fixture(params=["hook", "log", "both"])
def outcome(request):
    """The first call's outcome, by one source or both."""

    def of(story):
        if request.param == "hook":
            story.logs = {"": []}
        elif request.param == "log":
            story.payloads = []
        return first_call(story).outcome

    return of


def first_call(story):
    return min(story.analysis().session.all(Call), key=lambda call: call.at)


def poll(story, status, output="", tool="TaskOutput"):
    text = f"<status>{status}</status>\n\n<output>\n{output}\n</output>"
    if tool == "BashOutput":
        details = {"shellId": "b1", "status": status, "stdout": output}
        return story.call(tool, {"bash_id": "b1"}, text, details=details)
    details = {"task": {"task_id": "b1", "status": status, "output": output}}
    return story.call(tool, {"task_id": "b1"}, text, details=details)


def milestones(story):
    return [round(each.at - START, 1) for each in milestones_of_calls(story.analysis())]


def test_it_is_running_until_its_own_task_ends(story, outcome):
    assert outcome(story.background("pytest").notify("completed", task="b2")) == "running"


@pytest.mark.parametrize("mid_turn", [False, True])
@pytest.mark.parametrize(
    ("status", "expected"),
    [("completed", "ok"), ("failed", "failed"), ("killed", "interrupted"), ("new", "running")],
)
def test_a_notification_gives_the_outcome(story, outcome, status, expected, mid_turn):
    assert outcome(story.background("pytest").notify(status, mid_turn=mid_turn)) == expected


@pytest.mark.parametrize("tool", ["TaskOutput", "BashOutput"])
@pytest.mark.parametrize(
    ("status", "expected"), [("running", "running"), ("failed", "failed"), ("completed", "ok")]
)
def test_a_poll_gives_the_outcome(story, outcome, tool, status, expected):
    poll(story.background("pytest"), status, "<status>killed</status>", tool)
    assert outcome(story) == expected


@pytest.mark.parametrize(("tool", "key"), [("TaskStop", "task_id"), ("KillShell", "shell_id")])
def test_a_task_that_was_stopped_is_interrupted(story, outcome, tool, key):
    assert outcome(story.background("pytest").call(tool, {key: "b1"})) == "interrupted"


def test_stopping_a_task_that_has_ended_changes_nothing(story, outcome):
    story.background("pytest").notify("failed").call("TaskStop", {"task_id": "b1"})
    assert outcome(story) == "failed"


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ("Bash", "Command was manually backgrounded by user with ID: b1. Output is being"),
        ("Bash", "Command was moved to the background (ID: b1) to let a message in."),
        ("Bash", "a\nCommand did not complete in time and was moved to the background (ID: b1)."),
        ("PowerShell", "Command running in background with ID: b1"),
        ("Monitor", "Monitor started (task b1, expires in 10s)."),
        ("Agent", "Async agent launched successfully.\nagentId: b1 (internal ID)"),
        ("Workflow", "Workflow launched in background. Task ID: b1\nSummary: x"),
    ],
)  # fmt: skip
def test_a_subagents_log_shows_a_launch_by_its_words_alone(history, tool, said):
    with history.subagent():
        assert first_call(history.call(tool, {"command": "pytest"}, said)).outcome == "running"
        assert first_call(history.notify("failed", mid_turn=True)).outcome == "failed"


@pytest.mark.parametrize(
    ("tool", "inputs", "details"),
    [
        ("Agent", {"prompt": "Look"}, {"status": "async_launched", "agentId": "b1"}),
        ("Monitor", {"command": "pytest"}, {"taskId": "b1"}),
    ],
)
def test_other_tools_name_their_task_in_their_details(story, outcome, tool, inputs, details):
    assert outcome(story.call(tool, inputs, details=details).notify("failed")) == "failed"


def test_a_command_that_prints_a_launchs_words_is_over(story, outcome):
    said = "Command running in background with ID: b1"
    story.bash("cat notes", said, details={"stdout": said, "interrupted": False})
    assert outcome(story) == "ok"


def test_a_monitors_event_is_no_outcome_but_its_expiry_is(story):
    event = (
        "<task-notification>\n<task-id>b1</task-id>\n<summary>Monitor event</summary>\n<event>{}"
    )
    story.call("Monitor", {"command": "tail -f log"}, details={"taskId": "b1"})
    assert first_call(story.user(event.format("<status>failed</status>"))).outcome == "running"
    assert (
        first_call(story.user(event.format("[Monitor expired after 1s]"))).outcome == "interrupted"
    )


def test_a_notification_that_a_person_quotes_is_no_outcome(story, outcome):
    story.background("pytest").prompt(f"What is this? {notification('completed')}")
    assert outcome(story) == "running"


def test_a_failure_that_a_pipe_hid_shows_in_the_output_file(history):
    history.background("go test ./... | tail").notify("completed")
    assert not first_call(history).shows_failure
    history.call("Read", {"file_path": OUTPUT_FILE}, "1\tok a\n2\tFAIL\tshop/cart\n")
    assert first_call(history).shows_failure


@pytest.mark.parametrize("command", ["pytest 2>&1 | tail", "pytest; echo $?", "pytest || true"])
def test_a_check_with_a_hidden_exit_code_is_no_milestone_until_its_output_is_read(story, command):
    story.bash("pytest", FAILED, exit_code=1).background(command).notify("completed")
    assert milestones(story) == []
    assert milestones(story.bash(f"cat {OUTPUT_FILE}", "4 passed")) == [3.2]


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("Bash", "set -o pipefail; pytest | tail"),
        ("Bash", "ls | head && yes | pytest"),
        ("Bash", "cd shop; pytest > log 2>&1 && echo fine && ruff check"),
        ("Bash", "set -e; pytest; echo fine"),
        ("PowerShell", "py -3 -m pytest | Select-Object -Last 5"),
    ],
)
def test_a_pipe_that_keeps_the_checks_exit_code_needs_no_output(story, tool, command):
    call = first_call(story.background(command, tool=tool).notify("completed"))
    assert (call.input.verifies, call.passed) == (True, True)


@pytest.mark.parametrize(("tag", "key"), [("task", "task"), ("bash", "shell"), ("agent", "agent")])
@pytest.mark.parametrize(
    ("ending", "expected"),
    [("(exit code 0).", "ok"), ("(exit code 1)", "failed"), ("(exit code 1: No matches)", "ok")],
)
def test_an_exit_code_outranks_the_word_completed(story, outcome, tag, key, ending, expected):
    story.background("pytest").prompt(
        f"<{tag}-notification>\n<{key}-id>b1</{key}-id>\n<status>completed</status>\n"
        f'<summary>Background command "Run (exit code 2)" completed {ending}</summary>'
    )
    assert outcome(story) == expected


def test_the_output_file_can_give_the_exit_code(story, outcome):
    story.background("pytest").bash(f"tail {OUTPUT_FILE}", "E\n\n[exited with code 2]\n")
    assert outcome(story) == "failed"


def test_only_a_real_pass_is_a_milestone_and_at_the_time_it_came(story):
    story.bash("pytest", FAILED, exit_code=1).background("pytest")
    assert milestones(story) == []
    assert milestones(story.notify("failed")) == []
    story.background("pytest", "b2").wait(60).notify("completed", "b2")
    assert milestones(story) == [65.3]


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("nohup pytest > log 2>&1 &", 0),
        ("cd shop && pytest | tee log & echo started", 0),
        ("python -m http.server & pytest", 1),
        ("pytest & wait $!", 1),
    ],
)
def test_a_check_that_the_shell_leaves_running_does_not_pass(story, command, count):
    story.bash("pytest", FAILED, exit_code=1).bash(command)
    assert sum(c.passed and c.input.verifies for c in story.analysis().session.all(Call)) == count


def test_a_pass_from_before_a_failure_does_not_make_it_good(story):
    story.background("pytest").edit("a.py").bash("pytest", FAILED, exit_code=1).notify("completed")
    assert (milestones(story), fixes(story.analysis())) == ([], [])


def test_a_pass_does_not_vouch_for_an_edit_made_while_it_ran(story):
    story.bash("pytest", FAILED, exit_code=1).edit("a.py").background("pytest").edit("b.py")
    story.reply().notify("completed")
    [fix] = fixes(story.analysis())
    assert (fix.edited, fix.at) == (["a.py"], pytest.approx(story.now))
    assert story.value("derived.error_recovery_turns") == 3


def test_an_edit_before_the_failure_was_known_is_no_recovery(story):
    story.background("pytest").edit("a.py").notify("failed").bash("pytest")
    assert story.reason("derived.error_recovery_turns")


def test_failures_in_the_background_make_retries_a_loop_and_a_blocker(story):
    for task in ("b1", "b2", "b3"):
        story.background("pytest", task).notify("failed", task)
    assert story.value("derived.retry_after_error_count") == 2
    assert story.value("plugin.blocker_detected") is True
    assert "failing_loop" in [finding.kind for finding in story.findings()]


def test_a_second_run_before_the_first_has_failed_is_no_retry(story):
    story.background("pytest").background("pytest", "b2").notify("failed").notify("failed", "b2")
    assert story.value("derived.retry_after_error_count") == 0


def test_a_running_call_is_left_out_of_the_error_rate_and_has_no_duration(story):
    story.background("pytest").bash("ls")
    assert story.reading("derived.tool_error_rate").fraction == (0, 1)
    assert first_call(story).duration_ms is None
    assert story.notify("failed").reading("derived.tool_error_rate").fraction == (1, 2)
    assert first_call(story).duration_ms == 2200


def test_a_rewritten_command_still_fails(story):
    rewrite = json.dumps({"hookSpecificOutput": {"updatedInput": {"command": "rtk pytest"}}})
    story.background("pytest").ran_hook("rtk hook", stdout=rewrite)
    assert (first_call(story).outcome, first_call(story).passed) == ("substituted", False)
    assert first_call(story.notify("failed")).failed


def test_a_failure_is_lost_by_the_compaction_after_it_came(story):
    poll(story.prompt().background("pytest").compact().reply(), "failed", FAILED).compact().reply()
    lost = story.analysis().session.all(LossesFound)
    assert [[loss.kind for loss in each.losses] for each in lost] == [[], ["error"]]


def test_a_reader_resumed_at_every_line_gives_the_same_events():
    story = poll(Story(live=False).background("pytest"), "running").notify("failed")
    collector, state, offset = Collector(story.setup.rules), TranscriptState(), 0
    for line in as_jsonl(story.logs[""]).splitlines(keepends=True):
        reader = TranscriptReader(PurePath(story.transcript), collector, state)
        offset += read_lines(reader, collector, line, offset).size
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=TranscriptState)
    assert [event for _, event in collector.events] == story.events()


def test_any_number_of_calls_may_wait_for_their_results(history):
    ids = [f"toolu_{number}" for number in range(600)]
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "pytest | tail"}}
    history.assistant(*(use | {"id": each} for each in ids))
    history.user([{"type": "tool_result", "tool_use_id": each, "content": FAILED} for each in ids])
    assert sum(call.shows_failure for call in history.analysis().get(main_thread).calls) == 600

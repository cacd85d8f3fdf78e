import pytest
from ctxstats.core.config import Config, SignalSettings
from story import REDIRECT, Story

FIRST_LOOK = "derived.first_tool_precision"
FIRST_READ = "derived.time_to_first_correct_file_read"
FIRST_CHOICE = "derived.first_decision_correct"
LOOP = "derived.error_loop_detected"
RECOVERY = "derived.error_recovery_turns"
DETOUR = "derived.wrong_path_depth"


@pytest.mark.parametrize("signal", [FIRST_LOOK, FIRST_READ, FIRST_CHOICE])
def test_without_ground_truth_nothing_is_right_or_wrong(story, signal):
    assert "annotate" in story.prompt().read("cart.py").reason(signal)


@pytest.mark.parametrize(
    ("look", "score"),
    [
        (lambda s: s.read("cart.py"), 1),
        (lambda s: s.read("README.md").read("cart.py"), 0),
        (lambda s: s.grep("total", "Found 2 files\ncart.py\ntax.py"), 1),
        (lambda s: s.grep("total", "Found 2 files\ntax.py\ncart.py"), 0),
        (lambda s: s.bash("ls").bash("grep -rn total .", "./cart.py:3:def total"), 1),
        (lambda s: s.bash("grep total cart.py", "def total"), 1),
    ],
)
def test_the_first_look_is_aimed_at_or_returns_first_a_relevant_file(story, look, score):
    assert look(story.relevant("cart.py")).value(FIRST_LOOK) == score


def test_the_first_decision_and_the_time_to_the_first_correct_read(story):
    story.relevant("cart.py").prompt().grep("total", ms=0)
    assert story.reason(FIRST_CHOICE) == "No call named a file."
    assert story.read("tax.py", ms=0).value(FIRST_CHOICE) is False
    assert "No relevant file" in story.reason(FIRST_READ)
    assert story.bash("cat cart.py").value(FIRST_READ) == 3_000


def test_a_loop_is_one_agents_same_call_whatever_its_description(story):
    story.bash("pytest").call("Bash", {"command": "pytest", "description": "Again"})
    with story.subagent():
        story.bash("pytest")
    assert story.value(LOOP) is False
    assert story.call("Bash", {"command": "pytest", "timeout": 5}).value(LOOP) is True


def test_the_loops_length_and_what_verifies_can_be_configured():
    settings = SignalSettings(loop_threshold=2, verification_patterns=(r"\bsmoke\b",))
    story = Story(config=Config(signals=settings))
    story.bash("./smoke", exit_code=1).edit("a.py").bash("./smoke")
    assert (story.value(LOOP), story.value(RECOVERY)) == (True, 1)


def test_recovery_runs_from_the_first_edit_after_a_failure_to_a_pass(story):
    story.edit("a.py").bash("pytest", exit_code=1).read("a.py").edit("a.py")
    story.bash("pytest | tail -1", "2 failed").edit("a.py")
    assert story.reason(RECOVERY)
    assert story.bash("pytest").value(RECOVERY) == 3


def test_reversals_are_successful_edits_of_another_file(story):
    assert story.read("a.py").reason("derived.decision_reversal_count") == "No file was edited."
    story.edit("a.py").edit("a.py").edit("x.py", failed=True).edit("b.py").bash("echo 1 > a.py")
    assert story.value("derived.decision_reversal_count") == 2


def test_invalid_calls_are_errors_and_refusals_are_not(story):
    story.bash("ls").bash("false", exit_code=1).bash("false", exit_code=1)
    story.edit("a.py", refused="<tool_use_error>String not found</tool_use_error>")
    story.bash("curl x", denied=REDIRECT).bash("rm x", refused="The user doesn't want to proceed")
    assert story.reading("derived.tool_error_rate").fraction == (3, 6)
    assert story.value("derived.retry_after_error_count") == 1


@pytest.mark.parametrize(
    ("leave", "depth"),
    [
        (lambda s: s.edit("a.py", "x = 2", "x = 1"), 3),
        (lambda s: s.bash("git restore a.py"), 3),
        (lambda s: s.bash("git stash"), 3),
        (lambda s: s.bash("git commit -am x").bash("git restore a.py"), 0),
        (lambda s: s.edit("b.py"), 0),
        (lambda s: s.relevant("b.py").edit("b.py"), 3),
    ],
)
def test_a_wrong_path_runs_from_an_edit_to_leaving_it(story, leave, depth):
    assert story.bash("ls").reason(DETOUR) == "No file was edited."
    assert leave(story.edit("a.py").bash("pytest").read("c.py")).value(DETOUR) == depth


def test_an_edit_stands_when_the_check_in_its_command_fails(story):
    story.bash("sed -i s/a/b/ gone.py", exit_code=2)
    story.bash("sed -i s/a/b/ cart.py && pytest", exit_code=1).bash("ls").bash("pytest")
    assert story.value("harness.context_files_used_by_agent") == ["cart.py"]
    assert story.value("derived.error_recovery_turns") == 2

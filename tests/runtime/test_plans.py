"""The plans part, from a hook's payload to what it prints and reports, and `runtime plan`."""

import json
import time

import pytest
from ctxstats.runtime import switches
from ctxstats.runtime.hook_handler import HookHandler
from ctxstats.runtime.parts import Part
from recording import QuickHome, configure, files_holding, imported
from story import Story

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
STATUSES = {".": "pending", ">": "in_progress", "x": "completed"}
STEPS = ("Look", "Fix", "Test", "Ship")


def items(marks, steps=STEPS):
    return [{"content": s, "status": STATUSES[m]} for s, m in zip(steps, marks, strict=False)]


class Agent:
    def __init__(self, home):
        self.home, self.reports, self.log = home, [], home.path / "s1.jsonl"
        switches.save(home.paths, switches.Switches(frozenset({Part.PLANS})))

    def hook(self, event, **fields):
        about = {"session_id": "s1", "transcript_path": str(self.log), "hook_event_name": event}
        payload = json.dumps(about | fields).encode()
        reply = HookHandler(self.home.paths).reply(str(self.home.project), payload)
        self.reports += reply.reports
        assert not self.told("error")
        said = json.loads(reply.output or "{}")
        return said.get("hookSpecificOutput", {}).get("additionalContext")

    def call(self, tool, inputs, response=None, **fields):
        call = {"tool_name": tool, "tool_input": inputs, "tool_response": response}
        return self.hook("PostToolUse", **call, **fields)

    def todos(self, marks, steps=STEPS, **fields):
        return self.call("TodoWrite", {"todos": items(marks, steps)}, **fields)

    def fail(self, command="make", error="Exit code 2\nno rule", **fields):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        return self.hook("PostToolUseFailure", **call, error=error, **fields)

    def told(self, kind):
        return [each for each in self.reports if each.__struct_config__.tag == kind]

    @property
    def plan(self):
        return [(step.text, step.status) for step in self.told("plan")[-1].steps]


@pytest.fixture
def agent(tmp_path):
    with QuickHome(tmp_path) as home:
        yield Agent(home)


def test_a_plan_that_is_followed_gets_no_reminder(agent):
    said = [agent.todos(marks) for marks in ("....", "....", ">...", "xx>.", "xxxx")]
    assert said == [None] * 5
    assert len(agent.told("plan")) == 4
    assert [each.note for each in agent.told("milestone")] == list(STEPS)


@pytest.mark.parametrize(
    ("marks", "behind"),
    [(".x..", None), (">xxx", None), (".xx.", 'step 1 ("Look")'), ("xx.x", 'step 3 ("Test")')],
)
def test_a_step_is_left_behind_by_two_others_or_by_the_last(agent, marks, behind):
    agent.todos("....")
    said = agent.todos(marks)
    assert (said and said.removeprefix("ctx-stats reminder: ").partition(" is not")[0]) == behind


def test_a_step_is_named_once_and_a_new_one_is_not_behind(agent):
    agent.todos("....")
    assert agent.todos(".xx.") and not agent.todos(".xxx")
    assert not agent.todos(".xxxx", ("Undo", *STEPS))
    assert agent.todos("....", session_id="s2") is None
    assert agent.todos(".xx.", session_id="s2")


def test_tasks_take_over_from_a_written_plan_and_are_shared_with_subagents(agent):
    agent.call("ExitPlanMode", {"plan": "# Plan\n1. Edit cart.py\n2. Run pytest"})
    assert agent.plan == [("Edit cart.py", "pending"), ("Run pytest", "pending")]
    for number in (10, 9, 11):
        agent.call("TaskCreate", {"subject": f"Part {number}"}, {"task": {"id": str(number)}})
    agent.call("TaskUpdate", {"taskId": "9", "status": "completed"}, agent_id="a1")
    agent.call("TaskUpdate", {"taskId": "9", "subject": "First"})
    agent.call("TaskUpdate", {"taskId": "10", "status": "deleted"})
    agent.call("TaskUpdate", {"taskId": "11", "status": "completed"}, {"success": False})
    agent.call("TaskUpdate", {"taskId": "77", "status": "completed"})
    agent.todos("x", agent_id="a1")
    assert agent.plan == [("First", "completed"), ("Part 11", "pending")]


def test_the_third_equal_failure_is_a_blocker_with_one_reminder(agent):
    said = [agent.fail(error=f"Exit code 1\n2 failed in 0.{n}s") for n in range(7)]
    assert [bool(each) for each in said] == [False, False, True, False, False, False, False]
    assert "failed 3 times" in said[2] and "2 failed" not in said[2]
    assert [each.note for each in agent.told("blocker")] == ["make"]


def test_progress_and_interruptions_are_no_loop(agent):
    for left in (3, 2, 1):
        agent.fail("pytest", f"Exit code 1\n{left} failed")
        agent.fail("sleep 99", is_interrupt=True)
    assert agent.reports == []


@pytest.mark.parametrize(
    ("between", "is_loop"),
    [
        (lambda story: story.bash("make"), False),
        (lambda story: story.prompt("Try again"), False),
        (lambda story: story.bash("ls").bash("make", exit_code=2), True),
    ],
)
def test_a_success_or_a_prompt_ends_a_loop(agent, between, is_loop):
    agent.fail()
    agent.fail()
    later = Story(at=time.time() + 3600)
    agent.log.write_bytes(between(later).write(agent.home.path / ".claude").read_bytes())
    assert bool(agent.fail()) is is_loop


@pytest.mark.parametrize(("tokens", "reminders"), [(9_000, 3), (70, 2), (0, 0)])
def test_reminders_are_capped_and_blockers_are_not(agent, tokens, reminders):
    configure(agent.home, f"[runtime]\nreminder_tokens = {tokens}")
    said = [agent.fail(f"make {target}") for target in "abcde" for _ in range(3)]
    assert len(list(filter(None, said))) == len(agent.told("reminder")) == reminders
    assert len(agent.told("blocker")) == 5


def test_secrets_are_not_kept_and_with_text_off_no_word_is(agent):
    agent.todos(".", [f"Rotate {SECRET}"])
    assert files_holding(agent.home, "Rotate") and not files_holding(agent.home, SECRET)
    configure(agent.home, "[store]\ntext = false")
    steps = ("Zebra", "Yak", "Xerus")
    agent.todos("...", steps)
    assert agent.todos(".xx", steps).startswith("ctx-stats reminder: step 1 is not begun")
    assert not files_holding(agent.home, "Zebra") and "Yak" not in repr(agent.reports)


@pytest.mark.parametrize(
    ("parts", "scope"),
    [
        ("packs terse", "context-only"),
        ("plans", "context+plan"),
        ("memory routing", "context+plan+routing"),
    ],
)
def test_a_session_s_start_reports_the_narrowest_scope_that_holds_the_parts(agent, parts, scope):
    switches.save(agent.home.paths, switches.Switches(frozenset(map(Part, parts.split()))))
    agent.hook("SessionStart", source="resume")
    assert [each.scope for each in agent.told("config") if each.scope] == [scope]


def test_the_plan_of_any_recorded_session_can_be_looked_at(agent):
    home, story = agent.home, Story().prompt().read("cart.py")
    story.call("TodoWrite", {"todos": items("...")}).edit("cart.py")
    for code in (1, 1, 1, 0):
        story.bash("pytest -x", exit_code=code)
    story.call("TodoWrite", {"todos": items("x>.", ("Look", "Fix \x1b[2J[b]it", "Test"))})
    imported(home, story)

    shown = home.json("runtime", "plan")
    assert [len(each["steps"]) for each in shown["versions"]] == [3, 3]
    assert shown["plan"]["steps"][0] == {"text": "Look", "status": "completed"}
    assert [each["name"] for each in shown["phases"]] == ["explore", "plan", "implement", "verify"]
    assert [each["text"] for each in shown["milestones"]] == ["pytest -x", "Look"]
    assert [(b["call"], b["failures"], b["cleared"]) for b in shown["blockers"]] == [
        ("pytest -x", 3, True)
    ]
    screen = home.run("runtime", "plan").stdout
    assert "1 of 3" in screen and "[b]it" in screen and "\x1b" not in screen
    assert "[ ] Fix\n" in home.run("runtime", "plan", "--version", 1).stdout
    assert "2 versions" in home.run("runtime", "plan", "--version", 3, check=False).stderr

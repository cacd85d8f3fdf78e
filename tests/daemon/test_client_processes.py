"""Which process is a session's client, and which sessions count as running and come first."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from recording import ask, eventually
from repository import Repository
from story import Story


@contextmanager
def sleeper(name="claude"):
    with subprocess.Popen(
        [sys.executable, "-c", f"input({name!r})"], stdin=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # One that is suspended would never exit.


def run_by(home, story, pid, **entry):
    """Spool the story as the hook of this process does. With `entry`, it has the client's file."""
    story.spool(home)
    for file in home.paths.spool.iterdir():
        file.rename(file.with_stem(f"{file.stem}-{pid}"))
    if entry:
        describe(home, story, pid, **entry)


def describe(home, story, pid, **entry):
    file = home.path / f".claude/sessions/{pid}.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"sessionId": story.id} | entry))
    return file


def state(home):
    [session] = ask(home, "sessions")["sessions"]
    return session["state"], session["state_reason"]


@pytest.fixture
def installed(quick):
    quick.paths.create()
    quick.paths.hook_script.touch()
    return quick


def test_a_session_that_waits_for_hours_runs_until_its_client_is_gone(installed):
    story = Story(at=time.time() - 9_000).prompt().ask(command="make")
    with sleeper() as client:
        run_by(installed, story, client.pid, status="waiting", statusUpdatedAt=story.now * 1000)
        assert [each["state"] for each in ask(installed)["running"]] == ["waiting"]
    assert (ask(installed)["running"], state(installed)) == ([], ("ended", "killed"))


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("wrapper", {}),
        ("wrapper", {"status": "idle"}),
        ("claude", {"pidDomain": "linux:abc:pid:[1]"}),
        ("claude", {"sessionId": "other"}),
    ],
)
def test_the_end_of_a_process_that_is_not_the_client_ends_nothing(installed, name, entry):
    with sleeper(name) as wrapper:
        run_by(installed, Story(at=time.time() - 5).prompt(), wrapper.pid, **entry)
        assert state(installed) == ("working", None)
    assert state(installed) == ("working", None)


def test_a_suspended_client_is_back_at_work_once_it_continues(installed):
    story = Story(at=time.time() - 5).prompt()
    with sleeper() as client:
        run_by(installed, story, client.pid, status="busy", statusUpdatedAt=story.now * 1000)
        client.send_signal(signal.SIGSTOP)
        assert eventually(lambda: state(installed) == ("idle", "suspended"))
        client.send_signal(signal.SIGCONT)
        assert eventually(lambda: state(installed) == ("working", None))


@pytest.mark.parametrize("entry", [{"status": "new"}, {"status": 3}])
def test_a_status_that_says_nothing_of_the_turn_leaves_it_to_the_hooks(installed, entry):
    story = Story(at=time.time() - 5).prompt()
    with sleeper() as client:
        run_by(installed, story, client.pid, status="busy")
        assert state(installed) == ("working", None)
        describe(installed, story, client.pid, **entry)
        story.reply().spool(installed)
        assert state(installed) == ("idle", "finished")


def test_the_branch_is_the_one_checked_out_unless_the_session_moved_to_a_worktree(quick):
    shop = Repository(quick.path / "shop").commit("a.py")
    shop.worktree(quick.path / "side")
    for logged in ("deleted", "side"):
        story = Story(logged, at=time.time() - 5, cwd=shop.path).prompt()
        story.logs[""][0]["gitBranch"] = logged
        story.spool(quick)
    branches = {each["id"]: each["branch"] for each in ask(quick)["running"]}
    assert branches == {"deleted": "main", "side": "side"}


def test_those_that_need_the_user_come_first_each_with_its_branch(quick):
    folder = Repository(quick.path / "shop").path
    began = time.time() - 900

    def session(name):
        return Story(name, at=began, cwd=folder).prompt()

    stories = [
        session("long-idle").reply(),
        session("working").wait(890).bash("ls"),
        session("just-done").wait(880).reply(),
        session("stopped").wait(1).hook("StopFailure", error="rate_limit"),
        session("asks-later").wait(60).ask("AskUserQuestion"),
        session("asks-first").ask("ExitPlanMode"),
    ]
    for story in stories:
        story.spool(quick)
    running = ask(quick)["running"]
    assert [each["id"] for each in running] == [story.id for story in reversed(stories)]
    assert {each["branch"] for each in running} == {"main"}


def test_a_started_command_answers_only_the_request_that_it_is_most_like(installed):
    story = Story(at=time.time() - 9).prompt()
    story.ask(call="a", command="cat - first").ask(call="b", command="cat - second")
    program = "import subprocess, sys; subprocess.run(['sh', '-c', input()])  # claude"
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **options) as client:
        run_by(installed, story, client.pid, status=None)
        assert eventually(lambda: "permission · cat - first" in installed.run().stdout)
        print("eval 'cat - first' && pwd -P >| /dev/null", file=client.stdin, flush=True)
        assert eventually(lambda: "permission · cat - second" in installed.run().stdout)

"""`watch --json`, the boards behind both forms, and the daemon's side of them."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager

from ctxstats.core.protocol import Connection
from ctxstats.queries.board import BoardReader
from ctxstats.views.watch.json_stream import ChangeStream
from recording import PATIENCE, ask, call_payload, drop, eventually, stored
from story import Story


@contextmanager
def streaming(home):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([home.command, "watch", "--json"], env=home.env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def next_of(process, kind):
    lines = map(json.loads, process.stdout)
    return next(line for line in lines if line["schema"] == 1 and line["type"] == kind)


class Script:
    """Reads the stream's lines without a daemon, a catch-up at a time."""

    def __init__(self, home, project=None):
        self._home, self._changes = home, ChangeStream()
        self.reader = BoardReader(home.paths, project)

    def lines(self, *stories):
        for story in stories:
            story.spool(self._home)
        ask(self._home, "sessions")
        return [json.loads(line) for line in self._changes.lines(self.reader.read(time.time()))]


def test_without_a_terminal_it_refuses_and_starts_nothing(quick):
    done = quick.run("watch", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "watch --json" in done.stderr
    assert not quick.paths.socket.exists()


def test_the_stream_starts_the_daemon_and_ends_quietly(home):
    drop(home, call_payload(1))
    with streaming(home) as piped:
        state = json.loads(piped.stdout.readline())
        assert (state["schema"], state["type"], state["connected"]) == (1, "state", True)
        assert state["sessions"][0]["call_in_flight"]["text"] == "echo 1"
        drop(home, call_payload(2))
        assert next_of(piped, "call")["call"]["text"] == "echo 2"
        piped.stdout.close()
        assert (piped.wait(PATIENCE), piped.stderr.read()) == (141, b"")
    with streaming(home) as interrupted:
        next_of(interrupted, "state")
        interrupted.send_signal(signal.SIGINT)
        assert (interrupted.wait(PATIENCE), interrupted.stderr.read()) == (130, b"")


def test_a_stuck_subscriber_holds_nothing_up_and_has_one_answer_pending(quick):
    quick.run("daemon", "start")
    with Connection(quick.paths, PATIENCE) as stuck:
        stuck.await_change()
        for number in range(1, 6):
            drop(quick, call_payload(number))
            query = "SELECT tool_calls FROM sessions"
            assert eventually(lambda: stored(quick, query) == [number])  # noqa: B023
        # Nothing was sent meanwhile: the request is answered, and the hang-up comes next.
        stuck.await_change()
        quick.run("daemon", "stop")
        assert stuck._lines.read() == b""


def test_each_change_is_printed_once(quick):
    script, story = Script(quick), Story(at=time.time() - 100).prompt().bash("ls")
    [state] = script.lines(story)
    assert [session["state"] for session in state["sessions"]] == ["working"]
    assert script.lines() == []

    for _ in range(4):
        story.bash("pytest", "1 failed", exit_code=1)
    lines = script.lines(story)
    assert [line["type"] for line in lines] == ["session", *["call"] * 4, "finding"]
    assert (lines[1]["call"]["outcome"], lines[5]["finding"]["kind"]) == ("failed", "failing_loop")

    lines = script.lines(story.bash("pytest", "1 failed", exit_code=1).end())
    assert [line["type"] for line in lines] == ["session", "call"]
    assert (lines[0]["session"]["state"], lines[0]["session"]["running"]) == ("ended", False)


def test_a_call_is_printed_when_it_starts_and_when_it_ends(quick):
    script = Script(quick)
    script.lines()
    outcomes = []
    for event in ("PreToolUse", "PostToolUse"):
        drop(quick, call_payload(1) | {"hook_event_name": event}, age=-1)
        outcomes += [line["call"]["outcome"] for line in script.lines() if line["type"] == "call"]
    assert outcomes == [None, "ok"]


def test_a_slow_reader_misses_no_call(quick):
    script, story = Script(quick), Story(at=time.time() - 300).prompt()
    script.lines(story)
    for number in range(210):
        story.bash(f"echo {number}", hooked=False)
    assert sum(line["type"] == "call" for line in script.lines(story)) == 210


def test_a_forgotten_session_is_gone(quick):
    script, story = Script(quick), Story(at=time.time() - 10).prompt()
    script.lines(story)
    quick.run("store", "forget", story.id)
    assert [(line["type"], line["session_id"]) for line in script.lines()] == [("gone", story.id)]


def test_a_project_may_begin_after_the_watching(quick):
    script, at = Script(quick, "importer"), time.time() - 10
    assert script.lines(Story(at=at).prompt())[0]["sessions"] == []
    [line] = script.lines(Story(at=at, cwd="/code/importer").prompt())
    assert line["session"]["project"] == "/code/importer"


def test_a_store_that_breaks_leaves_the_last_board_and_says_why(quick):
    script = Script(quick)
    script.lines(Story(at=time.time() - 10).prompt())
    for file in quick.paths.state.glob(f"{quick.paths.database.name}*"):
        file.unlink()
    quick.paths.database.write_text("not a database" * 100)
    board = script.reader.read(time.time())
    assert (len(board.sessions), "store.db" in board.problem) == (1, True)


def test_a_background_call_is_printed_again_when_its_task_ends(quick):
    script, story = Script(quick), Story(at=time.time() - 60).prompt()
    script.lines(story)

    def outcomes():
        return [line["call"]["outcome"] for line in script.lines(story) if line["type"] == "call"]

    story.background("pytest")
    assert outcomes() == ["running"]
    story.notify("failed")
    assert outcomes() == ["failed"]

"""A guard that fails lets the call through, and says so once."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from ctxstats.hooks.hook_socket import has_listener
from rig import wait_until


def edit_script(home, old, new):
    script = home.paths.guard_script
    assert old in script.read_text()
    script.write_text(script.read_text().replace(old, new))


@pytest.mark.parametrize(
    "damage",
    [
        lambda home: home.paths.guard_script.unlink(),
        lambda home: home.remove(home.paths.state),
        lambda home: home.paths.guard_caps.unlink(),
        lambda home: edit_script(home, "\ncase $e in", "\ncase ) in"),
    ],
)
def test_with_a_file_missing_or_cut_the_call_goes_through(home, guarded, damage):
    session = guarded("--max-cost", "3")
    damage(home)
    assert session.request(6) == {}


def test_once_the_caps_are_gone_no_lease_is_written(home, guarded):
    session = guarded("--max-cost", "3")
    assert session.request(6)["continue"] is False
    home.paths.guard_caps.unlink()
    assert not wait_until(lambda: list(home.paths.guard.glob("*.lease")), seconds=1)


def test_a_deleted_folder_is_made_again(home, guarded):
    session = guarded("--max-cost", "3")
    assert session.request(1.5) == {}
    home.remove(home.paths.guard)
    assert "cost $6.00" in session.request(4.5)["stopReason"]


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda home: home.paths.guard_caps.write_text("{"), "guard.json can't be read"),
        (lambda home: home.paths.guard_caps.write_text('{"": {"max_cost": 3}}'), "`max_cost`"),
        (lambda home: home.paths.guard_caps.write_text('{"~/app": {}}'), "'~/app' is not"),
        (lambda home: edit_script(home, "/python", "/gone"), "did not answer"),
    ],
)
def test_broken_state_or_a_dead_interpreter_is_told_once(home, guarded, damage, told):
    session = guarded("--max-cost", "3")
    damage(home)

    answer = session.request(6)

    assert (list(answer), told in answer["systemMessage"]) == (["systemMessage"], True)
    assert session.request(6) == {}
    assert "✗ guard" in home.run("doctor", check=False).stdout


def test_a_failure_that_cannot_be_noted_is_told_at_prompts_and_by_status(home, guarded):
    session = guarded("--max-cost", "3")
    home.paths.guard_failed.mkdir()  # Unlike a file's mode, this also stops root.
    [fault] = home.json("guard", "status")["faults"]
    assert f"can't write in {home.paths.guard}" in fault["problem"]

    edit_script(home, "/python", "/gone")
    assert session.request(6) == {}
    assert "did not answer" in session.prompt()["systemMessage"]


def test_a_server_that_never_answers_holds_up_one_call(home, guarded):
    session = guarded("--max-cost", "3")
    edit_script(home, " 15000", " 50")
    home.paths.guard_socket.unlink()
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(home.paths.guard_socket))
        mute.listen()
        assert "did not answer" in session.request(6)["systemMessage"]
        assert session.request(6) == {}


_STUCK_SERVER = """
import socket, threading
from ctxstats.core.paths import Paths
from ctxstats.guard import server
server._WATCHDOG_SECONDS = 2
server.GuardServer._answer = lambda *_: threading.Event().wait()
paths = Paths.from_environment()
paths.guard_socket.unlink()
with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as hook:
    listener.bind(str(paths.guard_socket))
    listener.listen()
    hook.connect(str(paths.guard_socket))
    hook.sendall(bytes(2))
    server.GuardServer(paths).run(listener)
"""


def test_a_server_that_is_stuck_in_an_answer_makes_way(home, guarded):
    session = guarded("--max-cost", "3")
    command = [sys.executable, "-P", "-c", _STUCK_SERVER]
    done = subprocess.run(command, env=home.env, capture_output=True, timeout=60)

    assert b"Timeout" in done.stderr
    assert session.request(6)["continue"] is False


def test_a_killed_server_is_replaced(home, guarded):
    session = guarded("--max-cost", "1000")
    assert session.request(3) == {}
    server = int((home.paths.guard / f"{session.id}.main.lease").read_text().split()[1])
    os.kill(server, signal.SIGKILL)
    assert wait_until(lambda: not has_listener(home.paths.guard_socket))
    session.log_reply(1200)

    assert "$1,203.00" in session.prompt()["reason"]


def test_a_session_with_no_log_goes_on_and_is_told(guarded):
    session = guarded("--max-cost", "1")
    first, second, third = session.batch(), session.batch(), session.batch()
    assert (first, "writes no log" in second["systemMessage"], third) == ({}, True, {})


def test_odd_payloads_and_counts_change_nothing(home, guarded):
    session = guarded("--max-cost", "3")
    odd = [b"", b"[", b'{"session_id":"../x","hook_event_name":"PostToolBatch"}', b"\xff" * 9000]
    assert [session.run("PostToolBatch", each) for each in odd] == [{}] * 4
    assert list(home.paths.state.glob("x*")) == []

    (home.paths.guard / f"{session.id}.main.count").write_text("08 + $(\n")
    assert session.request(6)["continue"] is False

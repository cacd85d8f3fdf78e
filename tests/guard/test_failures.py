"""A guard that fails lets the call through, and says so once."""

import os
import shutil
import signal
import socket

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
        lambda home: shutil.rmtree(home.paths.guard),
        lambda home: home.paths.guard_caps.unlink(),
        lambda home: edit_script(home, "\ncase $e in", "\ncase ) in"),
    ],
)
def test_with_a_file_missing_or_cut_the_call_goes_through(home, guarded, damage):
    session = guarded("--max-cost", "3")
    damage(home)
    assert session.request(6) == {}


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda home: home.paths.guard_caps.write_text("{"), "guard.json can't be read"),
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


def test_a_server_that_never_answers_holds_up_one_call(home, guarded):
    session = guarded("--max-cost", "3")
    edit_script(home, " 15000", " 50")
    home.paths.guard_socket.unlink()
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(home.paths.guard_socket))
        mute.listen()
        assert "did not answer" in session.request(6)["systemMessage"]
        assert session.request(6) == {}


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

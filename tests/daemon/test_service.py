"""Starting, stopping and replacing the real daemon."""

import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ctxstats.core import protocol, spool_limit
from ctxstats.core.errors import UserError
from ctxstats.daemon import control, service
from ctxstats.store.lock import IN_USE, locking_daemon, try_lock
from recording import (
    PATIENCE,
    QuickHome,
    ask,
    call_payload,
    drop,
    eventually,
    fire,
    run_patched,
    stored,
    totals,
)


def pid_of(home):
    hello = control.status(home.paths)
    return hello.pid if hello else None


def started(home):
    # Not in this process, which would hand the daemon the test's environment.
    subprocess.run([home.command, "daemon", "start"], env=home.env, check=True)
    return eventually(lambda: pid_of(home))


def kill(home, pid):
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: locking_daemon(home.paths) != pid)


def test_start_status_and_stop(quick):
    assert quick.json("daemon", "status").items() >= {"running": False, "pid": None}.items()
    quick.run("daemon", "start")
    status = quick.json("daemon", "status")
    assert (status["schema"], status["running"]) == (1, True)
    assert str(status["pid"]) in quick.run("daemon", "start").stdout
    assert "Stopped" in quick.run("daemon", "stop").stdout
    assert pid_of(quick) is None
    assert "not running" in quick.run("daemon", "stop").stdout
    assert not quick.paths.socket.exists()
    assert not quick.paths.lease.exists()


def test_run_takes_over_and_stays_in_the_foreground_until_stopped(home):
    started(home)
    with subprocess.Popen([home.command, "daemon", "run"], env=home.env) as daemon:
        took_over = eventually(lambda: pid_of(home) == daemon.pid)
        daemon.terminate()
    assert (took_over, daemon.returncode) == (True, 0)


def test_many_launches_leave_one_daemon(home):
    launches = [run_patched(home, "pass") for _ in range(4)]
    try:
        assert eventually(lambda: [each.poll() for each in launches].count(0) == 3)
        assert [each.pid for each in launches if each.poll() is None] == [pid_of(home)]
    finally:
        for each in launches:
            each.terminate()
            each.wait()


def test_a_hook_replaces_a_killed_daemon_and_gives_it_no_key(quick):
    quick.run("install")
    first = eventually(lambda: pid_of(quick))
    assert eventually(lambda: not quick.paths.launch_stamp.exists())
    kill(quick, first)
    # Where nothing reaps the dead, only the lease's date tells a hook.
    os.utime(quick.paths.lease, (0, 0))
    fire(quick, call_payload(1), env={"ANTHROPIC_API_KEY": "dummy-key", "XDG_MARK": "kept"})
    second = eventually(lambda: pid_of(quick))
    assert second not in (None, first)
    assert totals(quick, "tool_calls") == 1
    if sys.platform == "linux":
        environment = Path(f"/proc/{second}/environ").read_bytes()
    else:
        environment = subprocess.check_output(["ps", "eww", "-p", str(second)])
    assert b"XDG_MARK=kept" in environment
    assert b"dummy-key" not in environment


def test_a_hung_daemon_is_replaced(home):
    hung = started(home)
    os.kill(hung, signal.SIGSTOP)
    with run_patched(home, "from ctxstats.daemon import service; service._HUNG_SECONDS = 0") as new:
        replaced = eventually(lambda: locking_daemon(home.paths) == new.pid)
        new.terminate()
    assert replaced


def test_a_question_replaces_an_older_daemon_once(quick):
    with run_patched(quick, "import ctxstats; ctxstats.__version__ = '0.0.0'") as old:
        try:
            assert eventually(lambda: pid_of(quick) == old.pid)
            ask(quick, "sessions")
            assert old.wait(PATIENCE) == 0
        finally:
            old.kill()
    new = pid_of(quick)
    ask(quick, "sessions")
    assert new is not None
    assert pid_of(quick) == new


def test_an_older_program_leaves_a_newer_daemon_alone():
    assert not protocol.Hello(1, "999.0.0", 0, 0).is_older_than_us()


def test_kills_under_load_lose_and_double_nothing(quick, story):
    dice, done = random.Random(7), threading.Event()

    def work():
        count = 0
        while count < 100 or not done.is_set():
            story.bash(f"echo {count}").spool(quick)
            count += 1
            done.wait(0.02)
        return count

    quick.paths.create()
    # Reading `paths` swaps the environment, which two threads must not do at once.
    quick = Fixed(quick)
    with ThreadPoolExecutor() as pool:
        calls = pool.submit(work)
        try:
            for _ in range(4):
                pid = started(quick)
                done.wait(dice.uniform(0, 0.3))
                kill(quick, pid)
        finally:
            done.set()
    count = calls.result()
    assert totals(quick, "tool_calls", "requests", "input") == (count, count, 100 * count)
    assert stored(quick, "SELECT count(*) FROM events WHERE kind LIKE 'call_%'") == [2 * count]
    assert list(quick.paths.spool.iterdir()) == []


class Fixed(QuickHome):
    paths = None

    def __init__(self, home):
        vars(self).update(vars(home), paths=home.paths)


@pytest.mark.parametrize("taken", ["socket", "database", "state"])
def test_a_daemon_makes_way_when_its_files_are_taken(quick, taken):
    first = started(quick)
    path = getattr(quick.paths, taken)
    if taken == "state":
        quick.remove(path)
    else:
        path.rename(path.with_name("aside"))
    drop(quick, call_payload(1))
    assert eventually(lambda: "Stopped" in log_of(quick) or locking_daemon(quick.paths) != first)
    second = started(quick)
    assert second != first
    assert totals(quick, "tool_calls") == 1


def log_of(home):
    return home.paths.log.read_text() if home.paths.log.exists() else ""


def test_a_blocked_socket_gives_a_partial_answer(quick, story, monkeypatch):
    story.prompt().reply().spool(quick)
    assert totals(quick, "requests") == 1
    quick.paths.socket.touch()

    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(protocol.socket.socket, "connect", refuse)
    answer = quick.json("usage")
    assert (answer["partial"], answer["totals"]["requests"]) == (True, 1)
    assert "partial" in quick.run("usage").stderr


def test_a_command_that_holds_the_lock_is_never_signalled(quick):
    quick.paths.create()
    lock = try_lock(quick.paths, "command")
    assert "not running" in quick.run("daemon", "stop").stdout
    lock.release()


def test_start_waits_for_a_command_that_is_importing(quick, monkeypatch):
    monkeypatch.setattr(control, "_QUIET_SECONDS", 0)
    quick.paths.create()
    lock = try_lock(quick.paths, "command")
    threading.Timer(0.2, lock.release).start()
    assert "waiting" in quick.run("daemon", "start").stderr
    assert pid_of(quick)


def test_start_launches_again_if_a_command_got_in_before_the_daemon(quick, monkeypatch):
    real = control.launch_command

    def launch_in_vain(paths):
        monkeypatch.setattr(control, "launch_command", real)
        threading.Timer(0.3, try_lock(paths, "command").release).start()
        return ["true"]

    monkeypatch.setattr(control, "launch_command", launch_in_vain)
    quick.run("daemon", "start")
    assert pid_of(quick)


def test_a_daemon_that_is_migrating_is_not_taken_for_hung(quick, monkeypatch):
    monkeypatch.setattr(service, "_HUNG_SECONDS", 0)
    monkeypatch.setattr(service, "_WAIT_FOR_A_COMMAND_SECONDS", 0.2)
    monkeypatch.setattr(control, "stop", lambda *_, **__: pytest.fail("it was stopped"))
    quick.paths.create()
    lock = try_lock(quick.paths, "starting")
    with pytest.raises(UserError, match=IN_USE):
        service.run_daemon(quick.paths, take_over=False)
    lock.release()


def test_a_daemon_that_cannot_write_stops_the_spool_growing(quick):
    patch = (
        "from ctxstats.core import spool_limit; spool_limit.MAX_BYTES = 100_000; "
        "from ctxstats.daemon import periodic; periodic._MEASURE_SECONDS = 0.02; "
        "from ctxstats.daemon.ingest import spool; spool.read_batch = None"
    )
    stuck = drop(quick, bytes(200_000))
    with run_patched(quick, patch) as daemon:
        marked = eventually(lambda: spool_limit.is_marked_full(quick.paths))
        stuck.unlink()
        cleared = eventually(lambda: not spool_limit.is_marked_full(quick.paths))
        daemon.terminate()
    assert (marked, cleared) == (True, True)
    assert "is full" in log_of(quick)


def test_a_question_that_empties_a_full_spool_lets_hooks_write_again(quick):
    drop(quick, call_payload(1))
    spool_limit.mark_full(quick.paths, True)
    assert totals(quick, "tool_calls") == 1
    assert not spool_limit.is_marked_full(quick.paths)


def test_emit_is_refused_while_the_spool_is_full(quick, monkeypatch):
    monkeypatch.setattr(spool_limit, "MAX_BYTES", 100_000)
    stuck = drop(quick, bytes(200_000))
    report = '{"plugin": "p", "type": "error", "session_id": "s1"}'
    assert "is full" in quick.run("emit", input=report, check=False).stderr
    stuck.unlink()
    quick.run("emit", input=report)
    assert len(list(quick.paths.spool.iterdir())) == 1


def test_a_launch_beside_another_containers_daemon_waits_its_minute(quick, monkeypatch):
    monkeypatch.setattr(control, "status", lambda *_, **__: protocol.Hello(1, "999", 0, 0))
    monkeypatch.setattr(service, "locking_daemon", lambda _: None)
    quick.paths.create()
    quick.paths.launch_stamp.touch()
    lock = try_lock(quick.paths, "daemon")
    service.run_daemon(quick.paths, take_over=False)
    lock.release()
    assert quick.paths.launch_stamp.exists()

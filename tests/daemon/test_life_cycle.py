"""Starting, stopping and replacing the real daemon."""

import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ctxstats import protocol
from ctxstats.daemon import control
from ctxstats.daemon.lock import WriterLock, locking_daemon
from recording import PATIENCE, QuickHome, ask, call_payload, drop, eventually, fire, stored, totals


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


def run_patched(home, patch):
    """A daemon as a hook would launch it, but in the foreground and with something changed."""
    code = f"{patch}; from ctxstats.cli.detach import serve; import sys; serve(*sys.argv[1:])"
    home.paths.create()
    places = [home.paths.state, home.paths.config_dir]
    return subprocess.Popen([sys.executable, "-c", code, *places], env=home.env, cwd=home.path)


def test_start_status_and_stop(quick):
    assert quick.json("daemon", "status").items() >= {"running": False, "pid": None}.items()
    quick.run("daemon", "start")
    status = quick.json("daemon", "status")
    assert (status["schema"], status["running"]) == (1, True)
    assert f"pid {status['pid']}" in quick.run("daemon", "start").stdout
    assert "Stopped" in quick.run("daemon", "stop").stdout
    assert "not running" in quick.run("daemon", "stop").stdout
    assert not quick.paths.socket.exists()
    assert not quick.paths.lease.exists()


def test_run_takes_over_and_stays_in_the_foreground_until_told(home):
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
    fire(quick, call_payload(1), env={"ANTHROPIC_API_KEY": "dummy-key", "CTX_STATS_MARK": "kept"})
    second = eventually(lambda: pid_of(quick))
    assert second not in (None, first)
    assert totals(quick, "tool_calls") == 1
    if sys.platform == "linux":
        environment = Path(f"/proc/{second}/environ").read_bytes()
    else:
        environment = subprocess.check_output(["ps", "eww", "-p", str(second)])
    assert b"CTX_STATS_MARK=kept" in environment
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
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.rename(path.with_name("aside"))
    drop(quick, call_payload(1))
    assert eventually(lambda: "Stopped" in log_of(quick) or locking_daemon(quick.paths) != first)
    second = started(quick)
    assert second != first
    assert totals(quick, "tool_calls") == 1


def log_of(home):
    return home.paths.log.read_text() if home.paths.log.exists() else ""


def test_a_home_too_long_for_a_socket_works_and_stays_private(tmp_path, story):
    with QuickHome(tmp_path / ("it's a $long home " * 8).strip()) as home:
        mask = os.umask(0)
        try:
            home.run("install")
        finally:
            os.umask(mask)
        story.prompt().reply().end().spool(home)
        assert totals(home, "requests") == 1
        state, socket = home.paths.state, home.paths.socket
        assert not socket.is_relative_to(state)
        files = [state, *state.rglob("*"), socket, socket.parent]
        assert {"store.db-wal", "daemon.log", f"{story.id}.md"} <= {file.name for file in files}
        assert [file for file in files if file.exists() and file.stat().st_mode & 0o077] == []
        home.run("daemon", "stop")
        assert not socket.parent.exists()


def test_a_blocked_socket_gives_a_partial_answer(quick, story, monkeypatch):
    story.prompt().reply().spool(quick)
    assert totals(quick, "requests") == 1
    quick.paths.socket.touch()

    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(protocol.socket.socket, "connect", refuse)
    answer = quick.json("usage")
    assert (answer["partial"], answer["totals"]["requests"]) == (True, 1)
    assert "partial answer" in quick.run("usage").stderr


def test_a_command_that_holds_the_lock_is_never_signalled(quick):
    quick.paths.create()
    lock = WriterLock(quick.paths)
    assert lock.try_acquire("command")
    assert "was not running" in quick.run("daemon", "stop").stdout
    lock.release()

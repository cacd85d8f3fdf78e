"""A hostile machine: each fault meets the installed hook and a real daemon. Linux only.

Each runs in a user and mount namespace of its own, where it may mount a small disk or take away
the inotify watches without touching the machine.
"""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from asking import QUESTIONS, ask
from ctxstats.daemon import control
from ctxstats.hooks.install.script_files import hook_command
from ctxstats.store.database import wal_of
from ctxstats.store.lock import LEASE_SECONDS, locking_daemon
from guarding import GuardedSession, pretend_client
from harness import Figure, Session, milliseconds
from rig import Home, wait_until

PATIENCE = 60
DAY = 86_400
CHANGES = (
    "fix apply model:haiku --user --yes --no-check",
    "guard enable --max-cost 9",
    "projects rename . shop",
    "install --codex",
)
# The daemon as a hook launches it, with a clock that is off by what a file says.
SHIFTED_DAEMON = """
import sys, time, pathlib
real, shift = time.time, pathlib.Path(sys.argv[1])
time.time = lambda: real() + float(shift.read_text() or 0)
from ctxstats.daemon.__main__ import serve
serve(*sys.argv[2:])
"""


class Watched(Session):
    """A session that holds each hook to exit 0, silence and reading all its input."""

    slowest_ms = 0.0

    def __init__(self, home):
        self._shell = ["/bin/sh", "-c", hook_command(home.paths)]
        self._env, self._script = home.env, home.paths.hook_script
        super().__init__(home)

    def fire(self, payload):
        Watched.slowest_ms = max(Watched.slowest_ms, milliseconds(lambda: self._fire(payload)))

    def _fire(self, payload):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(self._shell, env=self._env, **pipes) as hook:
            # With no script, the command line ends at once and reads nothing.
            with suppress(() if self._script.exists() else BrokenPipeError), hook.stdin:
                hook.stdin.write(payload)
            assert (hook.stdout.read(), hook.wait()) == (b"", 0)

    def work(self, calls=3):
        for _ in range(calls):
            self.call()

    def await_store(self):
        """Wait for the store without a question, so the daemon must find the events itself."""
        with self.stored_calls() as count:
            assert wait_until(lambda: count() == self.calls, PATIENCE), f"{count()} calls stored"


def expect_doctor(home, *words):
    said = " ".join(home.run("doctor", check=False).stdout.split())
    assert all(word in said for word in words), said


def recording(home):
    home.run("install")
    session = Watched(home)
    session.work()
    session.await_store()
    return session


def mount(*args):
    subprocess.run(["mount", *map(str, args)], check=True)


def small_disk(home, megabytes):
    home.paths.state.mkdir(parents=True)
    mount("-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", home.paths.state)


@contextmanager
def full(home):
    filler = home.paths.state / "filler"
    with suppress(OSError):
        filler.write_bytes(bytes(shutil.disk_usage(home.paths.state).total))
    yield
    filler.unlink()


@contextmanager
def read_only(home):
    mount("--bind", "-o", "ro", home.paths.state, home.paths.state)
    yield
    subprocess.run(["umount", "--lazy", home.paths.state], check=True)


def payload_of(megabytes):
    head = b'{"hook_event_name":"SomethingNew","session_id":"s","text":"'
    return head + b"x" * int(megabytes * 1e6) + b'"}'


def full_disk(home):
    small_disk(home, 16)
    session, pid = recording(home), locking_daemon(home.paths)
    with full(home):
        session.work()
        session.fire(payload_of(1))
        expect_doctor(home, "is full", "found no room")
    session.work()
    session.await_store()
    assert locking_daemon(home.paths) == pid
    expect_doctor(home, "Recording works", "found no room", "missing for 3 calls")


def commands_on_a_full_disk(home):
    small_disk(home, 16)
    commands_without_writes(home, full(home), "No space left")


def commands_on_a_read_only_disk(home):
    commands_without_writes(home, read_only(home), "Read-only file system")


def commands_without_writes(home, fault, cause):
    """Questions are answered, a change is refused whole, and the way back from a fix is kept."""
    pretend_client(home)
    session, settings = recording(home), home.path / ".claude/settings.json"
    home.run("fix", "apply", "cache:1h", "--yes", "--no-check")
    home.run("guard", "enable", "--max-cost", 5)
    guarded, before = GuardedSession(home), settings.read_text()
    with fault, ThreadPoolExecutor(len(QUESTIONS)) as pool:
        session.work()
        list(pool.map(partial(ask, home), QUESTIONS))
        for change in CHANGES:
            done = home.run(*change.split(), check=False)
            assert done.returncode == 1 and cause in done.stderr, done
            assert "unexpected" not in done.stderr and settings.read_text() == before, done
        assert "not enforced" in guarded.prompt()["systemMessage"]
        assert cause in home.json("guard", "status")["faults"][0]["problem"]
        home.run("fix", "undo", "cache:1h", "--yes", check=False)
    home.run("fix", "undo", "cache:1h", "--yes")
    assert not (home.project / ".claude").exists()
    assert home.json("guard", "status")["caps"]["max_cost_usd"] == 5
    assert guarded.request(dollars=6)["continue"] is False


def daemon_that_cannot_write(home):
    small_disk(home, 64)
    session = recording(home)
    blocker = sqlite3.connect(home.paths.database, timeout=PATIENCE)
    blocker.execute("BEGIN IMMEDIATE")
    session.work()
    for _ in range(100):
        session.fire(payload_of(1))
        time.sleep(0.1)
    assert shutil.disk_usage(home.paths.state).free > 5e6, "the spool filled the disk"
    blocker.close()
    assert wait_until(lambda: not home.paths.spool_full.stat().st_size, PATIENCE)
    session.work()
    session.await_store()
    expect_doctor(home, "Recording works", "found no room")


def huge_payload(home):
    session = recording(home)
    session.fire(payload_of(200))
    session.work()
    session.await_store()
    expect_doctor(home, "Recording works", "At least 1 event")


def read_only_state(home):
    session = recording(home)
    with read_only(home):
        session.work()
        expect_doctor(home, "is read-only")
    session.work()
    session.await_store()
    expect_doctor(home, "Recording works", "missing for 3 calls")


def damaged_wal(home):
    """Damage the WAL as a power cut may, losing the commits since the last checkpoint."""
    session = recording(home)
    home.run("daemon", "stop")
    with closing(sqlite3.connect(home.paths.database)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    home.run("daemon", "start")
    session.work()
    session.await_store()
    assert wait_until(lambda: not any(home.paths.spool.iterdir()), PATIENCE)
    os.kill(locking_daemon(home.paths), signal.SIGKILL)
    assert wait_until(lambda: not locking_daemon(home.paths), PATIENCE)
    home.paths.lease.unlink()  # It would have run out while the machine restarted.
    wal = wal_of(home.paths.database)
    wal.write_bytes(bytes(wal.stat().st_size))
    expect_doctor(home, "Recording works", "missing for 3 calls")
    session.await_store()


def deleted_state(home):
    session = recording(home)
    process = Path("/proc", str(locking_daemon(home.paths)), "environ")
    shutil.rmtree(home.paths.state)
    session.work()
    assert wait_until(lambda: not _content(process), PATIENCE), "the daemon stayed"
    expect_doctor(home, "ctx-stats install")
    home.run("install")
    session.work()
    session.await_store()


def deleted_spool(home):
    session = recording(home)
    shutil.rmtree(home.paths.spool)
    session.work()
    session.await_store()
    said = home.run("doctor").stdout
    assert "missing for" not in said and not home.paths.dropped.exists(), said


def clock_jumps(home):
    """Make only the daemon's clock jump, so that it disagrees with the files' times too."""
    session, shift = recording(home), home.path / "shift"
    shift.write_text("0")
    home.run("daemon", "stop")
    places = [shift, home.paths.state, home.paths.config_dir]
    command = [home.command.with_name("python"), "-c", SHIFTED_DAEMON, *places]
    with subprocess.Popen(command, env=home.env, cwd="/") as daemon:
        try:
            assert wait_until(lambda: control.status(home.paths), PATIENCE)
            for seconds in (DAY, -DAY, 400 * DAY, 0):
                shift.write_text(str(seconds))
                assert wait_until(lambda: _lease_is_at(home, seconds), PATIENCE)  # noqa: B023
                session.work(2)
                session.await_store()
            assert locking_daemon(home.paths) == daemon.pid
            expect_doctor(home, "Recording works")
        finally:
            daemon.terminate()


def sleep_and_wake(home):
    session, pid = recording(home), locking_daemon(home.paths)
    os.kill(pid, signal.SIGSTOP)
    time.sleep(LEASE_SECONDS + 1)
    session.work()
    os.kill(pid, signal.SIGCONT)
    session.await_store()
    assert wait_until(lambda: _daemons(home) == [pid], PATIENCE)


def no_inotify_watches(home):
    Path("/proc/sys/user/max_inotify_watches").write_text("0")
    recording(home)
    expect_doctor(home, "Recording works", "watch limit")
    assert "polling" in home.paths.log.read_text()


def moved_install(home):
    """Move the install, by removing a link to its environment and making another."""
    environment, before = home.command.parents[1], home.path / "before"
    before.symlink_to(environment)
    python = [before / "bin/python", "-m", "ctxstats"]
    subprocess.run([*python, "install"], env=home.env, cwd="/", check=True, capture_output=True)
    home.run("daemon", "stop")
    before.unlink()
    session = Watched(home)
    session.work()
    expect_doctor(home, "may have moved", "ctx-stats install")
    home.run("install")
    session.await_store()


def twenty_sessions_at_once(home):
    home.run("install")
    home.run("daemon", "stop")
    sessions = [Watched(home) for _ in range(20)]
    assert wait_until(lambda: control.status(home.paths), PATIENCE)
    home.run("daemon", "stop")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(Watched.work, sessions))
    for session in sessions:
        session.await_store()
    assert wait_until(lambda: len(_daemons(home)) == 1, PATIENCE)
    assert home.paths.log.read_text().count("Started") == 3
    assert not home.paths.dropped.exists()


def _lease_is_at(home, shift):
    return abs(home.paths.lease.stat().st_mtime - time.time() - shift) <= LEASE_SECONDS + 1


def _daemons(home):
    own = os.fsencode(home.paths.state)
    lines = {file: _content(file) for file in Path("/proc").glob("[0-9]*/cmdline")}
    return [int(f.parent.name) for f, line in lines.items() if b"detach" in line and own in line]


def _content(file):
    try:
        return file.read_bytes()
    except OSError:
        return b""


FAULTS = (
    *(clock_jumps, sleep_and_wake, daemon_that_cannot_write),  # The longest start first.
    *(full_disk, huge_payload, read_only_state, deleted_state, deleted_spool, no_inotify_watches),
    *(moved_install, twenty_sessions_at_once, damaged_wal),
    *(commands_on_a_full_disk, commands_on_a_read_only_disk),
)


def measure(wheel):
    def suffer(fault):
        with wheel.home() as home:
            inside = [sys.executable, __file__, fault.__name__, home.path, home.command]
            env = home.env | {"PYTHONPATH": os.pathsep.join(sys.path[:2])}
            return subprocess.run(
                ["unshare", "-Urm", *inside], env=env, capture_output=True, text=True
            )

    # Three at a time, since most of each is waiting.
    with ThreadPoolExecutor(3) as pool:
        for fault, done in zip(FAULTS, pool.map(suffer, FAULTS), strict=True):
            beside = done.stderr[-1500:] if done.returncode else done.stdout.strip()
            what = fault.__name__.replace("_", " ")
            yield Figure(f"{what}, failures", int(bool(done.returncode)), "", 0, beside)


if __name__ == "__main__":
    name, folder, command = sys.argv[1:]
    with Home(folder, command) as own_home:
        globals()[name](own_home)
    print(f"the slowest hook took {Watched.slowest_ms:.0f} ms")

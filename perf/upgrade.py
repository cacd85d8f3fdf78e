"""An upgrade from the last release by install.sh, with a large store and a session running.

Half of the old logs are deleted first, so only the store holds their sessions. The questions are
asked together, as from other terminals, as soon as the command is the new one: the rest of
install.sh would otherwise do their waiting. MEGABYTES in the environment sets the logs' size.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise

from ctxstats.store.database import wal_size
from harness import TOKENS, Figure, Session, faults_in_store, milliseconds
from history import generated
from installing import copy_source, lighten
from recording import stored
from rig import Home, index_env, wait_until
from start_up import LAST_RELEASE, check_out

MEGABYTES = int(os.environ.get("MEGABYTES", "200"))
PATIENCE, PAUSE_SECONDS = 900, 0.25
MOST_SECONDS = 5
"""A question waits four seconds for the writer, and then answers from what is stored."""
QUESTIONS = ("usage", "sessions", "show {session}", "search password")
STEPS = ("write_command", "register", "remove_other_environments")
"""The functions of install.sh that start the steps after the build."""
STEP_NAMES = ("stopping the daemon", "`ctx-stats install`", "the first screen")


class RunningSession(Session):
    """A session that keeps the hook's command line that it found at its start."""

    def __init__(self, home):
        hooks = json.loads((home.path / ".claude/settings.json").read_text())["hooks"]
        self._shell = ["/bin/sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]
        self.hook_ms, self.called_at, self.stored_at = [], [], []
        super().__init__(home)

    def fire(self, payload):
        began = time.perf_counter()
        done = subprocess.run(self._shell, input=payload, env=self._home.env, capture_output=True)
        self.hook_ms.append((time.perf_counter() - began) * 1000)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), done

    @contextmanager
    def running(self):
        """Make calls meanwhile, and note when each is stored."""
        ended = threading.Event()
        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(job, ended) for job in (self._work, self._watch)]
            try:
                yield
                calls = self.calls + 1
                assert wait_until(lambda: len(self.stored_at) >= calls, PATIENCE), "not stored"
            finally:
                ended.set()
                for job in jobs:
                    job.result()

    def _work(self, ended):
        while not ended.wait(PAUSE_SECONDS):
            self.call()
            self.called_at.append(time.monotonic())

    def _watch(self, ended):
        query = "SELECT coalesce(sum(tool_calls), 0) FROM sessions WHERE id = ?"
        while not ended.wait(0.05):
            with suppress(sqlite3.OperationalError):  # A migration may lock the store.
                [count] = stored(self._home, query, self.id)
                self.stored_at += [time.monotonic()] * (count - len(self.stored_at))


def measure(_wheel):
    with Home() as home:
        home.command = home.path / ".local/bin/ctx-stats"
        install_sh(home, lighten(check_out(LAST_RELEASE, home.path / "release")))
        deleted = import_history(home)
        before, store = history(home), home.paths.database
        size = (store.stat().st_size + wal_size(store)) / 1e6
        assert deleted <= before["sessions"].keys() and deleted & before["found"]
        checkout, session = lighten(copy_source(home.path / "checkout")), RunningSession(home)
        questions = [each.format(session=min(deleted)).split() for each in QUESTIONS]
        with session.running(), ThreadPoolExecutor(len(questions)) as pool:
            assert wait_until(lambda: session.stored_at, PATIENCE), "the release records nothing"
            first = []
            moments = install_sh(
                home, checkout, lambda: first.extend(pool.submit(ask, home, q) for q in questions)
            )
            first = [each.result() for each in first]
            later = [ask(home, each) for each in questions]
            assert wait_until(lambda: not home.json("usage")["partial"], PATIENCE)
            settled = time.monotonic() - moments[0]
        session.wait_until_recorded()
        faults = list(losses(home, before, session))
        home.run("daemon", "stop")
        faults += faults_in_store(home)

    beside = (
        f"{len(before['sessions'])} sessions from {MEGABYTES} MB of logs, {len(deleted)} of them "
        f"without their logs, in {size:.0f} MB of store and WAL; {session.calls} live calls; "
        f"answers were complete {settled:.1f} s after the build"
    )
    yield Figure("losses", len(faults), "", 0, "; ".join([beside, *faults[:10]]))
    steps = zip(STEP_NAMES, pairwise(moments), strict=True)
    beside = ", ".join(f"{name} {end - start:.1f} s" for name, (start, end) in steps)
    yield Figure("install.sh after its build", moments[-1] - moments[0], " s", 10, beside)
    yield Figure("the longest hook", max(session.hook_ms), " ms", 250, f"of {len(session.hook_ms)}")
    wait, at = max((b - a, a) for a, b in zip(session.called_at, session.stored_at, strict=False))
    beside = f"it was made {at - moments[0]:.1f} s after the build"
    yield Figure("the longest wait until a call is stored", wait, " s", MOST_SECONDS, beside)
    for words, seconds, again in zip(questions, first, later, strict=True):
        beside = f"{again:.2f} s once install.sh has ended"
        yield Figure(f"the first {words[0]}", seconds, " s", MOST_SECONDS, beside)


def install_sh(home, checkout, on_switched=lambda: None):
    """Run a checkout's install.sh. Return when each of `STEPS` began, and when it ended."""
    env = home.env | index_env() | {"PYTHON": sys.executable}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    lines, began = [], {}
    with subprocess.Popen(["sh", "-x", checkout / "install.sh"], env=env, **pipes) as script:
        for line in script.stdout:
            lines.append(line)
            began[step := line.strip("+ \n")] = time.monotonic()
            if step == "register":
                on_switched()
    assert script.returncode == 0, "".join(lines[-30:])
    return [*(began[step] for step in STEPS), time.monotonic()]


def import_history(home):
    """Import generated logs, delete those of every second session, and return their ids."""
    projects = home.path / ".claude/projects"
    with generated(MEGABYTES) as (logs, _):
        shutil.move(logs / "projects", projects)
    home.run("import", timeout=PATIENCE)
    deleted = sorted(projects.glob("*/*.jsonl"))[::2]
    for log in deleted:
        log.unlink()
        shutil.rmtree(log.with_suffix(""), ignore_errors=True)
    return {log.stem for log in deleted}


def ask(home, words):
    return milliseconds(lambda: home.run(*words, timeout=PATIENCE)) / 1000


def history(home):
    """Return each session's counts, and the sessions that a search finds."""
    assert wait_until(lambda: not home.json("usage")["partial"], PATIENCE)
    rows = home.json("usage", "--by", "session", "--limit", 100_000)["rows"]
    hits = home.json("search", "password", "--limit", 100_000)["hits"]
    counted = ("requests", "tool_calls", "compactions", *TOKENS)
    return {
        "sessions": {row["key"]: [row[name] for name in counted] for row in rows},
        "found": {hit["session_id"] for hit in hits},
    }


def losses(home, before, session):
    now = history(home)
    for id, counts in before["sessions"].items():
        if (found := now["sessions"].get(id)) != counts:
            yield f"{id} has {found}, not {counts}"
    yield from (f"a search no longer finds {id}" for id in before["found"] - now["found"])
    # The transcript would hide a lost hook event from any count of calls.
    [events] = stored(home, "SELECT count(*) FROM events WHERE kind LIKE 'call_%'")
    if events != 2 * session.calls:
        yield f"{events} hook events of {session.calls} calls"

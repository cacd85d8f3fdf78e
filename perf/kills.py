"""SIGKILL at seeded random moments: of the daemon under load, and of each long operation.

Random moments would seldom fall between the writes of a command that changes a setting, so those
are killed at each write in turn.

KILLS in the environment sets how many of the daemon; the operations get a share of that.
"""

import os
import random
import shutil
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

from ctxstats.store.blocks import BODY, Pieces
from forking import SLOW_MIGRATION, forker
from guarding import pretend_client
from harness import Figure, Session, check_totals, expected_totals, faults_in_store, milliseconds
from history import generated
from recording import files_holding, stored
from rig import wait_until

KILLS = int(os.environ.get("KILLS", "1000"))
SESSIONS, CALLS_A_SESSION = 6, 60
LONGEST_LIFE_SECONDS = 0.2
IN_START_UP, BEFORE_A_COMMIT = 0.05, 0.25
"""The shares of kills whose timer starts with the process, and before its first commit."""
HISTORY_MEGABYTES = 8
EVENTS_OF_A_CALL = ("call_started", "call_finished", "reply", "tool_use", "tool_result")
CONTENTS = (
    "SELECT s.id, e.kind, e.id, e.copied FROM events e JOIN sessions s ON s.number = e.session",
    f"SELECT s.id, t.key, {BODY} FROM texts t JOIN sessions s ON s.number = t.session",
    "SELECT s.id, r.id, r.output FROM requests r JOIN sessions s ON s.number = r.session",
    "SELECT id, requests, tool_calls, compactions, stale FROM sessions",
    "SELECT hash FROM forgotten",
    "PRAGMA user_version",
    "SELECT freelist_count > 100 FROM pragma_freelist_count",
)
USERS_FILES = {
    ".claude/settings.json": '{\n  "env": {"KEY": "dummy"},\n  "model": "opus"\n}\n',
    ".codex/hooks.json": '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": ":"}]}]}}',
}
# A command, the one that takes it back, and the question and key that tell what is in force.
CHANGES = (
    ("fix apply model:haiku --user --yes --no-check", "fix undo model:haiku --yes", "fix", "fixes"),
    ("fix apply cache:1h --yes --no-check", "fix undo cache:1h --yes", "fix", "fixes"),
    ("guard enable --max-cost 5", "guard disable", "guard status", "caps"),
    ("install --codex", "uninstall --codex", None, None),
    ("projects rename . shop", "projects rename . --reset", "projects", "projects"),
)


def measure(wheel):
    with (
        ThreadPoolExecutor(1) as pool,
        wheel.home() as home,
        forker(home, wheel.python) as commands,
    ):
        changes = pool.submit(list, kill_changes(wheel))
        faults, tally = kill_daemons(home, commands, KILLS)
    beside = (
        f"{tally['calls']:,} calls in {tally['sessions']:,} sessions; {tally['at work']:,} kills "
        f"came with events waiting, and {tally['committed']:,} after the daemon had committed some"
    )
    yield Figure(f"faults after {KILLS:,} kills", len(faults), "", 0, "; ".join([beside, *faults]))
    yield from changes.result()
    yield from kill_operations(wheel, trials=max(KILLS // 100, 2))


def kill_daemons(home, commands, kills):
    """Kill daemons under load. Return the store's faults, and counts of what was done."""
    chance, tally = random.Random(1), Counter()
    home.paths.create()
    sessions = [Session(home, hooked=False) for _ in range(SESSIONS)]
    ended = []

    def work():
        session = chance.choice(sessions)
        session.spool_call()
        if session.calls == CALLS_A_SESSION:
            session.end()
            ended.append(session)
            sessions[sessions.index(session)] = Session(home, hooked=False)

    for _ in range(kills):
        for _ in range(SESSIONS):
            work()
        before, moment = last_event(home), chance.random()
        pid = commands.start("daemon", "run")
        if moment > IN_START_UP:
            assert wait_until(lambda pid=pid: lease_holder(home) == pid, 60), "it did not start"
        # By its progress and not by the clock, or on a slow machine none would ever commit.
        if moment > BEFORE_A_COMMIT:
            assert wait_until(lambda n=before: last_event(home) > n, 60), "it committed nothing"
        until = time.monotonic() + chance.uniform(0, LONGEST_LIFE_SECONDS)
        while (left := until - time.monotonic()) > 0:
            work()
            time.sleep(min(left, chance.uniform(0, 0.02)))
        assert commands.finish(kill=True) < 0, "the daemon ended by itself"
        tally["at work"] += any(home.paths.spool.iterdir())
        tally["committed"] += last_event(home) > before

    everyone = [*ended, *sessions]
    tally.update(calls=sum(each.calls for each in everyone), sessions=len(everyone))
    pid = commands.start("daemon", "run")
    assert wait_until(lambda: lease_holder(home) == pid, 60), "it did not start"
    assert wait_until(lambda: not home.json("sessions")["partial"], 300), "it did not catch up"
    check_totals(home, expected_totals(everyone))
    commands.finish(kill=True)
    lifecycle = len(everyone) + len(ended)
    return [*miscounts(home, tally["calls"], lifecycle), *faults_in_store(home)], tally


def last_event(home):
    if not home.paths.database.exists():
        return 0
    return stored(home, "SELECT coalesce(max(number), 0) FROM events")[0]


def lease_holder(home):
    with suppress(OSError, ValueError):
        return int(home.paths.lease.read_text().split()[0])


def miscounts(home, calls, lifecycle):
    wanted = {f"events WHERE kind = '{kind}'": calls for kind in EVENTS_OF_A_CALL}
    wanted["events WHERE kind = 'lifecycle'"] = lifecycle
    wanted["text_index WHERE text_index MATCH 'cat'"] = calls
    wanted["text_index WHERE text_index MATCH 'def'"] = calls
    wanted["problems"] = 0
    for rows, right in wanted.items():
        if (found := stored(home, f"SELECT count(*) FROM {rows}")[0]) != right:
            yield f"{found:,} {rows}, not {right:,}"


def kill_changes(wheel):
    with wheel.home() as home:
        pretend_client(home)
        home.env["PATH"] = f"{home.path}/.local/bin:/usr/bin:/bin"  # No real client is needed.
        for name, text in USERS_FILES.items():
            (home.path / name).parent.mkdir()
            (home.path / name).write_text(text)
        home.run("install")
        Session(home).fast_forward(1)
        for change, back, *question in CHANGES:
            with forker(home, wheel.python) as commands:
                faults, kills = kill_change(home, commands, change, back, question)
            beside = "; ".join([f"{kills} kills, one at each of their writes", *faults])
            what = f"faults after kills of `{change.partition(' --yes')[0]}` and its undoing"
            yield Figure(what, len(faults), "", 0, beside)


def kill_change(home, commands, change, back, question):
    """Kill a change and its undoing at each write. Either command must then lead to its end."""

    def run(command, steps=None):
        commands.start(*command.split(), steps=steps)
        return commands.finish()

    def state():
        return users_files(home), in_force(home, *question)

    ends, faults, kills = {back: state()}, [], 0
    assert run(change) == 0, f"`{change}` failed"
    ends[change] = state()
    assert ends[change] != ends[back], f"`{change}` changed nothing"
    for killed, other in ((back, change), (change, back)):
        for steps in count():
            for then in (killed, other):
                run(other)
                if has_ended := run(killed, steps) >= 0:
                    break
                kills += 1
                if users_files(home, "*.json") not in [files for files, _ in ends.values()]:
                    faults.append(f"`{killed}` left a file half changed at write {steps}")
                run(then)  # It may refuse, if there is nothing left to do.
                if state() != ends[then]:
                    faults.append(f"`{then}` does not mend `{killed}` at write {steps}")
            if has_ended:
                break
    run(back)
    assert kills, f"`{change}` wrote nothing"
    return faults, kills


def users_files(home, pattern="*"):
    """Return the clients' settings, with any draft of them, which may hold the user's keys."""
    folders = (home.path / ".claude", home.path / ".codex", home.project / ".claude")
    return {f: f.read_text() for each in folders for f in each.glob(pattern) if f.is_file()}


def in_force(home, question, key):
    found = question and home.json(*question.split())[key]
    return [fix["id"] for fix in found if fix["in_force"]] if key == "fixes" else found


def kill_operations(wheel, trials):
    with (
        generated(HISTORY_MEGABYTES) as (logs, totals),
        wheel.home() as home,
        forker(home, wheel.python) as commands,
    ):
        home.paths.create()

        def figure(name, *words, **options):
            faults, landed = kill_operation(home, commands, trials, words, **options)
            beside = "; ".join([f"{landed} kills in {trials} runs", *faults])
            return Figure(f"faults after kills of {name}", len(faults), "", 0, beside)

        yield figure("import", "import", logs)
        shutil.rmtree(home.paths.state)
        home.paths.create()
        yield figure("import --totals", "import", logs, killed=("import", "--totals", logs))
        check_totals(home, totals)
        yield figure("rebuild", "store", "rebuild")
        megabytes = home.paths.database.stat().st_size / 1e6
        yield figure("prune", "store", "prune", "--yes", "--max-megabytes", 0.8 * megabytes)
        check_totals(home, totals)
        [session] = stored(home, "SELECT id FROM sessions WHERE NOT shares LIMIT 1")
        yield figure("forget", "store", "forget", "--yes", session, gone=session)
        yield figure("a migration", "sessions", migration=SLOW_MIGRATION)
        assert stored(home, "SELECT DISTINCT times_migrated FROM events") == [1]


def kill_operation(home, commands, trials, words, migration=None, gone=None, killed=None):
    """Kill an operation twice and let it finish. It must leave what an unkilled one leaves.

    `killed` is a shorter command to kill in its place.
    """
    chance, state, before = random.Random(2), home.paths.state, home.path / "before"
    shutil.rmtree(before, ignore_errors=True)
    shutil.copytree(state, before)

    def run(*command):
        commands.start(*command, migration=migration)
        return commands.finish()

    def finish():
        code = run(*words)
        # With the session gone, forget has nothing to name. The daemon's next prune ends its work.
        assert (run("store", "prune", "--yes") if gone and code else code) == 0, f"{words} failed"

    seconds = milliseconds(finish) / 1000
    right, faults, landed = contents(home), [], 0
    for _ in range(trials):
        shutil.rmtree(state)
        shutil.copytree(before, state)
        for _ in range(2):
            commands.start(*killed or words, migration=migration)
            time.sleep(chance.uniform(0, seconds / 3 if killed else seconds))
            landed += commands.finish(kill=True) < 0
        finish()
        found = contents(home)
        faults += [f"other rows of `{query}`" for query in CONTENTS if found[query] != right[query]]
        faults += faults_in_store(home)
        faults += (
            [f"{name} names the session" for name in files_holding(home, gone)] if gone else []
        )
    assert landed, "every kill came too late"
    return faults, landed


def contents(home):
    with closing(sqlite3.connect(home.paths.database)) as db:
        Pieces(db)
        return {query: sorted(db.execute(query)) for query in CONTENTS}

"""Fifty sessions at once, which end and give way to new ones, until a million events are stored.

Halfway through, the questions that read most are asked, while the sessions go on.
EVENTS in the environment sets another number.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean

from asking import QUESTIONS, ask
from ctxstats.store.database import wal_size
from harness import Daemon, Figure, Session, check_totals, expected_totals, faults_in_store
from recording import stored
from rig import wait_until

EVENTS = int(os.environ.get("EVENTS", "1000000"))
AT_ONCE, CALLS_A_SESSION, EVENTS_A_CALL = 50, 200, 5
CALLS_A_TURN = 10
MOST_WAITING = 500
"""Files in the spool. The writing waits for the daemon, so that all of it is recorded live."""


def measure(wheel):
    with wheel.recording_home() as home, ThreadPoolExecutor(1) as pool:
        daemon, began = Daemon(home), time.monotonic()
        everyone, memory, peak, wal = [], [], 0, 0
        answers = None
        for share_done in turns(home, everyone):
            if share_done >= 0.5 and not answers:
                answers = pool.map(partial(ask, home), QUESTIONS)
            memory.append(daemon.own_resident_mb())
            peak = max(peak, daemon.resident_mb())
            wal = max(wal, wal_size(home.paths.database) / 1e6)
        waits = dict(zip(QUESTIONS, answers, strict=True))
        assert wait_until(lambda: not home.json("sessions")["partial"], 300), "it did not catch up"
        seconds, cpu = time.monotonic() - began, daemon.cpu_seconds()
        check_totals(home, expected_totals(everyone))
        [events] = stored(home, "SELECT count(*) FROM events")
        [hooks] = stored(home, "SELECT count(*) FROM events WHERE kind LIKE 'call_%'")
        home.run("daemon", "stop")
        faults = faults_in_store(home)
        size = home.paths.database.stat().st_size / 1e6

    lost = abs(2 * sum(session.calls for session in everyone) - hooks)
    beside = (
        f"{events:,} events of {len(everyone):,} sessions in {seconds:.0f} s, at "
        f"{1e6 * cpu / events:.0f} µs of the daemon's CPU each; the store takes {size:,.0f} MB"
    )
    yield Figure("faults", lost + len(faults), "", 0, "; ".join([beside, *faults]))
    fifth = len(memory) // 5
    early, late = mean(memory[fifth : 2 * fifth]), mean(memory[-fifth:])
    beside = f"{late:.0f} MB against {early:.0f} MB, in the daemon itself"
    yield Figure("memory in the last fifth over the second", late / early, "×", 1.15, beside)
    yield Figure("memory at its highest", peak, " MB", 300, "with the workers that come and go")
    yield Figure("the WAL at its largest", wal, " MB", 48, f"in {len(memory):,} samples")
    beside = ", ".join(f"{name or 'the overview'} {wait:.1f} s" for name, wait in waits.items())
    yield Figure("the slowest question meanwhile", max(waits.values()), " s", 30, beside)


def turns(home, everyone):
    """Let each session in turn make a few calls. The first are shorter, to end one by one.

    Now and then, yield the share of the turns that is done.
    """
    spool, running = home.paths.spool, [None] * AT_ONCE
    total = EVENTS // EVENTS_A_CALL // CALLS_A_TURN
    for turn in range(total):
        rounds, place = divmod(turn, AT_ONCE)
        if running[place] and (rounds + place) % (CALLS_A_SESSION // CALLS_A_TURN) == 0:
            running[place].end()
            running[place] = None
        if not running[place]:
            running[place] = Session(home, hooked=False)
            everyone.append(running[place])
        for _ in range(CALLS_A_TURN):
            running[place].spool_call()
        while len(os.listdir(spool)) > MOST_WAITING:
            time.sleep(0.02)
        if turn % 5 == 0:
            yield turn / total

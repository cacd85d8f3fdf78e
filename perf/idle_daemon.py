"""CPU and memory of a daemon that has recorded a session and waits, beside a Python that waits.

CPU time is taken over 30 s and resident memory at their end, after a session of 200 calls.
"""

import subprocess
import time

from harness import Daemon, Figure, Session, resident_mb

CALLS = 200
SETTLE_SECONDS, IDLE_SECONDS = 5, 30


def measure(wheel):
    waiter = [wheel.python, "-c", "import sys; sys.stdin.read()"]
    with wheel.recording_home() as home, subprocess.Popen(waiter, stdin=subprocess.PIPE) as bare:
        daemon = Daemon(home)
        fresh = daemon.resident_mb()
        Session(home).fast_forward(CALLS)
        time.sleep(SETTLE_SECONDS)
        before = daemon.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        spent = daemon.cpu_seconds() - before
        memory, least = daemon.resident_mb(), resident_mb(bare.pid)
    beside = f"{1000 * spent:.0f} ms in {IDLE_SECONDS} s"
    yield Figure("share of a core", 100 * spent / IDLE_SECONDS, "%", 1, beside)
    beside = f"{fresh:.0f} MB before the session; a bare Python holds {least:.0f} MB"
    yield Figure("resident memory", memory, " MB", 60, beside)

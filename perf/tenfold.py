"""Time and memory at the usual size and at ten times that: of a session, a history, a result.

Each is recorded by a daemon that is already running. Its workers count with it.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import Daemon, Figure, Session, check_totals
from history import generated
from rig import wait_until

CALLS, MEGABYTES = 1_000, 50
RESULTS, RESULT_LINES = 50, 3_000
SAMPLE_SECONDS = 0.05
NEARLY_LINEAR = 12


@contextmanager
def session(home, scale):
    made = Session(home)
    yield lambda: made.fast_forward(scale * CALLS), f"{scale * CALLS:,} calls"
    assert home.json("show", made.id)["session"]["tool_calls"] == made.calls


@contextmanager
def history(home, scale):
    with generated(scale * MEGABYTES) as (logs, totals):
        yield lambda: home.run("import", logs, timeout=900), f"{scale * MEGABYTES} MB"
        check_totals(home, totals)


@contextmanager
def result(home, scale):
    made = Session(home)

    def record():
        for _ in range(RESULTS):
            made.spool_call(scale * RESULT_LINES)
            wait_until(lambda: not any(home.paths.spool.iterdir()), 60)
        made.wait_until_recorded()

    yield record, f"{RESULTS} results of {scale * RESULT_LINES:,} lines"


def cost(wheel, kind, scale):
    with wheel.recording_home() as home, ThreadPoolExecutor() as threads:
        daemon = Daemon(home)
        with kind(home, scale) as (action, size):
            before, peak = daemon.cpu_seconds(), 0
            work = threads.submit(action)
            while not work.done():
                peak = max(peak, daemon.resident_mb())
                time.sleep(SAMPLE_SECONDS)
            work.result()
            return daemon.cpu_seconds() - before, peak, size


def measure(wheel):
    for kind, most_memory in ((session, 3), (history, 1.5), (result, 1.5)):
        (cpu, peak, size), (more_cpu, higher, larger) = (cost(wheel, kind, n) for n in (1, 10))
        beside = f"{more_cpu:.1f} s for {larger}, {cpu:.1f} s for {size}"
        yield Figure(f"{kind.__name__}: CPU", more_cpu / cpu, "×", NEARLY_LINEAR, beside)
        beside = f"{higher:.0f} MB against {peak:.0f} MB"
        yield Figure(f"{kind.__name__}: peak memory", higher / peak, "×", most_memory, beside)

"""The daemon's CPU for a call around call 20,000 of a session, beside one around call 200.

Two daemons get the same calls at the same pace. All that they do meanwhile counts, the
throttled recomputation included.

One daemon has a short session and one a long one, and each gets 300 calls, five a second. A call is
two hook payloads and two transcript lines. Recomputation is held to 2% of the daemon's time, so the
measured minute may contain none for the long session.
"""

import time

from harness import Daemon, Figure, Session

EARLY, LATE = 200, 20_000
CALLS = 300
PAUSE_SECONDS = 0.2


def measure(wheel):
    with wheel.recording_home() as young, wheel.recording_home() as old:
        sessions, daemons = [Session(young), Session(old)], [Daemon(young), Daemon(old)]
        for session, middle in zip(sessions, (EARLY, LATE), strict=True):
            session.fast_forward(middle - CALLS // 2)
            # One that came as a backlog is loaded again by its next live event.
            session.call()
            session.wait_until_recorded()
        before = [daemon.cpu_seconds() for daemon in daemons]
        for _ in range(CALLS):
            for session in sessions:
                session.call()
                time.sleep(PAUSE_SECONDS / 2)
        spent = [d.cpu_seconds() - then for d, then in zip(daemons, before, strict=True)]
        for session in sessions:
            session.wait_until_recorded()
        memory = daemons[1].resident_mb()
    early, late = (1000 * seconds / CALLS for seconds in spent)
    beside = f"{late:.1f} ms of CPU a call against {early:.1f} ms; the daemon holds {memory:.0f} MB"
    yield Figure(f"call {LATE:,} over call {EARLY}", late / early, "×", 1.5, beside)

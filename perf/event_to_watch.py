"""From the start of a hook until `watch` has written its call, to a terminal and as JSON.

100 calls are made at uneven intervals.
"""

import os
import pty
import random
import select
import subprocess
import termios
import time
from contextlib import contextmanager

from harness import Figure, Session, milliseconds, percentile

CALLS = 100
EARLIER_CALLS = 200
# Uneven, so that the calls do not fall in step with anyone's timers.
PAUSE_SECONDS = (0.05, 0.25)


@contextmanager
def watching(home, *options):
    """Run `watch` in a terminal of 120 by 40, and yield its output."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([home.command, "watch", *options], env=home.env, **streams) as process:
        os.close(theirs)
        try:
            yield ours
        finally:
            process.kill()
            os.close(ours)


def read_until(terminal, text):
    written, deadline = b"", time.monotonic() + 30
    while text.encode() not in written:
        left = deadline - time.monotonic()
        assert left > 0 and select.select([terminal], [], [], left)[0], f"watch never showed {text}"
        written += os.read(terminal, 1 << 16)


def read_for(terminal, seconds):
    deadline = time.monotonic() + seconds
    while select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
        os.read(terminal, 1 << 16)


def timed_call(session, terminal):
    pre, post, lines = session.next_call()

    def fire_and_see():
        session.fire(pre)
        read_until(terminal, f"part_{session.calls}.py")

    took = milliseconds(fire_and_see)
    session.finish_call(post, lines)
    read_for(terminal, random.uniform(*PAUSE_SECONDS))
    return took


def measure(wheel):
    with wheel.recording_home() as home:
        session = Session(home)
        session.fast_forward(EARLIER_CALLS)
        for form, options in (("screen", ()), ("--json", ("--json",))):
            with watching(home, *options) as terminal:
                read_until(terminal, session.id[:8])
                times = [timed_call(session, terminal) for _ in range(CALLS)]
            beside = f"p50 {percentile(times, 0.5):.0f} ms, max {max(times):.0f} ms"
            yield Figure(f"p95, {form}", percentile(times, 0.95), " ms", 250, beside)

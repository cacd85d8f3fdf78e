"""From the start of a hook until a reader of the store sees its call, beside the hook alone.

200 calls go through the registered hook command at uneven intervals. Each is timed until a separate
reader counts it in SQLite, without asking the daemon to catch up.
"""

import random
import time

from harness import Figure, Session, milliseconds, percentile

CALLS = 200
# Uneven, so that the calls do not fall in step with the daemon's timers.
PAUSE_SECONDS = (0.02, 0.12)


def wait_for(stored_calls, count):
    deadline = time.monotonic() + 30
    while stored_calls() < count:
        assert time.monotonic() < deadline, "the call never reached the store"
        time.sleep(0.001)


def timed_call(session, stored_calls):
    pre, post, lines = session.next_call()
    in_hook = milliseconds(lambda: session.fire(pre))
    in_daemon = milliseconds(lambda: wait_for(stored_calls, session.calls))
    session.finish_call(post, lines)
    time.sleep(random.uniform(*PAUSE_SECONDS))
    return in_hook, in_hook + in_daemon


def measure(wheel):
    with wheel.recording_home() as home:
        session = Session(home)
        with session.stored_calls() as stored_calls:
            timed = [timed_call(session, stored_calls) for _ in range(CALLS)]
    hook, whole = zip(*timed, strict=True)
    beside = (
        f"p50 {percentile(whole, 0.5):.0f} ms, max {max(whole):.0f} ms; "
        f"the hook alone has p95 {percentile(hook, 0.95):.1f} ms"
    )
    yield Figure("p95", percentile(whole, 0.95), " ms", 100, beside)

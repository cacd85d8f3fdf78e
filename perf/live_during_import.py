"""From the start of a hook until its call is in the store, while 500 MB are being imported.

It is timed as in hook_to_store.py, for as long as the import runs.
"""

from harness import Figure, Session, importing, percentile
from history import generated
from hook_to_store import timed_call


def measure(wheel):
    with generated(500) as (logs, _), wheel.recording_home() as home:
        session, whole = Session(home), []
        with session.stored_calls() as stored_calls, importing(home, logs) as command:
            while command.poll() is None:
                whole.append(timed_call(session, stored_calls)[1])
    beside = f"p50 {percentile(whole, 0.5):.0f} ms, max {max(whole):.0f} ms, of {len(whole)} calls"
    yield Figure("p95", percentile(whole, 0.95), " ms", 250, beside)

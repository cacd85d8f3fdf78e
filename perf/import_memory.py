"""The peak memory of an import, at 500 MB of logs and at 5 GB.

The resident memory of the command, the daemon and its workers is added up every 50 ms, so pages
that they share count once for each. It needs 8 GB of temporary disk space.
"""

import time

from harness import Daemon, Figure, check_totals, importing, resident_mb
from history import generated

SAMPLE_SECONDS = 0.05


def peak_mb(wheel, megabytes):
    """Return the peak memory of the command, the daemon and its workers together."""
    with generated(megabytes) as (logs, totals), wheel.recording_home() as home:
        daemon, peak = Daemon(home), 0
        with importing(home, logs) as command:
            while command.poll() is None:
                peak = max(peak, resident_mb(command.pid) + daemon.resident_mb())
                time.sleep(SAMPLE_SECONDS)
        check_totals(home, totals)
    return peak, f"{totals['bytes'] / 1e6:,.0f} MB in {totals['sessions']:,} sessions"


def measure(wheel):
    small, beside = peak_mb(wheel, 500)
    yield Figure("at 500 MB", small, " MB", 300, beside)
    large, beside = peak_mb(wheel, 5_000)
    yield Figure("at 5 GB", large, " MB", 300, f"{beside}; {large / small:.2f}× that at 500 MB")

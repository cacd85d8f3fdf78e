"""`whatif` with every lever over 1,000 sessions, beside a report of ccusage on their logs.

The median of 5, in turn. With CTX_PERF_LOGS it also times that folder, which holds `projects/`.
"""

import os
from contextlib import nullcontext
from statistics import median

from harness import Figure, interleaved, run_ms
from history import generated
from history.peers import CCUSAGE, REPORT, home_with
from rig.packages import NODE

MEGABYTES = 540
ROUNDS = 5


def measure(wheel):
    NODE.install()
    CCUSAGE.install()
    real = os.environ.get("CTX_PERF_LOGS")
    for source in (generated(MEGABYTES), *([nullcontext((real, None))] if real else [])):
        with source as (logs, _), home_with(wheel, logs) as home:
            home.run("import", timeout=900)
            yield from _figures(wheel, home)


def _figures(wheel, home):
    arms = ((wheel.command, "whatif"), (wheel.command, "advise"), REPORT)
    timings = interleaved(ROUNDS, *(lambda arm=arm: run_ms(home, *arm) for arm in arms))
    whatif, advise, theirs = map(median, timings)
    sessions = home.json("whatif", "--cache", "1h")["sessions"]
    for name, ours in (("whatif", whatif), ("advise", advise)):
        beside = f"{ours / 1000:.2f} s against {theirs / 1000:.2f} s, for {sessions:,} sessions"
        yield Figure(f"{name} over a ccusage report", ours / theirs, "×", 3, beside)

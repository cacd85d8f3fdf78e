"""Odd values in records of real shape, carried through to every question. It runs the checkout."""

import random
import time
import traceback

from harness import Figure
from oddities import MADE_UP, faults_in_using, recorded, write_odd_sessions
from recording import QuickHome

SECONDS = 90


def measure(_wheel):
    faults, seed, began = {}, 0, time.monotonic()
    sources = [*MADE_UP, recorded()]
    while time.monotonic() - began < SECONDS:
        seed += 1
        with QuickHome() as home:
            try:
                logs = write_odd_sessions(home, random.Random(seed), sources)
                found = faults_in_using(home, logs)
            except Exception:  # noqa: BLE001 (it is what is looked for)
                found = [traceback.format_exc()]
        faults |= {fault.splitlines()[-1][:300]: seed for fault in found}
    beside = f"in {seed * len(sources)} sessions, with seeds 1 to {seed} {faults or ''}"
    yield Figure("kinds of fault", len(faults), "", 0, beside)

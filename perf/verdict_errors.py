"""How often verdicts are wrong, and how often they find a saving, on real runs' noise.

Give CTX_PERF_RUNS a file that `bench judge` reads, with a baseline called `control`. Each
benchmark draws its tasks from that arm, and deals each task's runs to the two sides at random. The
arm's costs are then scaled, and failures are added. It is judged at its planned looks, as `bench
run` does, and once at the end, as `bench judge` does. The worse of the two counts.
"""

import csv
import os
from collections import defaultdict
from dataclasses import replace
from math import sqrt
from statistics import fmean, median, stdev

from harness import Figure
from simulated import World

BENCHMARKS = 2_000
SHAPES = ((10, 4), (5, 4), (1, 4), (1, 20))
"""Tasks and repeats. The targets are for the first."""
# Each case has the most that may be called improved or, if negative, the least.
CASES = {
    "identical arms": (World(), 5),
    "identical arms, 10% of gates flaky": (World(flaky=0.1), 5),
    "10% cheaper": (World(saving=0.1), -55),
    "25% cheaper": (World(saving=0.25), None),
    "25% cheaper, 10% of gates flaky": (World(saving=0.25, flaky=0.1), -70),
    "50% cheaper, 10% of gates flaky": (World(saving=0.5, flaky=0.1), None),
    "25% cheaper, failures from 10% to 35%": (World(saving=0.25, flaky=0.1, arm_fails=0.35), 10),
    "10% cheaper, but 1 run in 10 costs 2.5 times": (World(saving=0.1, runaways=(0.1, 2.5)), 5),
    "10% cheaper, but 1 run in 13 costs 3 times": (World(saving=0.1, runaways=(0.075, 3)), 5),
    "10% cheaper, but 1 run in 20 costs 4 times": (World(saving=0.1, runaways=(0.05, 4)), 5),
}


def measure(_wheel):
    if not (file := os.environ.get("CTX_PERF_RUNS")):
        print("  skipped: set CTX_PERF_RUNS to a file of real runs")
        return
    real = _costs_by_task(file)
    spreads = [stdev(costs) / fmean(costs) for costs in real]
    pooled = sqrt(fmean(each**2 for each in spreads))
    runs = sum(map(len, real))
    print(f"  {runs} runs vary by {median(spreads):.0%} in the median task, {pooled:.0%} pooled")
    for name, (case, target) in CASES.items():
        worlds = [replace(case, tasks=t, repeats=r, real=real) for t, r in SHAPES]
        rates = [world.verdict_rates(BENCHMARKS) for world in worlds]
        at_end = replace(worlds[0], stops_early=False).verdict_rates(BENCHMARKS)["improved"]
        beside = "; ".join(
            f"{t}×{r}: {each['improved']:.1%} improved, {each['regressed']:.1%} regressed, "
            f"{each['used']:.0%} of the runs"
            for (t, r), each in zip(SHAPES, rates, strict=True)
        )
        both = (100 * rates[0]["improved"], 100 * at_end)
        beside += f"; with no early look {at_end:.1%}"
        if target is None:
            print(f"          {name}\n          {beside}")
        elif target > 0:
            yield Figure(f"{name}: called improved", max(both), "%", target, beside)
        else:
            yield Figure(f"{name}: not called improved", 100 - min(both), "%", 100 + target, beside)


def _costs_by_task(file):
    tasks = defaultdict(list)
    with open(file, encoding="utf-8-sig", newline="") as rows:
        for row in csv.DictReader(rows):
            if row["arm"] == "control":
                tasks[row["task"]].append(float(row["cost_usd"]))
    return [costs for costs in tasks.values() if len(costs) > 1]

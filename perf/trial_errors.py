"""How often a trial's verdict is wrong, and how soon it is right, on resampled real costs.

CTX_PERF_LOGS is a folder of logs. Its Claude Code sessions are drawn with their projects and
first models, and a cost that is a lower bound is taken as it stands. CTX_PERF_RUNS is a CSV file
with the columns `task`, `arm` and `cost_usd`. Its `control` runs are drawn, with tasks as projects.

A trial draws with replacement, tosses a coin, and multiplies the on side's cost by the case's
factor. It looks after every toss, and stops at `improved` or `regressed`. It has no earlier
sessions unless that is said.
"""

import csv
import math
import os
import random
from collections import Counter
from contextlib import closing
from statistics import median

from ctxstats.queries.compare import load_population
from ctxstats.queries.trials import kind_of
from ctxstats.stats.cohort_intervals import any_time_deviations, estimate
from ctxstats.stats.cohort_tosses import Spend, Tosses
from ctxstats.stats.cohort_trial import trial_result
from ctxstats.stats.cohort_usual_cost import Kind
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from harness import Figure

TRIALS, TOSSES = 1000, 1000
SAVING_TRIALS, SAVING_TOSSES = 100, 20_000
EARLIER = 100
RUNAWAYS = ((0.9, 0.05, 5), (0.9, 0.02, 10), (0.7, 0.05, 10))
"""The factor as a rule, the share of runaways, and their further factor. Each mean is over 1."""
_FEWEST_DEVIATIONS = min(map(any_time_deviations, range(1, 1000)))


def measure(wheel):
    if folder := os.environ.get("CTX_PERF_LOGS"):
        yield from figures("sessions", logged_sessions(wheel, folder))
    else:
        print("  skipped: set CTX_PERF_LOGS to a folder of logs")
    if path := os.environ.get("CTX_PERF_RUNS"):
        yield from figures("runs", control_runs(path))
    else:
        print("  skipped: set CTX_PERF_RUNS to a CSV file of runs")


def logged_sessions(wheel, folder):
    with wheel.home() as home:
        home.run("import", folder)
        with closing(open_for_reading(home.paths.database)) as db:
            sessions = [each.report.session for each in load_population(db, Filters()).candidates]
            own = [s for s in sessions if s.client == "claude-code" and s.cost_usd]
            return [(kind_of(db, session), session.cost_usd) for session in own]


def control_runs(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["arm"] == "control"]
    return [(Kind(project=row["task"]), float(row["cost_usd"])) for row in rows]


def figures(name, costs):
    name = f"{len(costs)} {name}"
    same = verdict_shares(costs, 1, 0, 1)
    beside = f"improved {same['improved']:.1f}%, regressed {same['regressed']:.1f}%; "
    beside += "; ".join(
        f"median tosses for a {saving:.0%} saving: {tosses_to_credit(costs, saving, 0):g}, "
        f"or {tosses_to_credit(costs, saving, EARLIER):g} after {EARLIER} earlier sessions"
        for saving in (0.3, 0.1)
    )
    wrong = same["improved"] + same["regressed"]
    yield Figure(f"{name}, identical sides called different", wrong, "%", 5, beside)
    for factor, share, times in RUNAWAYS:
        credited = verdict_shares(costs, factor, share, times)["improved"]
        beside = f"{factor} times the cost, and {share:.0%} of sessions {times} times that"
        yield Figure(f"{name}, runaways called improved", credited, "%", 5, beside)


def verdict_shares(costs, *case):
    verdicts = Counter(trial(costs, seed, TOSSES, 0, *case)[0] for seed in range(TRIALS))
    return Counter({verdict: 100 * count / TRIALS for verdict, count in verdicts.items()})


def tosses_to_credit(costs, saving, earlier):
    ends = (trial(costs, seed, SAVING_TOSSES, earlier, 1 - saving) for seed in range(SAVING_TRIALS))
    return median(count if verdict == "improved" else math.inf for verdict, count in ends)


def trial(costs, seed, limit, earlier, factor, runaways=0, times=1):
    """Return a trial's first verdict, and the tosses that it took."""
    dice, tosses = random.Random(seed), Tosses()
    for kind, usd in dice.choices(costs, k=earlier):
        tosses.add(Spend(kind, None, [usd]))
    while tosses.count < limit:
        (kind, usd), is_on = dice.choice(costs), dice.random() < 0.5
        if is_on:
            usd *= factor * (times if dice.random() < runaways else 1)
        tosses.add(Spend(kind, is_on, [usd]))
        if stands_out(tosses) and (verdict := trial_result(tosses).verdict) != "inconclusive":
            return verdict, tosses.count
    return "inconclusive", limit


def stands_out(tosses):
    """Return whether the sides may differ enough for a verdict. It spares most looks their time."""
    on, off = (estimate(side.relative) for side in tosses.sides[tosses.adjustment])
    if not (on and off):
        return False
    variance = on.variance / on.value**2 + off.variance / off.value**2
    return math.log(on.value / off.value) ** 2 >= _FEWEST_DEVIATIONS**2 * variance

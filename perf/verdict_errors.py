"""How often verdicts are wrong, in a seeded simulation: identical arms, then a true saving.

It judges 1,000 benchmarks for each of 14 designs (1 to 5 tasks of very different sizes, 3 to 20
repeats, 1 or 3 arms) under four kinds of noise. With identical arms, a benchmark is wrong if any
arm gets the verdict, and the worst design counts.
"""

from itertools import product
from statistics import fmean

from harness import Figure
from simulated import World

BENCHMARKS = 1000
SHAPES = ((1, 3), (1, 5), (1, 10), (1, 20), (3, 3), (5, 3), (5, 10))
"""Tasks and repeats."""
NOISES = {
    "12% noise": {},
    "5% runaways": {"runaways": 0.05},
    "10% flaky gate": {"flaky": 0.1},
    "both": {"runaways": 0.05, "flaky": 0.1},
}


def measure(_wheel):
    for name, noise in NOISES.items():
        worlds = [World(*shape, arms, **noise) for shape, arms in product(SHAPES, (1, 3))]
        rates = [world.verdict_rates(BENCHMARKS) for world in worlds]
        improved, regressed = ([100 * r[kind] for r in rates] for kind in ("improved", "regressed"))
        beside = (
            f"mean {fmean(improved):.1f}% over {len(worlds)} designs; regressed: worst "
            f"{max(regressed):.1f}%, mean {fmean(regressed):.1f}%; a true 10% saving is found: "
            + ", ".join(f"{_found(pairs, noise):.0%} at {pairs}" for pairs in (3, 10, 20, 40))
            + " pairs"
        )
        yield Figure(f"identical arms called improved, {name}", max(improved), "%", 5, beside)


def _found(pairs, noise):
    return World(repeats=pairs, saving=0.1, **noise).verdict_rates(BENCHMARKS)["improved"]

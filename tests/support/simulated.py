"""Made-up benchmarks whose truth is known, judged by the real rules."""

import random
from collections import Counter
from dataclasses import dataclass
from math import exp

from ctxstats.stats.arms import group_by_task, pairs_by_arm
from ctxstats.stats.results import BASELINE, Run
from ctxstats.stats.verdicts import decide


@dataclass(frozen=True)
class World:
    tasks: int = 1
    repeats: int = 3
    arms: int = 1
    saving: float = 0
    """Every arm's true one."""
    noise: float = 0.12
    runaways: float = 0
    """Share of runs that lose their way, and cost two to five times as much."""
    flaky: float = 0
    """Share of runs that fail the gate by chance, in any arm."""

    def runs(self, dice):
        for task in range(self.tasks):
            size = exp(dice.gauss(-1, 1))
            for arm in (BASELINE, *map(str, range(self.arms))):
                usual = size if arm == BASELINE else size * (1 - self.saving)
                for repeat in range(self.repeats):
                    cost = usual * exp(dice.gauss(0, self.noise))
                    if dice.random() < self.runaways:
                        cost *= dice.uniform(2, 5)
                    yield Run(
                        task=str(task),
                        arm=arm,
                        repeat=repeat,
                        passed=dice.random() >= self.flaky,
                        readings={"usage.api_cost_usd": cost},
                    )

    def verdict_rates(self, benchmarks):
        """For each verdict, the share of benchmarks in which any arm got it."""
        dice, seen = random.Random(repr(self)), Counter()
        for _ in range(benchmarks):
            arms = pairs_by_arm(list(self.runs(dice))).values()
            seen.update({decide(group_by_task(pairs, "cost", self.arms)).verdict for pairs in arms})
        return Counter({verdict: n / benchmarks for verdict, n in seen.items()})

"""Benchmarks whose truth is known, judged by the real rules at their planned looks."""

import random
from collections import Counter
from dataclasses import dataclass, field
from math import exp

from ctxstats.stats.arms import group_by_task, pairs_by_arm
from ctxstats.stats.results import BASELINE, Run, Verdict
from ctxstats.stats.verdicts import decide, planned_looks


@dataclass(frozen=True)
class World:
    tasks: int = 1
    repeats: int = 3
    arms: int = 1
    saving: float = 0
    """Every arm's, as a rule."""
    runaways: tuple[float, float] = (0, 1)
    """The share of an arm's runs that lose their way, and how many times as much those cost."""
    flaky: float = 0
    """The share of runs that fail the gate by chance."""
    arm_fails: float | None = None
    """The same for an arm, if it differs."""
    noise: float = 0.2
    real: list[list[float]] | None = field(default=None, repr=False)
    """Each real task's costs, which are drawn from in place of made-up noise."""
    stops_early: bool = field(default=True, repr=False)

    def costs(self, dice):
        """Yield enough costs of each task for every side. Real ones repeat only if too few."""
        count = self.repeats * (1 + self.arms)
        for real in dice.sample(self.real, self.tasks) if self.real else [None] * self.tasks:
            if real:
                yield (
                    dice.sample(real, count) if count <= len(real) else dice.choices(real, k=count)
                )
            else:
                size = exp(dice.gauss(-1, 1))
                yield [size * exp(dice.gauss(0, self.noise)) for _ in range(count)]

    def runs(self, dice):
        for task, costs in enumerate(self.costs(dice)):
            for arm in (BASELINE, *map(str, range(self.arms))):
                for repeat in range(1, self.repeats + 1):
                    cost, fails = costs.pop(), self.flaky
                    if arm != BASELINE:
                        share, times = self.runaways
                        cost *= (1 - self.saving) * (times if dice.random() < share else 1)
                        fails = fails if self.arm_fails is None else self.arm_fails
                    yield Run(
                        task=str(task),
                        arm=arm,
                        repeat=repeat,
                        passed=dice.random() >= fails,
                        readings={"usage.api_cost_usd": cost},
                    )

    def _judge(self, pairs):
        """Return an arm's verdict, and the share of its planned pairs that it ran."""
        for look in planned_looks(self.tasks, self.repeats) if self.stops_early else ():
            so_far = [pair for pair in pairs if pair.arm.repeat <= look]
            verdict = decide(group_by_task(so_far, "cost", self.arms, is_early=True)).verdict
            if verdict is not Verdict.INCONCLUSIVE:
                return verdict, look / self.repeats
        return decide(group_by_task(pairs, "cost", self.arms)).verdict, 1

    def verdict_rates(self, benchmarks):
        """The share of benchmarks in which any arm got each verdict, and of the runs `used`."""
        dice, seen = random.Random(repr(self)), Counter()
        for _ in range(benchmarks):
            found = [self._judge(pairs) for pairs in pairs_by_arm(list(self.runs(dice))).values()]
            seen.update({verdict for verdict, _ in found})
            seen["used"] += sum(used for _, used in found) / self.arms
        return Counter({key: n / benchmarks for key, n in seen.items()})

"""The order of a benchmark's runs."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxstats.bench.suite import Arm, Task
from ctxstats.stats.results import BASELINE

DISCOVERY = 0
"""The repeat that a generated plugin is made from. It counts in no comparison."""


class Slot(NamedTuple):
    repeat: int
    task: str
    arm: str


class Round(NamedTuple):
    """One task, by the baseline and each arm, one straight after another."""

    repeat: int
    task: Task
    arms: list[Arm]

    @property
    def slots(self) -> list[Slot]:
        return [Slot(self.repeat, self.task.id, arm.name) for arm in self.arms]


def rounds(tasks: Sequence[Task], arms: Sequence[Arm], repeats: int) -> list[Round]:
    """Every task once before any twice, so that a benchmark that stops early is still even."""
    return [
        Round(repeat, task, _order(arms, repeat - 1 + number))
        for repeat in range(1, repeats + 1)
        for number, task in enumerate(tasks if arms else ())
    ]


def discovery_rounds(tasks: Sequence[Task], arms: Sequence[Arm]) -> list[Round]:
    needed = any(arm.generated for arm in arms)
    return [Round(DISCOVERY, task, [Arm(name=BASELINE)]) for task in tasks if needed]


def _order(arms: Sequence[Arm], turn: int) -> list[Arm]:
    """The second to run finds a warm cache, so an arm is before and after the baseline in turn."""
    first = turn // 2 % len(arms)
    order = [Arm(name=BASELINE), *arms[first:], *arms[:first]]
    return order[::-1] if turn % 2 else order

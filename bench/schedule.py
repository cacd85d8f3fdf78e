"""The order of a benchmark's runs."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxstats.bench.suite import Arm, Task
from ctxstats.stats.results import BASELINE

DISCOVERY = 0
"""The repeat that a generated plugin is made from. It counts in no comparison."""


class Slot(NamedTuple):
    """The identity of one run."""

    repeat: int
    task: str
    arm: str


class Round(NamedTuple):
    """One task, run by the baseline and by each arm in immediate succession."""

    repeat: int
    task: Task
    arms: list[Arm]

    @property
    def slots(self) -> list[Slot]:
        return [Slot(self.repeat, self.task.id, arm.name) for arm in self.arms]


def rounds(tasks: Sequence[Task], arms: Sequence[Arm], repeats: int) -> list[Round]:
    """Return the rounds in order: every task once before any twice, so an early stop is even."""
    return [
        Round(repeat, task, _order(arms, repeat - 1 + number))
        for repeat in range(1, repeats + 1)
        for number, task in enumerate(tasks if arms else ())
    ]


def discovery_rounds(tasks: Sequence[Task], arms: Sequence[Arm]) -> list[Round]:
    """Return one baseline round for each task, if an arm's plugin is to be generated."""
    needed = any(arm.generated for arm in arms)
    return [Round(DISCOVERY, task, [Arm(name=BASELINE)]) for task in tasks if needed]


def _order(arms: Sequence[Arm], number: int) -> list[Arm]:
    """Order a round's arms so that each alternates before and after the baseline.

    Whichever runs second finds a warm prompt cache.
    """
    first = number // 2 % len(arms)
    order = [Arm(name=BASELINE), *arms[first:], *arms[:first]]
    return order[::-1] if number % 2 else order

"""Add up a trial's coin tosses, each relative to what its kind of session usually costs.

The usual cost comes only from sessions that started before the toss. The coin can't have changed
it, so a poor prediction adds noise but favours neither side.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from .cohort_sums import Moments
from .cohort_usual_cost import Kind, Usual, UsualCosts

# A fair coin splits a model's sessions more unevenly than this about once in a hundred.
_MAX_SPLIT_DEVIATIONS = 2.6


class Spend(NamedTuple):
    """What the sessions of one coin toss cost, or one session outside the trial."""

    kind: Kind
    is_on: bool | None
    """None outside the trial."""
    exact: Sequence[float]
    """Each session's dollars."""
    lower_bounds: Sequence[float] = ()


class Adjustment(StrEnum):
    """Which differences between sessions are taken out of a trial's noise."""

    NONE = "none"
    PROJECT = "project"
    """With the client, and whether it ran headless."""
    PROJECT_AND_MODEL = "project_and_model"


@dataclass
class Side:
    """One side's sums. Each is of dollars over usual dollars."""

    relative: Moments = field(default_factory=Moments)
    """The exact costs, scaled so that each kind of session weighs about the same."""
    exact: Moments = field(default_factory=Moments)
    lower_bounds: Moments = field(default_factory=Moments)
    usual_usd: float = 0
    """The usual cost of one session for each toss."""

    def add(self, spend: Spend, usual: Usual) -> None:
        self.usual_usd += usual.usd
        if spend.exact:
            usd, expected = sum(spend.exact), len(spend.exact) * usual.usd
            self.exact.add(usd, expected)
            self.relative.add(usd / usual.scale, expected / usual.scale)
        if spend.lower_bounds:
            self.lower_bounds.add(sum(spend.lower_bounds), len(spend.lower_bounds) * usual.usd)

    @property
    def usd(self) -> float:
        """All its dollars. Lower bounds count for at least as much as the exact costs suggest."""
        suggested = self.lower_bounds.below * (self.exact.value or 0)
        return self.exact.above + max(self.lower_bounds.above, suggested)


class Tosses:
    """A trial's sums under each adjustment. Add the spends in the order in which they started."""

    def __init__(self, *, changes_model: bool = False) -> None:
        self.sides = {adjustment: (Side(), Side()) for adjustment in Adjustment}
        """The on side, then the off side."""
        self.count = 0
        self._changes_model = changes_model
        self._usual = UsualCosts()
        self._kinds: set[Kind] = set()
        self._models: Counter[tuple[str | None, bool]] = Counter()

    def add(self, spend: Spend) -> None:
        kind, costs = spend.kind, (*spend.exact, *spend.lower_bounds)
        if spend.is_on is not None:
            self.count += 1
            self._kinds.add(kind)
            self._models[kind.model, spend.is_on] += 1
            for adjustment, usual in (
                (Adjustment.NONE, Usual(1, 1)),
                (Adjustment.PROJECT, self._usual.of(kind, by_model=False)),
                (Adjustment.PROJECT_AND_MODEL, self._usual.of(kind, by_model=True)),
            ):
                if usual:
                    self.sides[adjustment][not spend.is_on].add(spend, usual)
        self._usual.add(kind, sum(costs), len(costs))

    @property
    def adjustment(self) -> Adjustment:
        """The fullest adjustment that the coin can't have affected, and that changes anything."""
        if not (self._changes_model or self._models_follow_the_coin()):
            return Adjustment.PROJECT_AND_MODEL if len(self._kinds) > 1 else Adjustment.NONE
        projects = {kind._replace(model=None) for kind in self._kinds}
        return Adjustment.PROJECT if len(projects) > 1 else Adjustment.NONE

    def _models_follow_the_coin(self) -> bool:
        """Return whether one side starts on some model more often than chance would explain."""
        splits = ((n, self._models[model, not is_on]) for (model, is_on), n in self._models.items())
        return any((a - b) ** 2 > _MAX_SPLIT_DEVIATIONS**2 * (a + b) for a, b in splits)

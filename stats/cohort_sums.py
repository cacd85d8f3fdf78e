"""The counts and sums that describe two cohorts. SQLite and ClickHouse can both supply them.

Every figure is a quotient of two sums. For a mean, each session adds 1 to the denominator.
"""

from enum import StrEnum

from msgspec import Struct

from ..signals.gaps import Reason


class Moments(Struct):
    """The sums for one figure, over independent units: sessions or, in a trial, coin tosses.

    `above` is the numerator and `below` the denominator, as in the team's ClickHouse columns.
    """

    n: int = 0
    above: float = 0
    below: float = 0
    above_squared: float = 0
    below_squared: float = 0
    products: float = 0
    estimated: int = 0
    """How many of the units hold an estimate."""

    def add(self, above: float, below: float, estimated: bool = False) -> None:
        self.n += 1
        self.above += above
        self.below += below
        self.above_squared += above * above
        self.below_squared += below * below
        self.products += above * below
        self.estimated += estimated

    @property
    def value(self) -> float | None:
        return self.above / self.below if self.below else None


class Cohort(Struct, kw_only=True):
    label: str
    sessions: int = 0
    units: int = 0
    first_at: float | None = None
    last_at: float | None = None
    projects: dict[str, int] = {}
    """The number of sessions in each project. `models` and `clients` are alike."""
    models: dict[str, int] = {}
    clients: dict[str, int] = {}
    degraded: int = 0
    """Sessions in degraded mode, which are left out of the routing figures."""
    erring: int = 0
    """Sessions with a high plugin error rate, which are left out of the quality figures."""
    unpriced: int = 0
    """Sessions whose cost is unknown or a lower bound, which are left out of dollar figures."""
    unpriced_usd: float = 0
    """What is known of those sessions' own cost."""
    lower_bound_reasons: list[Reason] = []
    figures: dict[str, Moments] = {}


class Split(StrEnum):
    PLUGIN = "plugin"
    DATE = "date"
    TAG = "tag"
    MODEL = "model"
    HANDOFF = "handoff"
    TRIAL = "trial"


class LeftOut(StrEnum):
    HELPER = "helper"
    """Run by a benchmark or a plugin, and not by a person."""
    EMPTY = "empty"
    NEITHER = "neither"
    UNMATCHED = "unmatched"
    """The other cohort has no session of its client and model."""
    NO_INVENTORY = "no_inventory"
    """The plugin leaves no trace in a log, and nothing else says whether it was on."""
    STRAYED = "strayed"
    """Some of it ran outside its trial, or on the other side."""


class Fit(Struct):
    """The pack precision and recall of the sessions that used one strategy."""

    sessions: int
    precision: Moments
    recall: Moments


class Cohorts(Struct, kw_only=True):
    """Both sides of a comparison, and the sessions that are in neither."""

    split: Split
    subject: str
    arm: Cohort
    baseline: Cohort
    left_out: dict[LeftOut, int] = {}
    crossed: int = 0
    """Sessions on a trial's off side in which the plugin was seen anyway."""
    unseen: int = 0
    """Sessions on a trial's on side in which the plugin was not seen."""

    def sums(self, figure: str) -> list[Moments]:
        return [side.figures.get(figure) or Moments() for side in (self.arm, self.baseline)]

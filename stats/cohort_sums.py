"""All that a comparison needs to know of two cohorts: counts and sums, which any database can give.

Every figure is a quotient of two sums. A mean has 1 below the line for each session.
"""

from enum import StrEnum

from ctxstats.signals.gaps import Reason
from msgspec import Struct


class Moments(Struct):
    """Sums over independent units: sessions or, in a trial, coin tosses."""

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
    """Sessions by project; likewise below."""
    models: dict[str, int] = {}
    clients: dict[str, int] = {}
    degraded: int = 0
    """Left out of the routing figures."""
    erring: int = 0
    """Left out of the quality figures, for their plugin error rate."""
    unpriced: int = 0
    """Left out of the dollar figures, since their cost is unknown or only a lower bound."""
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
    STRAYED = "strayed"
    """Some of it ran outside its trial, or on the other side."""


class Fit(Struct):
    """Of the sessions that used one pack strategy."""

    sessions: int
    precision: Moments
    recall: Moments


class Cohorts(Struct, kw_only=True):
    split: Split
    subject: str
    arm: Cohort
    baseline: Cohort
    left_out: dict[LeftOut, int] = {}
    crossed: int = 0
    """Sessions of a trial's off side in which the plugin shows all the same."""
    unseen: int = 0
    """Those of its on side in which it does not."""

"""What `advise` concludes from many sessions."""

from ctxstats.signals.gaps import Reason
from ctxstats.signals.habits import Habit
from msgspec import Struct


class Advice(Struct, kw_only=True):
    """One kind of waste, over all the sessions that had it."""

    kind: str
    """A habit, or a kind of finding."""
    what: str
    action: str
    sessions: int
    unpriced_sessions: int
    cost_usd: float | None
    """Over the sessions that have a price; None if none has."""
    calls: int | None = None
    tokens: int | None = None
    worst_session: str
    worst: str | None = None
    """What was found in that session."""
    has_recipe: bool = False


class Ranking(Struct, kw_only=True):
    sessions: int
    cost_usd: float | None
    lower_bound: bool
    lower_bound_reasons: list[Reason]
    advice: list[Advice]
    trivial: int
    """How many more kinds were too small to mention."""


class Weighed(Struct, kw_only=True):
    """A recipe's own cost beside the waste that it aims at, over the same sessions."""

    habit: Habit
    what: str
    text: str
    tokens: int
    cost_usd: float | None
    waste_tokens: int
    waste_usd: float | None


class Generated(Struct, kw_only=True):
    """A plugin. With no recipes there is none, and nothing was written."""

    recipes: list[Weighed]
    tokens: int
    """Estimated: what it adds to a context, with the client's frame around it."""
    text: str
    cost_usd: float | None
    """What those tokens would have cost the sessions that it was made from."""
    waste_usd: float | None
    left_out: list[Weighed]
    """Recipes that would have cost more than their waste did."""

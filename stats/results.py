"""The types of a benchmark's runs and results. `aggregate.json` is an `Aggregate`."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from ..signals.gaps import Reason

BASELINE = "baseline"


class Run(Struct, kw_only=True):
    """One task, done once by one arm. Its amounts include its failed attempts."""

    task: str
    arm: str
    repeat: int
    outside_failure: str | None = None
    """`login`, `rate_limit`, `overload`, `network` or `client`: its pair is then left out."""
    model: str | None = None
    """The model of its first turn. A pair whose models differ is left out."""
    timed_out: bool = False
    attempts: int = 1
    sessions: int = 1
    """How many sessions it billed. A retry that resumes its session adds none."""
    passed: bool = False
    """Whether it passed the gate at any attempt."""
    tests_passed: int | None = None
    tests_total: int | None = None
    seconds: float | None = None
    prompts: int | None = None
    tool_calls: int | None = None
    first_edit_seconds: float | None = None
    plugin_tokens: int = 0
    """Tokens of the plugin's own model and helper sessions, which no session signal includes."""
    plugin_usd: float | None = 0
    plugin_ran: bool | None = None
    """Whether the plugin was seen to run. None if the arm has nothing that could be seen."""
    readings: dict[str, float] = {}
    """Each numeric signal that has a value, by id. Lower bounds are left out."""
    measures: dict[str, float] = {}
    """For a run that was made elsewhere: its further columns."""
    lower_bound: bool | None = None
    """Whether it may have cost more than is known. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []


class Spread(Struct, kw_only=True):
    """Statistics of the arm minus the baseline, over pairs. A field is None with too few pairs."""

    n: int
    mean: float | None = None
    median: float | None = None
    min: float | None = None
    max: float | None = None
    stdev: float | None = None
    ci95: tuple[float, float] | None = None
    baseline_mean: float | None = None
    arm_mean: float | None = None
    reason: str | None = None
    """Why there is no value or no interval, or what limits it."""


class Verdict(StrEnum):
    IMPROVED = "improved"
    REGRESSED = "regressed"
    NEUTRAL = "neutral"
    INCONCLUSIVE = "inconclusive"


class Effect(Struct, kw_only=True):
    """The change in the named measure, as a share of the baseline's: -0.1 is a saving of 10%."""

    n: int
    change: float | None = None
    interval: tuple[float, float] | None = None
    confidence: float = 0.95
    """The interval's level. It is above 95% where several arms share the 5% risk."""


class Quality(Struct):
    """The arm's pass rate less the baseline's, over all pairs: -0.1 is ten points fewer."""

    change: float
    interval: tuple[float, float]
    possible_loss: float
    """The largest fall that the runs can't rule out."""


class TaskResult(Struct, kw_only=True):
    pairs: int
    counted_pairs: int
    """The pairs in which both runs passed the gate."""
    passed: int
    baseline_passed: int
    effect: Effect


class ArmResult(Struct, kw_only=True):
    verdict: Verdict
    evidence: Literal["first pass", "repeated"]
    reason: str
    pairs: int
    counted_pairs: int
    left_out_pairs: int
    """Pairs with an outside failure or different models. They are not among `pairs`."""
    passed: int
    baseline_passed: int
    effect: Effect
    effect_over_tasks: Effect | None = None
    """The effect over the tasks' means, given five tasks or more."""
    quality: Quality | None = None
    more_pairs_needed: int | None = None
    more_usd: float | None = None
    """What those pairs would cost, going by the pairs so far."""
    stopped_after: int | None = None
    """The repeat after which its verdict was in, if that was before the last."""
    outcomes: dict[str, int] = {}
    """The number of pairs for each value of `derived.session_outcome`."""
    warnings: list[str] = []
    tasks: dict[str, TaskResult] = {}
    deltas: dict[str, Spread] = {}


class Aggregate(Struct, kw_only=True):
    schema: int = 1
    versions: dict[str, str | None]
    """The versions of ctx-stats, the client and the price list."""
    commit: str | None
    """This, `agent`, `model` and `started_at` are None for runs that were made elsewhere.

    This is also None if every task has its own start.
    """
    agent: str | None
    model: str | None
    measure: str
    """The signal that the verdicts rest on, named before the first run."""
    repeats: int
    started_at: str | None
    complete: bool
    """False while runs remain: it was interrupted, or reached its cap on cost."""
    spent_usd: float | None
    lower_bound: bool | None = None
    """Whether more may have been spent. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []
    arms: dict[str, ArmResult]

"""What an experiment is made of, and what it concludes. `aggregate.json` is an `Aggregate`."""

from enum import StrEnum
from typing import Literal

from ctxstats.signals.gaps import Reason
from msgspec import Struct

BASELINE = "baseline"


class Run(Struct, kw_only=True):
    """One task, done once by one arm. Its amounts include its failed attempts."""

    task: str
    arm: str
    repeat: int
    outside_failure: str | None = None
    """`login`, `rate_limit`, `overload`, `network` or `client`: its pair is then left out."""
    model: str | None = None
    """Of its first turn. A pair whose models differ is left out."""
    timed_out: bool = False
    attempts: int = 1
    sessions: int = 1
    """A retry that resumes its session adds none."""
    passed: bool = False
    """At any attempt."""
    tests_passed: int | None = None
    tests_total: int | None = None
    seconds: float | None = None
    prompts: int | None = None
    tool_calls: int | None = None
    first_edit_seconds: float | None = None
    plugin_tokens: int = 0
    """Of the plugin's own model and helper sessions, which no signal of the session holds."""
    plugin_usd: float | None = 0
    plugin_ran: bool | None = None
    """None where the arm has nothing that could be seen to run."""
    readings: dict[str, float] = {}
    """Each numeric signal that has a value, by id. A lower bound is none."""
    lower_bound: bool | None = None
    """Whether it may have cost more than is known. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []


class Spread(Struct, kw_only=True):
    """With-plugin less baseline, over pairs. What too few pairs can't give is None."""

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
    """Above 95% where several arms share the 5% risk."""


class TaskResult(Struct, kw_only=True):
    pairs: int
    counted_pairs: int
    """In which both runs passed the gate."""
    passed: int
    baseline_passed: int
    effect: Effect


class ArmResult(Struct, kw_only=True):
    verdict: Verdict
    evidence: Literal["first pass", "repeated"]
    reason: str
    """The verdict's grounds, in a sentence."""
    pairs: int
    counted_pairs: int
    left_out_pairs: int
    """For an outside failure or a different model. They are not among `pairs`."""
    passed: int
    baseline_passed: int
    effect: Effect
    effect_over_tasks: Effect | None = None
    """Over the tasks' means, with five tasks or more."""
    more_pairs_needed: int | None = None
    outcomes: dict[str, int] = {}
    """Pairs by `derived.session_outcome`."""
    warnings: list[str] = []
    tasks: dict[str, TaskResult] = {}
    deltas: dict[str, Spread] = {}


class Aggregate(Struct, kw_only=True):
    schema: int = 1
    versions: dict[str, str | None]
    """Of `ctx-stats`, the client and the price list."""
    commit: str
    agent: str
    model: str
    measure: str
    """The signal that the verdicts rest on, named before the first run."""
    repeats: int
    started_at: str
    complete: bool
    """False while runs remain: it was interrupted, or reached its cap on cost."""
    spent_usd: float | None
    lower_bound: bool | None = None
    """Whether more may have been spent. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []
    arms: dict[str, ArmResult]

"""Compare two cohorts of everyday sessions, from their sums."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..signals.catalogue import SIGNALS
from ..signals.declare import Type
from . import cohort_figures as figures
from . import pairs
from .amounts import NOT_NUMBERS
from .cohort_intervals import Interval, change, difference, estimate
from .cohort_quality import quality_signs
from .cohort_sums import Cohort, Cohorts, Fit, Moments, Split
from .cohort_tosses import Tosses
from .cohort_trial import TrialResult, trial_result

SMALL_COHORT = 20
_MAX_MIX_DISTANCE = 0.25
_MAX_LENGTH_RATIO = 1.5
_MAX_LEFT_OUT_GAP = 0.1

_NO_GATE = "Everyday sessions have no gate to pass. `ctx-stats bench run` gives it."
_NO_TASKS = "Everyday sessions do different tasks. Read `{}`, or use `ctx-stats bench run`."
_BENCH_ONLY = {
    pairs.TOKENS: _NO_TASKS.format(figures.TOKENS),
    pairs.COST: _NO_TASKS.format(figures.COST),
    pairs.CALLS: _NO_TASKS.format(figures.CALLS),
    **dict.fromkeys((pairs.PASS_RATE, pairs.BASELINE_PASS_RATE, pairs.COMPLETION_RATE), _NO_GATE),
    **dict.fromkeys((pairs.FIRST_PASS, pairs.RESOLVED, pairs.RETRIES, pairs.TESTS), _NO_GATE),
    pairs.OUTCOME: _NO_GATE,
}


class Delta(Struct, kw_only=True):
    """The arm minus the baseline for one figure. Its keys mean what they do in a `Spread`."""

    n: int = 0
    arm_n: int = 0
    baseline_n: int = 0
    mean: float | None = None
    ci95: Interval | None = None
    arm_mean: float | None = None
    baseline_mean: float | None = None
    change: float | None = None
    """The difference as a share of the baseline's value."""
    change_ci95: Interval | None = None
    estimated: bool = False
    reason: str | None = None


class StrategyFit(Struct):
    strategy: str
    precision: float | None
    recall: float | None
    n: int
    thin: bool


class Comparison(Struct, kw_only=True):
    cohorts: Cohorts
    refusal: str | None
    """Why there is no delta at all."""
    warnings: list[str]
    trial: TrialResult | None
    deltas: dict[str, Delta]


def compare(cohorts: Cohorts, tosses: Tosses | None = None) -> Comparison:
    """Return each figure's delta and, given a trial's tosses, its verdict."""
    refusal = _refusal(cohorts)
    seen = sorted({*cohorts.arm.figures, *cohorts.baseline.figures})
    has_parts = {name.rpartition(".")[0] for name in seen}
    numeric = (s.id for s in SIGNALS.values() if s.type not in NOT_NUMBERS)
    names = dict.fromkeys([*(name for name in numeric if name not in has_parts), *seen])
    deltas = {name: _delta(name, cohorts, refusal) for name in names}
    deltas |= {name: Delta(reason=reason) for name, reason in _BENCH_ONLY.items()}
    if cohorts.split is not Split.HANDOFF:
        deltas[figures.HANDOFF] = Delta(reason="`ctx-stats compare --handoff` gives it.")
    is_trial = cohorts.split is Split.TRIAL
    warnings = _trial_warnings(cohorts) if is_trial else _confounders(cohorts)
    return Comparison(
        cohorts=cohorts,
        refusal=refusal,
        warnings=[] if refusal else list(warnings),
        trial=trial_result(tosses, quality_signs(cohorts)) if tosses else None,
        deltas=deltas,
    )


def fit_by_strategy(fits: dict[str, Fit]) -> list[StrategyFit]:
    return [
        StrategyFit(name, f.precision.value, f.recall.value, f.sessions, f.sessions < SMALL_COHORT)
        for name, f in sorted(fits.items())
    ]


def _refusal(cohorts: Cohorts) -> str | None:
    arm, baseline = cohorts.arm, cohorts.baseline
    if empty := [cohort.label for cohort in (arm, baseline) if not cohort.sessions]:
        return f"No session is in the cohort '{empty[0]}'."
    # A coin spreads clients and models over both sides, even if not evenly at first.
    if cohorts.split is Split.TRIAL:
        return None
    if not arm.clients.keys() & baseline.clients.keys():
        return "The cohorts ran on different clients, which alone could explain any difference."
    if cohorts.split is not Split.MODEL and not arm.models.keys() & baseline.models.keys():
        return "The cohorts ran on different models, which alone could explain any difference."
    return None


def _delta(name: str, cohorts: Cohorts, refusal: str | None) -> Delta:
    arm, baseline = cohorts.sums(name)
    delta = Delta(
        n=arm.n + baseline.n,
        arm_n=arm.n,
        baseline_n=baseline.n,
        arm_mean=arm.value,
        baseline_mean=baseline.value,
        estimated=bool(arm.estimated or baseline.estimated),
    )
    if refusal or arm.value is None or baseline.value is None:
        where = "one cohort" if delta.n else "either cohort"
        return replace(delta, reason=refusal or f"No session of {where} has a value for it.")
    delta.mean = arm.value - baseline.value
    delta.change = delta.mean / baseline.value if baseline.value else None
    share = name in SIGNALS and SIGNALS[name].type in (Type.RATIO, Type.BOOL)
    arm_estimate, baseline_estimate = estimate(arm, share=share), estimate(baseline, share=share)
    if not (arm_estimate and baseline_estimate):
        return replace(delta, reason="An interval takes two sessions or more in each cohort.")
    if not (arm_estimate.variance or baseline_estimate.variance):
        delta.reason = "Neither side varies, so the interval has no width."
    interval = difference(arm_estimate, baseline_estimate, share=share)
    return replace(delta, ci95=interval, change_ci95=change(arm_estimate, baseline_estimate))


def _confounders(cohorts: Cohorts) -> Iterator[str]:
    """Yield a warning for each other difference between the cohorts that could explain a delta."""
    arm, baseline = cohorts.arm, cohorts.baseline
    mixes = {
        "projects": (arm.projects, baseline.projects),
        "clients": (arm.clients, baseline.clients),
    }
    if cohorts.split is not Split.MODEL:
        mixes["models"] = (arm.models, baseline.models)
    for name, (first, second) in mixes.items():
        if _mix_distance(first, second) > _MAX_MIX_DISTANCE:
            yield f"The cohorts differ in their mix of {name}."
    if cohorts.split is not Split.DATE and _never_overlap(arm, baseline):
        yield "The cohorts are from different times, so whatever else changed is in the deltas."
    shorter, longer = sorted((arm, baseline), key=_requests_per_session)
    if _requests_per_session(longer) > _MAX_LENGTH_RATIO * _requests_per_session(shorter) > 0:
        times = _requests_per_session(longer) / _requests_per_session(shorter)
        yield f"Sessions in the cohort '{longer.label}' make {times:.1f} times as many requests."
    yield from _uneven_gaps(cohorts)
    if min(arm.sessions, baseline.sessions) < SMALL_COHORT:
        yield f"With under {SMALL_COHORT} sessions in a cohort, one long session can sway it all."


def _trial_warnings(cohorts: Cohorts) -> Iterator[str]:
    if cohorts.unseen and cohorts.unseen == cohorts.arm.sessions:
        yield "The plugin left no trace by name: it may be silent, or never have run."
    if cohorts.crossed:
        yield f"The plugin shows in {cohorts.crossed:,} of the sessions that had it off."
    yield from _uneven_gaps(cohorts)
    output = [side.value or 0 for side in cohorts.sums(figures.OUTPUT)]
    cost = [side.value or 0 for side in cohorts.sums(figures.COST)]
    if output[0] < output[1] and cost[0] > cost[1] > 0:
        yield "Output fell, but total cost rose."


def _uneven_gaps(cohorts: Cohorts) -> Iterator[str]:
    """Yield a warning if the dollar figures leave out much more of one cohort than of the other."""
    fewer, more = sorted((cohorts.arm, cohorts.baseline), key=_share_left_out)
    if _share_left_out(more) - _share_left_out(fewer) > _MAX_LEFT_OUT_GAP:
        yield (
            f"The dollar figures leave out {_share_left_out(more):.0%} of the cohort "
            f"'{more.label}' and {_share_left_out(fewer):.0%} of the other, since their cost is "
            "only a lower bound. They may be the costliest."
        )


def _share_left_out(cohort: Cohort) -> float:
    return cohort.unpriced / cohort.sessions if cohort.sessions else 0


def _mix_distance(first: dict[str, int], second: dict[str, int]) -> float:
    """Return the share of sessions that would have to move for the two mixes to match."""
    size, other = sum(first.values()), sum(second.values())
    return 1 - sum(min(n / size, second.get(name, 0) / other) for name, n in first.items())


def _never_overlap(one: Cohort, other: Cohort) -> bool:
    if not (one.first_at and one.last_at and other.first_at and other.last_at):
        return False
    return one.last_at < other.first_at or other.last_at < one.first_at


def _requests_per_session(cohort: Cohort) -> float:
    return cohort.figures.get(figures.REQUESTS, Moments()).value or 0

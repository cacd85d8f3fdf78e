"""The plan of `bench run --dry-run`: the runs, their likely cost, and the detectable saving."""

import time
from collections import defaultdict
from collections.abc import Sequence
from math import ceil, hypot, sqrt
from pathlib import Path
from sqlite3 import Connection
from statistics import fmean, median, variance

from msgspec import Struct

from ..core.formatting import counted
from ..core.paths import Paths
from ..events.types import Usage
from ..queries.sessions import list_sessions
from ..settings.loading import Settings
from ..signals.model_names import canonical_name
from ..signals.prices import plain_name
from ..signals.report import Overview
from ..stats.arms import MEASURES
from ..stats.intervals import DEFAULT_NOISE, confidence_for, pairs_needed, smallest_saving
from ..stats.pairs import SAVINGS, cost
from ..stats.results import BASELINE, Run
from ..store.filters import Filters
from .experiment import Experiment
from .results_folder import DISCOVERY, ResultsFolder, Slot
from .suite import Suite
from .suite_checks import SuiteError, SuiteKey
from .testbed import Testbed
from .workspace import workspace

_LATEST_SESSIONS = 500
_MIN_SESSIONS = 3
_MIN_DEGREES_OF_FREEDOM = 6
_PRIOR_RUNS = 4  # The weight of what is assumed, beside the benchmark's own runs.
_SAVINGS = (0.1, 0.25)
_ALIASES = {"default", "best", "sonnet", "opus", "haiku", "opusplan"}


class CostEstimate(Struct):
    usd: float | None
    basis: str
    """Where the figure comes from, or why there is none."""


class Need(Struct):
    """What it takes for a saving to show four times in five."""

    saving: float
    pairs: int
    usd: float | None
    """For all arms and the baseline."""


class Plan(Struct, kw_only=True):
    repo: str
    commit: str
    agent: str
    model: str
    measure: str
    tasks: list[str]
    arms: list[str]
    repeats: int
    pairs_per_arm: int
    runs: int
    discovery_runs: int
    runs_left: list[dict[str, str | int]]
    likely_cost: CostEstimate
    smallest_saving: float | None
    """The smallest detectable saving as a share, or None with too few pairs for a verdict."""
    noise: float
    noise_basis: str
    counted_share: float
    """The share of pairs in which both runs are expected to pass."""
    needed: list[Need]
    looks: list[int]
    """The repeats after which an arm may still stop early."""
    stopped: dict[str, int]
    """The repeat after which each arm stopped early."""


def check_worth_running(suite: Suite, max_cost: float | None) -> None:
    """Raise SuiteError if the suite has no arm, or needs a price that its model lacks."""
    if not suite.arms:
        problem = "there is none to compare with the baseline. Add an [[arm]] with a name."
        raise SuiteError(SuiteKey("arm"), problem)
    paths = Paths.from_environment()
    prices = Settings.load(paths).signal_config.prices
    rates = prices.rates(suite.model, time.time(), Usage(input=1, output=1))
    # Only a run shows which model an alias stands for.
    if rates is not None or plain_name(suite.model) in _ALIASES:
        return
    problem = f"'{suite.model}' has no known price, so"
    advice = f"Check its spelling, run `ctx-stats prices update`, or set [prices] in {paths.config}"
    if max_cost is not None:
        raise SuiteError(SuiteKey("model"), f"{problem} --max-cost can't be kept. {advice}.")
    if suite.measure == "cost":
        advice += ', or set `measure = "tokens"`.'
        raise SuiteError(SuiteKey("model"), f"{problem} cost can't be compared. {advice}")


def inspect_suite(
    suite: Suite, suite_file: Path, out: Path | None, *, stops_early: bool = True
) -> tuple[Experiment, Testbed]:
    """Read the results so far and resolve the commit. The testbed's clone is removed again."""
    with workspace() as scratch:
        experiment = Experiment(
            suite, ResultsFolder(out or scratch / "none"), stops_early=stops_early
        )
        return experiment, Testbed(suite, scratch, experiment.commit, exclude=(suite_file, out))


def make_plan(experiment: Experiment, repo: str, commit: str, db: Connection) -> Plan:
    """Return the plan. Its cost comes from earlier runs, or else from the user's own sessions."""
    suite, left = experiment.suite, experiment.pending()
    runs = [each.run for each in experiment.records.values() if not each.run.outside_failure]
    sessions = list_sessions(db, Filters(), _LATEST_SESSIONS)
    pairs = len(suite.tasks) * suite.repeats
    noise, noise_basis = _noise(runs, suite.measure)
    counted_share, arms = _counted_share(runs), len(suite.arms)
    one_of_each = [Slot(1, task.id, BASELINE) for task in suite.tasks]
    likely, per_task = (
        _from_runs(runs, slots) or _from_sessions(sessions, suite.model, repo, slots)
        for slots in (left, one_of_each)
    )
    usd_a_pair = per_task.usd and per_task.usd / len(suite.tasks) * (arms + 1)
    return Plan(
        repo=repo,
        commit=commit,
        agent=suite.agent,
        model=suite.model,
        measure=suite.measure,
        tasks=[task.id for task in suite.tasks],
        arms=[arm.name for arm in suite.arms],
        repeats=suite.repeats,
        pairs_per_arm=pairs,
        runs=len(experiment.planned()),
        discovery_runs=sum(slot.repeat == DISCOVERY for slot in experiment.planned()),
        runs_left=[slot._asdict() for slot in left],
        likely_cost=likely,
        smallest_saving=smallest_saving(int(pairs * counted_share), arms, noise),
        noise=noise,
        noise_basis=noise_basis,
        counted_share=round(counted_share, 4),
        needed=[_need(saving, noise, arms, counted_share, usd_a_pair) for saving in _SAVINGS],
        looks=experiment.looks_ahead(),
        stopped=experiment.stopped,
    )


def _need(saving: float, noise: float, arms: int, share: float, usd_a_pair: float | None) -> Need:
    pairs = ceil(pairs_needed(-saving, noise * hypot(1, 1 - saving), confidence_for(arms)) / share)
    return Need(saving, pairs, usd_a_pair and round(pairs * usd_a_pair, 2))


def _counted_share(runs: Sequence[Run]) -> float:
    """Return how often both runs of a pair will pass. With no runs yet, it assumes always."""
    return ((sum(run.passed for run in runs) + _PRIOR_RUNS) / (len(runs) + _PRIOR_RUNS)) ** 2


def _from_runs(runs: Sequence[Run], left: Sequence[Slot]) -> CostEstimate | None:
    costs = [(run.task, usd) for run in runs if (usd := cost(run)) is not None]
    if not costs:
        return None
    every = [usd for _, usd in costs]
    total = sum(fmean([usd for task, usd in costs if task == s.task] or every) for s in left)
    basis = f"From {counted(len(costs), 'earlier run')} of this benchmark."
    return CostEstimate(round(total, 6), basis)


def _from_sessions(
    sessions: Sequence[Overview], model: str, repo: str, left: Sequence[Slot]
) -> CostEstimate:
    wanted = canonical_name(model)
    is_alias = wanted in _ALIASES
    alike = [
        session
        for session in sessions
        if session.cost_usd and not session.unpriced_models and not session.helper_of
        if (used := canonical_name(session.model or "")) == wanted or (is_alias and wanted in used)
    ]
    here = [session for session in alike if session.project == repo]
    chosen, where = (here, " in this project") if len(here) >= _MIN_SESSIONS else (alike, "")
    if len(chosen) < _MIN_SESSIONS:
        return CostEstimate(
            None,
            f"This benchmark has no priced run yet, and fewer than {_MIN_SESSIONS} of your "
            f"stored sessions used {model}. Start it with a small --max-cost, then ask again.",
        )
    each = median(session.cost_usd or 0 for session in chosen)
    return CostEstimate(
        round(each * len(left), 6),
        f"From the median of your {len(chosen):,} latest sessions with this model{where}. That "
        "is a rough guide: they were other tasks.",
    )


def _noise(runs: Sequence[Run], measure: str) -> tuple[float, str]:
    """Return how much one arm varies on one task, pooled, and whether that was measured."""
    amount = SAVINGS[MEASURES[measure]]
    groups = defaultdict(list)
    for run in runs:
        if run.passed and (value := amount(run)):
            groups[run.task, run.arm].append(value)
    varied = [values for values in groups.values() if len(values) > 1]
    degrees = sum(len(values) - 1 for values in varied)
    if degrees < _MIN_DEGREES_OF_FREEDOM:
        return DEFAULT_NOISE, "assumed"
    squares = sum((len(v) - 1) * variance(v) / fmean(v) ** 2 for v in varied)
    # A few runs seldom hold a runaway, and so look quieter than they are.
    squares += _PRIOR_RUNS * DEFAULT_NOISE**2
    return round(sqrt(squares / (degrees + _PRIOR_RUNS)), 4), "measured"

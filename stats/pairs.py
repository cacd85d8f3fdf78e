"""The measures of a pair, which is one task and repeat run by an arm and by the baseline."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..signals.gaps import Gap
from .results import Run, Verdict

Amount = Callable[[Run], float | None]
"""A function that reads one measure from a run, or None if it is unknown."""

COST = "derived.cost_per_task_delta"
TOKENS = "derived.tokens_per_task_delta"
OUTPUT = "runtime.assistant_token_delta"
CALLS = "derived.tool_calls_per_task_delta"
SECONDS = "run.seconds"
"""The wall time of a run. Only the runner knows it, so it is not a session signal."""
FIRST_PASS = "derived.agent_outcome_delta"
RESOLVED = "derived.resolve_rate_delta"
TESTS = "derived.verification_pass_delta"
RETRIES = "derived.retry_count_delta"
OUTCOME = "derived.session_outcome"
PASS_RATE = "harness.pass_at_1"
BASELINE_PASS_RATE = "harness.pass_at_1_baseline"
COMPLETION_RATE = "harness.task_completion_rate"

API_COST = "usage.api_cost_usd"
OWN = "column."
"""What the name of a further measure begins with, in runs that were made elsewhere."""

BILLED = [f"usage.{kind}_tokens" for kind in ("input", "cache_read", "cache_write", "output")]


class Pair(NamedTuple):
    arm: Run
    baseline: Run

    @property
    def outside_failure(self) -> str | None:
        return self.arm.outside_failure or self.baseline.outside_failure

    @property
    def comparable(self) -> bool:
        models = {self.arm.model, self.baseline.model} - {None}
        return not self.outside_failure and len(models) <= 1

    @property
    def both_passed(self) -> bool:
        return self.arm.passed and self.baseline.passed

    @property
    def outcome(self) -> Verdict:
        if self.arm.passed == self.baseline.passed:
            return Verdict.NEUTRAL
        return Verdict.IMPROVED if self.arm.passed else Verdict.REGRESSED

    def sides(self, amount: Amount) -> tuple[float, float] | None:
        arm, baseline = amount(self.arm), amount(self.baseline)
        return None if arm is None or baseline is None else (arm, baseline)

    def difference(self, amount: Amount) -> float | None:
        sides = self.sides(amount)
        return sides[0] - sides[1] if sides else None


def known_sides(pairs: Iterable[Pair], amount: Amount) -> list[tuple[float, float]]:
    return [both for pair in pairs if (both := pair.sides(amount))]


def passing_sides(pairs: Iterable[Pair], amount: Amount) -> list[tuple[float, float]]:
    """Return the amounts of the pairs in which both runs passed, since giving up is cheap."""
    return known_sides((pair for pair in pairs if pair.both_passed), amount)


def own_measure(name: str) -> Amount:
    return lambda run: run.measures.get(name)


def cost(run: Run) -> float | None:
    """Return the run's cost at API prices, with the plugin's own model. None for a lower bound."""
    own = None if run.lower_bound else run.readings.get(API_COST)
    return None if own is None or run.plugin_usd is None else own + run.plugin_usd


def tokens(run: Run) -> float | None:
    """Return all billed tokens of the run and its plugin, or None if some are unknown."""
    if _lacks_tokens(run) or not all(kind in run.readings for kind in BILLED):
        return None
    return sum(run.readings[kind] for kind in BILLED) + run.plugin_tokens


def _output(run: Run) -> float | None:
    return None if _lacks_tokens(run) else run.readings.get("usage.output_tokens")


def _lacks_tokens(run: Run) -> bool:
    return any(each.reason != Gap.UNPRICED for each in run.lower_bound_reasons)


def passed_at_once(run: Run) -> float:
    return float(run.passed and run.attempts == 1)


def passed(run: Run) -> float:
    return float(run.passed)


def _cost_per_session(run: Run) -> float | None:
    total = cost(run)
    return None if total is None else total / run.sessions


def _share_of_tests(run: Run) -> float | None:
    if run.tests_passed is None or not run.tests_total:
        return None
    return run.tests_passed / run.tests_total


QUALITY: dict[str, Amount] = {
    FIRST_PASS: passed_at_once,
    RESOLVED: passed,
    TESTS: _share_of_tests,
    RETRIES: lambda run: run.attempts - 1,
    "derived.user_effort_delta": lambda run: run.prompts,
}
"""The measures that are compared in every pair."""

SAVINGS: dict[str, Amount] = {
    COST: cost,
    TOKENS: tokens,
    OUTPUT: _output,
    CALLS: lambda run: run.tool_calls,
    SECONDS: lambda run: run.seconds,
    "derived.per_session_cost_delta": _cost_per_session,
    "derived.time_to_first_edit_delta": lambda run: run.first_edit_seconds,
}
"""The measures that are compared only where both runs passed, since giving up is cheap."""


def pair_signals(arm: Run, baseline: Run) -> dict[str, float | str | None]:
    """Return every comparison signal of one pair. All are None if it is not comparable."""
    pair = Pair(arm, baseline)
    signals: dict[str, float | str | None] = {
        PASS_RATE: passed_at_once(arm),
        BASELINE_PASS_RATE: passed_at_once(baseline),
        COMPLETION_RATE: passed(arm),
        OUTCOME: pair.outcome.value,
    }
    signals |= {name: pair.difference(amount) for name, amount in QUALITY.items()}
    signals |= {
        name: pair.difference(amount) if pair.both_passed else None
        for name, amount in SAVINGS.items()
        if name != SECONDS
    }
    return signals if pair.comparable else dict.fromkeys(signals)

"""What a report says of a benchmark, whichever form it takes."""

from collections.abc import Iterator
from typing import NamedTuple

from ctxstats.core.formatting import counted, dot_joined, money
from ctxstats.stats.results import Aggregate, ArmResult, Effect, Verdict
from ctxstats.views.bench.evidence import Change, changes, measure_name, signed_percent
from ctxstats.views.cost_text import marked_money

_CLIENTS = {"claude": "Claude Code", "codex": "Codex"}
_MOST_TASKS = 30

SCOPE = "A verdict is about this suite's tasks, with this client and model."
MEANS = "Only the plotted measure decides it: of many intervals, some exclude zero by chance."
LEFT_OUT = (
    "Left out: prompts, commands, paths, the commit, and the names of tasks, private arms and "
    "private models."
)


class Interval(NamedTuple):
    """One line of an interval plot."""

    label: str
    effect: Effect
    decides: bool = False

    @property
    def figures(self) -> str:
        if self.effect.change is None:
            return "no pair counted"
        change = signed_percent(self.effect.change)
        if self.effect.interval is None:
            return f"{change} (one pair)" if self.effect.n == 1 else change
        low, high = map(signed_percent, self.effect.interval)
        return f"{change} ({low} to {high})"


class ArmAccount(NamedTuple):
    name: str
    result: ArmResult
    grounds: str
    gate: str
    plot_title: str
    intervals: list[Interval]
    changes: list[Change]
    notes: list[str]


class Account(NamedTuple):
    title: str
    facts: str
    answer: str
    arms: list[ArmAccount]


def account(aggregate: Aggregate, monthly_spend: float | None = None) -> Account:
    arms = [_arm(name, result, aggregate, monthly_spend) for name, result in aggregate.arms.items()]
    return Account("Benchmark", _facts(aggregate), _answer(aggregate), arms)


def monthly_saving(result: ArmResult, measure: str, spend: float) -> tuple[float, float] | None:
    """The ends of the interval, in dollars. Only a repeated saving of cost is scaled."""
    interval = result.effect.interval
    if result.verdict is not Verdict.IMPROVED or measure_name(measure) != "cost" or not interval:
        return None
    return -interval[1] * spend, min(-interval[0], 1) * spend


def _facts(aggregate: Aggregate) -> str:
    client = _CLIENTS.get(aggregate.agent, aggregate.agent)
    tasks = {task for result in aggregate.arms.values() for task in result.tasks}
    size = f"{counted(len(tasks), 'task')} × {counted(aggregate.repeats, 'repeat')}"
    spent = marked_money(aggregate.spent_usd, aggregate.lower_bound)
    return dot_joined(
        f"{client} {aggregate.versions.get(aggregate.agent) or ''}".strip(),
        aggregate.model,
        f"commit {aggregate.commit[:10]}" if aggregate.commit else None,
        size if tasks else None,
        aggregate.started_at[:10],
        None if aggregate.spent_usd is None else f"{spent} spent",
    )


def _answer(aggregate: Aggregate) -> str:
    if not aggregate.arms:
        return "No pair of runs has finished yet."
    verdicts = "; ".join(f"{name}: {result.verdict}" for name, result in aggregate.arms.items())
    unfinished = "" if aggregate.complete else " Runs remain, so this may change."
    return f"On {measure_name(aggregate.measure)}, {verdicts}.{unfinished}"


def _arm(name: str, result: ArmResult, aggregate: Aggregate, spend: float | None) -> ArmAccount:
    confidence = f"{result.effect.confidence * 100:.3g}%"
    return ArmAccount(
        name=name,
        result=result,
        grounds=_grounds(result),
        gate=_gate(result),
        plot_title=f"Change in {measure_name(aggregate.measure)}, with its {confidence} interval",
        intervals=list(_intervals(result)),
        changes=changes(result.deltas),
        notes=list(_notes(result, aggregate.measure, spend)),
    )


def _grounds(result: ArmResult) -> str:
    if not (more := result.more_pairs_needed):
        return result.reason
    return f"{result.reason} About {counted(more, 'more pair')} would settle it."


def _gate(result: ArmResult) -> str:
    left_out = result.left_out_pairs
    return dot_joined(
        f"the arm passed {result.passed}/{result.pairs}",
        f"the baseline {result.baseline_passed}/{result.pairs}",
        f"both in {counted(result.counted_pairs, 'pair')}",
        f"{left_out} left out" if left_out else None,
    )


def _intervals(result: ArmResult) -> Iterator[Interval]:
    yield Interval("all pairs", result.effect, decides=True)
    if result.effect_over_tasks:
        yield Interval("task means", result.effect_over_tasks)
    if 1 < len(result.tasks) <= _MOST_TASKS:
        yield from (Interval(task, each.effect) for task, each in result.tasks.items())


def _notes(result: ArmResult, measure: str, spend: float | None) -> Iterator[str]:
    if result.effect_over_tasks:
        yield "The interval over task means says how far the result carries to other such tasks."
    if len(result.tasks) > _MOST_TASKS:
        yield "Each task's own interval is in aggregate.json."
    if spend is None:
        return
    if saving := monthly_saving(result, measure, spend):
        low, high = map(money, saving)
        yield f"If {money(spend)} a month is all work like this, it saves {low} to {high} of it."
    else:
        yield "Nothing is scaled to a month: that takes a repeated saving of cost."

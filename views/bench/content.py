"""The text and figures of a benchmark's report, which every format shows."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...clients.registry import agents
from ...core.formatting import UNKNOWN, approx_money, compact, counted, dot_joined, money
from ...stats.arms import MEASURES
from ...stats.pairs import OWN
from ...stats.results import Aggregate, ArmResult, Effect, Spread, Verdict
from ..cost_text import marked_money
from ..labels import Format

_MAX_PLOTTED_TASKS = 30

CAVEAT = (
    "A verdict is about this suite's tasks, with this client and model. "
    "Only the plotted measure decides it: of many intervals, some exclude zero by chance."
)
SHARING_NOTE = (
    "Left out: prompts, commands, paths, the commit, and the names of tasks, private arms and "
    "private models."
)


class PlotRow(NamedTuple):
    label: str
    effect: Effect
    decides: bool = False  # Whether the verdict rests on this row.

    @property
    def figures(self) -> str:
        if self.effect.change is None:
            return "no pair counted"
        change = _signed_percent(self.effect.change)
        if self.effect.interval is None:
            return f"{change} (one pair)" if self.effect.n == 1 else change
        low, high = map(_signed_percent, self.effect.interval)
        return f"{change} ({low} to {high})"


class TableRow(NamedTuple):
    name: str
    baseline: str
    arm: str
    difference: str
    interval: str
    is_clear: bool  # Whether the interval excludes zero.


class ArmReport(NamedTuple):
    name: str
    result: ArmResult
    reason: str
    gate: str
    plot_title: str
    intervals: list[PlotRow]
    changes: list[TableRow]
    notes: list[str]


class BenchReport(NamedTuple):
    facts: str
    answer: str
    arms: list[ArmReport]


def build_report(aggregate: Aggregate, monthly_spend: float | None = None) -> BenchReport:
    arms = [_arm(name, result, aggregate, monthly_spend) for name, result in aggregate.arms.items()]
    return BenchReport(_facts(aggregate), _answer(aggregate), arms)


def monthly_saving(result: ArmResult, measure: str, spend: float) -> tuple[float, float] | None:
    """Return the range of dollars saved on a monthly spend, or None without a saving of cost."""
    interval = result.effect.interval
    if result.verdict is not Verdict.IMPROVED or _measure_name(measure) != "cost" or not interval:
        return None
    return -interval[1] * spend, min(-interval[0], 1) * spend


def _facts(aggregate: Aggregate) -> str:
    agent = aggregate.agent or ""
    client, version = agents().get(agent), aggregate.versions.get(agent) or ""
    tasks = {task for result in aggregate.arms.values() for task in result.tasks}
    size = f"{counted(len(tasks), 'task')} × {counted(aggregate.repeats, 'repeat')}"
    spent = marked_money(aggregate.spent_usd, aggregate.lower_bound)
    return dot_joined(
        f"{client.name if client else agent} {version}".strip(),
        aggregate.model,
        f"commit {aggregate.commit[:10]}" if aggregate.commit else None,
        size if tasks else None,
        (aggregate.started_at or "")[:10],
        None if aggregate.spent_usd is None else f"{spent} spent",
    )


def _answer(aggregate: Aggregate) -> str:
    if not aggregate.arms:
        return "No pair of runs has finished yet."
    verdicts = "; ".join(f"{name}: {result.verdict}" for name, result in aggregate.arms.items())
    unfinished = "" if aggregate.complete else " Runs remain, so this may change."
    return f"On {_measure_name(aggregate.measure)}, {verdicts}.{unfinished}"


def _arm(name: str, result: ArmResult, aggregate: Aggregate, spend: float | None) -> ArmReport:
    reason = result.reason
    if more := result.more_pairs_needed:
        cost = f", for {approx_money(result.more_usd)}," if result.more_usd else ""
        reason += f" About {counted(more, 'more pair')}{cost} would decide it."
    if result.stopped_after:
        reason += f" That was clear after {result.stopped_after} of {aggregate.repeats} repeats."
    gate = dot_joined(
        f"the arm passed {result.passed}/{result.pairs}",
        f"the baseline {result.baseline_passed}/{result.pairs}",
        f"both in {counted(result.counted_pairs, 'pair')}",
        f"{result.left_out_pairs} left out" if result.left_out_pairs else None,
        _possible_loss(result.quality.possible_loss) if result.quality else None,
    )
    confidence = f"{result.effect.confidence * 100:.3g}%"
    title = f"Change in {_measure_name(aggregate.measure)}, with its {confidence} interval"
    intervals, changes = list(_intervals(result)), list(_table_rows(result.deltas))
    notes = list(_notes(result, aggregate.measure, spend))
    return ArmReport(name, result, reason, gate, title, intervals, changes, notes)


def _possible_loss(share: float) -> str:
    if not share:
        return "it passes at least as often"
    return f"it may pass up to {counted(math.ceil(100 * share), 'point')} less often"


def _intervals(result: ArmResult) -> Iterator[PlotRow]:
    yield PlotRow("all pairs", result.effect, decides=True)
    if result.effect_over_tasks:
        yield PlotRow("task means", result.effect_over_tasks)
    if 1 < len(result.tasks) <= _MAX_PLOTTED_TASKS:
        yield from (PlotRow(task, each.effect) for task, each in result.tasks.items())


def _notes(result: ArmResult, measure: str, spend: float | None) -> Iterator[str]:
    if result.effect_over_tasks:
        yield "The interval over task means says how far the result carries to other such tasks."
    if len(result.tasks) > _MAX_PLOTTED_TASKS:
        yield "Each task's own interval is in the JSON."
    if spend is None:
        return
    if saving := monthly_saving(result, measure, spend):
        low, high = map(money, saving)
        yield f"If {money(spend)} a month is all work like this, it saves {low} to {high} of it."
    else:
        yield "Nothing is scaled to a month: that takes a repeated saving of cost."


def _measure_name(measure: str) -> str:
    names = (name for name, signal in MEASURES.items() if signal == measure)
    own = measure.removeprefix(OWN) if measure.startswith(OWN) else "an unknown measure"
    return next(names, own).replace("_", " ")


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 10 else f"${amount:.4f}"


def _count(amount: float) -> str:
    return f"{amount:,.1f}".removesuffix(".0")


def _amount(amount: float) -> str:
    return _tokens(amount) if amount >= 1_000 else f"{amount:.3g}"


def _tokens(amount: float) -> str:
    return compact(round(amount))


def _seconds(amount: float) -> str:
    return f"{amount:,.1f} s"


# Each kind of evidence has its own row, since none can stand in for another.
_TABLE_SIGNALS: dict[str, tuple[str, Format]] = {
    "derived.cost_per_task_delta": ("cost at API prices", _dollars),
    "usage.client_cost_usd": ("the client's own cost", _dollars),
    "usage.input_tokens": ("input tokens", _tokens),
    "usage.cache_write_tokens": ("cache-write tokens", _tokens),
    "usage.cache_read_tokens": ("cache-read tokens", _tokens),
    "usage.output_tokens": ("output tokens", _tokens),
    "usage.reasoning_tokens": ("  of them reasoning", _tokens),
    "usage.estimated_tokens": ("~estimated tokens", _tokens),
    "usage.tool_output_tokens": ("~tool-output tokens", _tokens),
    "usage.injected_tokens": ("~injected tokens", _tokens),
    "waste.avoidable_tokens.low": ("~avoidable, at least", _tokens),
    "waste.avoidable_tokens.high": ("~avoidable, at most", _tokens),
    "derived.tool_calls_per_task_delta": ("tool calls", _count),
    "waste.failed_commands": ("failed commands", _count),
    "waste.rereads": ("rereads", _count),
    "waste.context_growth_events": ("growth events", _count),
    "derived.time_to_first_edit_delta": ("time to first edit", _seconds),
}


def _table_rows(deltas: Mapping[str, Spread]) -> Iterator[TableRow]:
    """Yield a row for each kind of evidence, except those that are zero on both sides."""
    own = {key: (_measure_name(key), _amount) for key in deltas if key.startswith(OWN)}
    for signal, (name, show) in (_TABLE_SIGNALS | own).items():
        if (spread := deltas.get(signal)) and any(means := (spread.baseline_mean, spread.arm_mean)):
            baseline, arm = (UNKNOWN if mean is None else show(mean) for mean in means)
            difference = UNKNOWN if spread.mean is None else _signed(spread.mean, show)
            ends = spread.ci95
            interval = " to ".join(_signed(end, show) for end in ends) if ends else UNKNOWN
            is_clear = bool(ends and (ends[0] > 0 or ends[1] < 0))
            yield TableRow(name, baseline, arm, difference, interval, is_clear)


def _signed_percent(share: float) -> str:
    return _signed(share * 100, lambda size: f"{size:.1f}%" if size < 99.95 else f"{size:,.0f}%")


def _signed(amount: float, show: Format) -> str:
    return f"{'-' if amount < 0 else '+' if amount else ''}{show(abs(amount))}"

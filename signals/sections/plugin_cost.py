"""Signals of what a plugin costs, in time, tokens and errors."""

from collections.abc import Iterable, Iterator

from ...events.reports import ConfigReport, ErrorReport, PackReport, TaskReport
from ...events.types import HookRun, Reported
from ..analysis.plugin_reports import as_evidence, latest
from ..analysis.timeline import main_thread, only
from ..declare import Analysis, Better, Evidence, Type, call_evidence, signal
from ..display_names import RECORDER, hook_name
from ..external import compared
from ..reading import Reading, measured, ratio, reported, unknown
from . import context
from .latency import timed_hook_evidence


def _of_plugins(runs: Iterable[HookRun]) -> list[HookRun]:
    return [run for run in runs if hook_name(run.command) != RECORDER]


def _opening_hooks(analysis: Analysis) -> list[HookRun]:
    runs = only(HookRun, main_thread(analysis).segments[0].opening)
    return _of_plugins(run for run in runs if run.duration_ms is not None)


@signal(
    "harness.plugin_latency_ms",
    Type.MS,
    primary=True,
    better=Better.LOWER,
    team_position=43,
    meaning="How long other plugins' hooks held up the first turn.",
    formula="As a config report gives it; otherwise the slowest timed hook of each event before "
    "the first turn, summed; otherwise the pack's own latency.",
    pitfall="A hook that prints nothing is not timed.",
    evidence=lambda analysis: timed_hook_evidence(_opening_hooks(analysis)),
)
def plugin_latency_ms(analysis: Analysis) -> Reading:
    if (latency := latest(analysis, ConfigReport, "latency_ms")) is not None:
        return reported(latency)
    slowest: dict[str, float] = {}
    for run in _opening_hooks(analysis):
        slowest[run.hook] = max(slowest.get(run.hook, 0), run.duration_ms or 0)
    if slowest:
        return measured(sum(slowest.values()))
    if (latency := latest(analysis, PackReport, "latency_ms")) is not None:
        return reported(latency)
    return unknown("No hook was timed before the first turn.")


@signal(
    "harness.context_pack_tokens",
    Type.TOKENS,
    primary=True,
    better=Better.LOWER,
    team_position=24,
    meaning="The size of the pack.",
    formula="The same reading as `harness.context_token_cost`.",
    pitfall="It is paid for again on every turn.",
    evidence=context.pack_evidence,
)
def context_pack_tokens(analysis: Analysis) -> Reading:
    return analysis.read(context.context_token_cost)


def _operations(analysis: Analysis) -> Iterator[Evidence]:
    session = analysis.session
    for run in _of_plugins(session.all(HookRun)):
        yield Evidence(run.at, f"{run.hook} hook: {run.command}", run.failed)
    for call in analysis.calls:
        if call.input.role and call.ran and call.output:
            yield call_evidence(call, counted=call.output.server_broke)
        elif call.output and call.output.by_hook and not call.hook_runs:
            yield call_evidence(call, "a hook's decision", counted=False)
    for event in session.all(Reported):
        if not isinstance(event.report, TaskReport | ConfigReport):
            yield as_evidence(event, counted=isinstance(event.report, ErrorReport))


@signal(
    "harness.plugin_error_rate",
    Type.RATIO,
    better=Better.LOWER,
    team_position=12,
    meaning="Share of plugins' operations that broke.",
    formula="Failed or timed-out hook runs, ctx calls that broke in the server, and error reports "
    "÷ hook runs, ctx calls and reports seen.",
    pitfall="An upper bound: hook runs that succeed silently leave no trace.",
    evidence=_operations,
)
def plugin_error_rate(analysis: Analysis) -> Reading:
    broke = [operation.counted for operation in _operations(analysis)]
    return ratio(sum(broke), len(broke), "No operation of a plugin was seen.")


@signal(
    "derived.context_growth_curve",
    Type.LIST,
    better=Better.LOWER,
    shared=True,
    meaning="The size of the context at each turn of the main thread.",
    formula="Input + cache read + cache write.",
    pitfall="Subagents have contexts of their own, which it leaves out.",
    evidence=lambda analysis: [
        Evidence(turn.at, f"{turn.usage.context:,} tokens") for turn in main_thread(analysis).turns
    ],
)
def context_growth_curve(analysis: Analysis) -> Reading:
    curve = [turn.usage.context for turn in main_thread(analysis).turns if turn.usage.context]
    return measured(curve) if curve else unknown("The log shows no turn of the main thread.")


tokens_per_task_delta = compared(
    "derived.tokens_per_task_delta",
    primary=True,
    better=Better.LOWER,
    shared=True,
    meaning="How many more tokens a task takes with the plugin.",
    formula="All tokens, including subagents, failed attempts and the plugin's own model, minus "
    "the baseline's.",
    pitfall="Cached tokens are most of them and cost least: compare dollars too.",
)

cost_per_task_delta = compared(
    "derived.cost_per_task_delta",
    primary=True,
    better=Better.LOWER,
    shared=True,
    meaning="How many more dollars a task takes with the plugin.",
    formula="All dollars, including subagents, failed attempts and the plugin's own model, minus "
    "the baseline's.",
    pitfall="A run that gives up early is cheap: read it with the pass rate.",
)

tool_calls_per_task_delta = compared(
    "derived.tool_calls_per_task_delta",
    better=Better.LOWER,
    shared=True,
    meaning="How many more calls a task takes with the plugin.",
    formula="Calls with the plugin, minus the baseline's.",
    pitfall="One batch call can do the work of many calls, and cost as much.",
)

assistant_token_delta = compared(
    "runtime.assistant_token_delta",
    better=Better.LOWER,
    team_position=5,
    meaning="How many more tokens the model writes with the plugin.",
    formula="Output tokens with the plugin, minus the baseline's.",
    pitfall="Output is a small part of the bill. Read it with the pass rate.",
)

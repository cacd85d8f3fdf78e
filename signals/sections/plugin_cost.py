"""Signals of what a plugin costs, in time, tokens and errors."""

from collections.abc import Iterable, Iterator
from math import inf

from ...events.moments import Moment
from ...events.reports import ConfigReport, ErrorReport, PackReport, TaskReport
from ...events.types import HookRun, Reported
from ..analysis.delays import Wait, hook_waits
from ..analysis.owners import inventories
from ..analysis.plugin_reports import as_evidence, latest
from ..analysis.timeline import main_thread
from ..bill import Told
from ..declare import Analysis, Better, Evidence, Type, call_evidence, signal
from ..display_names import RECORDER, hook_name
from ..external import compared
from ..reading import LOWER_BOUND, Reading, estimated, measured, ratio, reported, unknown
from . import context
from .latency import wait_evidence

_FROM_GAPS = "From timestamps, which include a few milliseconds of the client's own work."


def _of_plugins(runs: Iterable[HookRun]) -> list[HookRun]:
    return [run for run in runs if hook_name(run.command) != RECORDER]


def _opening_waits(analysis: Analysis) -> list[Wait]:
    first_turn = min((turn.at for turn in main_thread(analysis).turns), default=inf)
    opening = (Moment.START, Moment.PROMPT)
    return [w for w in analysis.get(hook_waits) if w.moment in opening and w.at <= first_turn]


@signal(
    "harness.plugin_latency_ms",
    Type.MS,
    primary=True,
    better=Better.LOWER,
    team_position=43,
    meaning="How long other plugins' hooks held up the first turn.",
    formula="As a config report gives it; otherwise the waits for hooks at the start and at the "
    "first prompt, summed; otherwise the pack's own latency.",
    pitfall="A silent hook is timed only in a session that was recorded live, and at the start "
    "only in a headless one or beside a hook that adds context.",
    evidence=lambda analysis: [wait_evidence(wait) for wait in _opening_waits(analysis)],
)
def plugin_latency_ms(analysis: Analysis) -> Reading:
    if (latency := latest(analysis, ConfigReport, "latency_ms")) is not None:
        return reported(latency)
    waits, is_listed = _opening_waits(analysis), bool(analysis.get(inventories))
    told = {share.told for wait in waits for share in wait.shares}
    total = round(sum(wait.ms for wait in waits), 1)
    if told - {Told.UNTIMED}:
        if Told.UNTIMED in told or not is_listed:
            return measured(total, f"{LOWER_BOUND}: a hook that prints nothing may not be timed.")
        return measured(total) if told == {Told.TIMED} else estimated(total, _FROM_GAPS)
    if (latency := latest(analysis, PackReport, "latency_ms")) is not None:
        return reported(latency)
    if is_listed and not waits and analysis.requests:
        return measured(0.0)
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

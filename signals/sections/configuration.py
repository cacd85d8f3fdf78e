"""Signals of how the session and its plugins were set up."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from ...events.reports import ConfigReport, PackReport, PlanReport, ReminderReport, Scope, Strategy
from ...events.types import HookOutputKind, Injection
from ..analysis.context.charges import Charges
from ..analysis.plan_history import plan_history
from ..analysis.plugin_reports import as_evidence, latest, report_evidence, reports
from ..analysis.presence import plugins, routing_plugins
from ..analysis.timeline import main_thread, only, threads
from ..compactions import nearest
from ..declare import Analysis, Evidence, Type, signal
from ..reading import Reading, estimated, measured, reported, unknown

_CONFIG = report_evidence(ConfigReport)


@signal(
    "config.plugin_scope",
    Type.ENUM,
    values=get_args(Scope),
    shared=True,
    meaning="How much the plugin does: `context-only`, `context+plan` or `context+plan+routing`.",
    formula="As reported; otherwise the widest scope that any plugin is seen to use.",
    pitfall="Compare only plugins of the same scope. The client's own plan does not count.",
    evidence=_CONFIG,
)
def plugin_scope(analysis: Analysis) -> Reading:
    if scope := latest(analysis, ConfigReport, "scope"):
        return reported(scope)
    if not analysis.get(plugins):
        return unknown("No plugin with a profile or with reports was seen.")
    if any(presence.hooks_seen for presence in analysis.get(routing_plugins).values()):
        return estimated("context+plan+routing")
    return estimated("context+plan" if reports(analysis, PlanReport) else "context-only")


@signal(
    "config.context_strategy",
    Type.ENUM,
    values=get_args(Strategy),
    shared=True,
    meaning="How the pack was built: `bypass`, `dump`, `focused`, `distill` or `trace`.",
    formula="As the last pack reports it, or else the plugin's configuration.",
    pitfall="Precision and bloat depend on it: `dump` is expected to score poorly.",
    evidence=report_evidence(ConfigReport, PackReport),
)
def context_strategy(analysis: Analysis) -> Reading:
    strategy = latest(analysis, PackReport, "strategy")
    strategy = strategy or latest(analysis, ConfigReport, "strategy")
    return reported(strategy) if strategy else unknown("No plugin reported a strategy.")


@signal(
    "config.plan_artifact_enabled",
    Type.BOOL,
    team_position=55,
    meaning="Whether plans are kept.",
    formula="As reported; otherwise true once any plan is seen.",
    pitfall="Seeing no plan does not show that plans were off.",
    when_closed="The plugin reports that plans are off.",
    evidence=report_evidence(ConfigReport, PlanReport),
)
def plan_artifact_enabled(analysis: Analysis) -> Reading:
    if (enabled := latest(analysis, ConfigReport, "plan_enabled")) is not None:
        return reported(enabled)
    history = analysis.get(plan_history)
    return history.reading(True) if history.versions else unknown("No plan was seen or reported.")


def nudges(analysis: Analysis) -> list[Evidence]:
    """Return the reminders that plugins gave the agent after the first turn, each once.

    A reminder report replaces its plugin's nearest injection, and any injection that has no mark.
    """
    reminders = [each.event for each in reports(analysis, ReminderReport)]
    reporting = {event.report.plugin for event in reminders} | ({""} if reminders else set())
    turns = main_thread(analysis).turns
    later = [event for event in reminders if turns and event.at >= turns[0].at]
    injected = [i for i in _injected_nudges(analysis) if i.mark or i.plugin not in reporting]
    by_plugin = defaultdict(list)
    for each in sorted(injected, key=lambda each: each.at):
        by_plugin[each.plugin].append(each)
    matched = set()
    for event in later:
        own = by_plugin[event.report.plugin]
        if (index := nearest(own, event.at)) is not None:
            matched.add(own.pop(index).id)
    seen = [each for each in injected if each.id not in matched]
    return [*(injection_evidence(analysis, each) for each in seen), *map(as_evidence, later)]


def injection_evidence(analysis: Analysis, each: Injection) -> Evidence:
    tokens = analysis.get(Charges).tokens(each)
    return Evidence(each.at, f"~{tokens:,} tokens at {each.hook} {each.plugin}".strip())


def _injected_nudges(analysis: Analysis) -> Iterator[Injection]:
    for thread in analysis.get(threads).values():
        first_turn = thread.steps.index(thread.turns[0]) if thread.turns else len(thread.steps)
        for each in only(Injection, thread.steps[first_turn:]):
            if each.mark is HookOutputKind.NUDGE or (not each.mark and each.hook != "SessionStart"):
                yield each


@signal(
    "config.system_reminders_enabled",
    Type.BOOL,
    team_position=56,
    meaning="Whether a plugin nudges the agent as it works.",
    formula="As reported; otherwise true once a nudge is seen.",
    pitfall="The client's own reminders are not a plugin's, and do not count.",
    when_closed="The plugin reports that reminders are off.",
    evidence=lambda analysis: analysis.get(nudges),
)
def system_reminders_enabled(analysis: Analysis) -> Reading:
    if (enabled := latest(analysis, ConfigReport, "reminders_enabled")) is not None:
        return reported(enabled)
    if reports(analysis, ReminderReport):
        return reported(True)
    return measured(True) if analysis.get(nudges) else unknown("No nudge was seen or reported.")


@signal(
    "config.agent_id",
    Type.TEXT,
    needs_no_results=True,
    meaning="The client and its version.",
    formula="The first name and version in the session's log.",
    pitfall="A session that is resumed after an upgrade keeps its first version.",
)
def agent_id(analysis: Analysis) -> Reading:
    info = analysis.session.info
    if not info.client:
        return unknown("Neither a hook nor a log has named the client yet.")
    return measured(f"{info.client} {info.version or ''}".strip())


@signal(
    "config.model_id",
    Type.TEXT,
    meaning="The model that the plugin itself uses.",
    formula="Its provider and full name, as reported.",
    pitfall="This is not the agent's model, which is the session's `model`.",
    evidence=_CONFIG,
)
def model_id(analysis: Analysis) -> Reading:
    model = latest(analysis, ConfigReport, "model")
    return reported(model) if model else unknown("No plugin reported a model of its own.")

"""Signals of what hooks did with the agent's calls."""

from bisect import bisect_right
from collections.abc import Iterator

from ...events.reports import DegradedReport
from ...events.types import HookOutputKind, HookRun, Injection, Outcome, Role, ToolsOffered
from ..aggregates import Samples, Sums
from ..analysis.plugin_reports import report_evidence
from ..analysis.presence import any_hook_ran, plugins, routing_plugins
from ..declare import (
    GRACE_SECONDS,
    Analysis,
    Better,
    Evidence,
    Share,
    Type,
    call_evidence,
    rate,
    signal,
)
from ..reading import Reading, measured, ratio, reported, unknown, with_parts
from ..records import UNKNOWN_PLUGIN, Call

_NOT_LIVE = "The session was not recorded live. `ctx-stats doctor` tells which projects are."
_NO_RAW_CALL = "No raw call was made."
_degraded_reports = report_evidence(DegradedReport)


def _hook_evidence(analysis: Analysis) -> Iterator[Evidence]:
    session = analysis.session
    for offer in session.all(ToolsOffered):
        if offer.plugin:
            yield Evidence(offer.at, f"{offer.plugin} offered its tools", counted=False)
    for injection in session.all(Injection):
        if injection.mark:
            yield Evidence(injection.at, f"{injection.plugin} injected its {injection.mark} text")
    for call in analysis.calls:
        if call.decided_by:
            yield call_evidence(call, f"{call.outcome} by {call.decided_by}")
    for run in session.all(HookRun):
        is_only_sign = run.mark is HookOutputKind.STARTUP and not run.added_tokens
        if is_only_sign or not analysis.get(routing_plugins):
            yield Evidence(run.at, f"{run.hook} hook: {run.command}")


@signal(
    "runtime.hook_availability",
    Type.BOOL,
    primary=True,
    streams=True,
    better=Better.HIGHER,
    team_position=33,
    meaning="Whether the routing plugin's hooks ran or, with no such plugin, any hook did.",
    formula="True if every routing plugin shows its start-up text or a decision on a call.",
    pitfall="A hook needs to be seen only once. One that breaks later shows in the interception "
    "rate.",
    when_closed="A routing plugin's hooks did not run. Install it as a plugin, with its hooks.",
    evidence=_hook_evidence,
)
def hook_availability(analysis: Analysis) -> Reading:
    routing = analysis.get(routing_plugins)
    if not routing:
        if any_hook_ran(analysis):
            return measured(True)
        return unknown("The log shows no hook, and silent hooks leave no trace in it.")
    seen = {name: presence.hooks_seen for name, presence in routing.items()}
    session = analysis.session
    # A client that logs the tools on offer also logs what hooks print.
    logs_hooks = (session.info.live and not session.hides_hook_text) or session.all(ToolsOffered)
    if all(seen.values()) or (logs_hooks and analysis.requests):
        return with_parts(measured(all(seen.values())), {n: measured(s) for n, s in seen.items()})
    return unknown("This log does not record whether the plugin's hooks ran.")


def _hook_failures(call: Call) -> tuple[str, ...]:
    return tuple(sorted({run.plugin for run in call.hook_runs if run.failed and run.plugin}))


def _substituted_by(call: Call) -> str:
    return (call.decided_by or UNKNOWN_PLUGIN) if call.outcome is Outcome.SUBSTITUTED else ""


def _hooked_raw_call(call: Call) -> Iterator[tuple[tuple[str, tuple[str, ...], str], int]]:
    if call.raw and call.started:
        yield (call.input.tool, _hook_failures(call), _substituted_by(call)), 1


def _unhooked_call(call: Call) -> Iterator[tuple[str, float]]:
    if call.fires_hooks and not call.started:
        yield "valid", call.at
        if call.raw:
            yield "raw", call.at


_hooked_raw_calls = Sums(Call, _hooked_raw_call)
_unhooked_calls = Samples(Call, _unhooked_call)


def _misses(analysis: Analysis, kind: str) -> int:
    """Count the calls that our hook did not see, leaving out those whose event may yet come."""
    times = analysis.session.total(_unhooked_calls).get(kind, [])
    return bisect_right(times, analysis.now - GRACE_SECONDS)


def _is_miss(analysis: Analysis, call: Call) -> bool:
    return call.fires_hooks and not call.started and call.at <= analysis.now - GRACE_SECONDS


def _routing_failed(analysis: Analysis, failed_plugins: tuple[str, ...]) -> bool:
    return any(map(analysis.session.config.profiles.routes, failed_plugins))


def _intercepted(analysis: Analysis) -> list[tuple[str, str, int]]:
    """Return each tool, the plugin that substituted it if any, and the number of such calls."""
    return [
        (tool, by, count)
        for (tool, failures, by), count in analysis.session.total(_hooked_raw_calls).items()
        if not _routing_failed(analysis, failures)
    ]


def _interception_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        if call.raw and _is_miss(analysis, call):
            yield call_evidence(call, "no hook saw it", counted=False)
        elif call.raw and call.started:
            broke = _routing_failed(analysis, _hook_failures(call))
            yield call_evidence(call, "the plugin's hook failed" if broke else "", not broke)


@signal(
    "runtime.tool_interception_rate",
    Type.RATIO,
    primary=True,
    streams=True,
    gate=hook_availability,
    better=Better.HIGHER,
    team_position=11,
    meaning="Share of raw calls that passed through the hook layer.",
    formula="Raw calls that our hook saw, with no failure of a routing plugin's hook ÷ raw calls. "
    "Per plugin: the share of those that its own matchers cover.",
    pitfall="A call that passes through a hook may be unchanged. The substitution rate counts "
    "changes.",
    evidence=_interception_evidence,
)
def tool_interception_rate(analysis: Analysis) -> Reading:
    if not analysis.session.info.live:
        return unknown(_NOT_LIVE)
    intercepted = analysis.get(_intercepted)
    passed = sum(count for _, _, count in intercepted)
    raw = analysis.session.total(_hooked_raw_calls).total() + _misses(analysis, "raw")
    parts = {}
    # A profile's matchers have Claude Code's names for tools.
    for name in () if analysis.session.hides_hook_text else analysis.get(routing_plugins):
        covers = analysis.session.config.profiles.by_name[name].covers
        covered = sum(count for tool, _, count in intercepted if covers(tool))
        parts[name] = ratio(covered, passed, "No raw call passed through.")
    return with_parts(ratio(passed, raw, _NO_RAW_CALL), parts)


_raw_calls = Sums(Call, lambda call: ((_substituted_by(call), call.raw),))


def _substitution_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        passed = call.started and not _routing_failed(analysis, _hook_failures(call))
        if call.raw and (passed or not analysis.session.info.live):
            substituted = call.outcome is Outcome.SUBSTITUTED
            note = f"substituted by {call.decided_by or 'a hook'}" if substituted else ""
            yield call_evidence(call, note, substituted)


@signal(
    "runtime.ctx_substitution_rate",
    Type.RATIO,
    streams=True,
    gate=hook_availability,
    team_position=7,
    meaning="Share of raw calls that a hook redirected to another tool or rewrote.",
    formula="Redirected or rewritten calls ÷ intercepted raw calls (all raw calls, in an imported "
    "session).",
    pitfall="A redirect costs a turn, so more is not better. Old logs do not show rewrites.",
    evidence=_substitution_evidence,
)
def ctx_substitution_rate(analysis: Analysis) -> Reading:
    if analysis.session.info.live:
        counts = [(by, count) for _, by, count in analysis.get(_intercepted)]
    else:
        counts = list(analysis.session.total(_raw_calls).items())
    below = sum(count for _, count in counts)
    above = dict.fromkeys(analysis.get(routing_plugins), 0)
    for by, count in counts:
        if by:
            above[by] = above.get(by, 0) + count
    parts = {name: ratio(count, below, _NO_RAW_CALL) for name, count in above.items()}
    return with_parts(ratio(sum(above.values()), below, _NO_RAW_CALL), parts)


blocked_command_rate = rate(
    "runtime.blocked_command_rate",
    of=lambda call: call.valid,
    where=lambda call: call.outcome is Outcome.BLOCKED,
    gate=hook_availability,
    team_position=6,
    meaning="Share of calls that a hook, a deny rule or auto mode stopped, with no replacement "
    "offered.",
    formula="Blocked calls ÷ valid calls.",
    pitfall="A refusal by the user is not a block, nor is one that don't-ask mode makes for them. "
    "A commit that git's own hook rejects did run, and counts as failed. Older clients log a "
    "hook's reason unmarked, which is recognised for commands and edits only.",
    when_empty="No valid call was made.",
)


@signal(
    "runtime.degraded_mode_active",
    Type.BOOL,
    streams=True,
    better=Better.LOWER,
    team_position=32,
    meaning="Whether a context plugin ran without its hooks.",
    formula="Hooks are unavailable, or a plugin reports a fallback.",
    pitfall="A degraded session says little about what the plugin can do.",
    evidence=lambda analysis: [*_degraded_reports(analysis), *_hook_evidence(analysis)],
)
def degraded_mode_active(analysis: Analysis) -> Reading:
    if any(presence.degraded for presence in analysis.get(plugins).values()):
        return reported(True)
    available = analysis.read(hook_availability)
    return available if available.value is None else measured(not available.value)


def _is_execute(call: Call) -> bool:
    return call.valid and call.input.role is Role.EXECUTE


def _is_plain_shell_run(call: Call) -> bool:
    return bool(call.input.command) and call.executed and call.outcome is not Outcome.SUBSTITUTED


_adoption = Share(of=lambda call: _is_execute(call) or _is_plain_shell_run(call), where=_is_execute)


@signal(
    "runtime.ctx_execute_adoption_rate",
    Type.RATIO,
    primary=True,
    streams=True,
    gate=hook_availability,
    team_position=13,
    meaning="How often the agent ran code through a ctx tool rather than the shell.",
    formula="ctx execute calls ÷ (those + shell calls that ran unsubstituted).",
    pitfall="Short commands are cheaper in the shell, so 100% is not the goal.",
    evidence=_adoption.evidence,
)
def ctx_execute_adoption_rate(analysis: Analysis) -> Reading:
    # A log may not list the tools on offer, so any tool of a routing plugin stands for the rest.
    is_routed = any(presence.roles for presence in analysis.get(routing_plugins).values())
    if not (is_routed or any(Role.EXECUTE in p.roles for p in analysis.get(plugins).values())):
        return unknown("No ctx tool that runs code was on offer.")
    return _adoption.read(analysis, "No command was run.")


_hooked_calls = Sums(Call, lambda call: (("seen", call.valid and bool(call.started)),))


def _coverage_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        if call.valid and call.started:
            yield call_evidence(call)
        elif _is_miss(analysis, call):
            yield call_evidence(call, "our hook did not see it", counted=False)


@signal(
    "recorder.coverage",
    Type.RATIO,
    streams=True,
    better=Better.HIGHER,
    team_position=10,
    needs_no_results=True,
    meaning="The health of the recording: share of calls that our own hook saw.",
    formula="Valid calls that our hook saw ÷ valid calls for which the client runs hooks.",
    pitfall="Tokens and cost come from the transcript, so they are complete even where this is "
    "low.",
    evidence=_coverage_evidence,
)
def coverage(analysis: Analysis) -> Reading:
    if not analysis.session.info.live:
        return unknown(_NOT_LIVE)
    seen = analysis.session.total(_hooked_calls)["seen"]
    return ratio(seen, seen + _misses(analysis, "valid"), "No valid call that runs hooks was made.")

"""Signals of the time spent in MCP servers and in hooks."""

import math
from collections.abc import Iterator

from ...events.types import HookRun
from ..aggregates import Samples, Sums
from ..analysis.delays import Wait
from ..declare import Analysis, Better, Evidence, Type, call_evidence, signal
from ..reading import Reading, estimated, measured, unknown, with_parts
from ..records import Call, round_trip_ms, waits

_FROM_TIMESTAMPS = "Partly from timestamps, which include hooks and permission prompts."
_ONLY_BEFORE = "This client shows only the wait before a call, for MCP calls and longer commands."

Scope = tuple[str, ...]
"""All MCP calls, those of a server, or those of one of its tools."""


def _percentiles(ordered: list[float]) -> dict[str, float]:
    """Return p50 and p95 by nearest rank, so that each is a value that was seen."""
    return {f"p{p}": ordered[math.ceil(p / 100 * len(ordered)) - 1] for p in (50, 95)}


def _spread(ordered: list[float]) -> dict[str, float]:
    return {**_percentiles(ordered), "max": ordered[-1], "n": len(ordered)}


def _round_trips(call: Call) -> Iterator[tuple[Scope, float]]:
    if (ms := round_trip_ms(call)) is not None:
        server, tool = call.input.server, call.input.tool.rpartition("__")[2]
        yield from (((), ms), ((server,), ms), ((server, tool), ms))


def _untimed(call: Call) -> Iterator[tuple[Scope, int]]:
    if call.duration_ms is None:
        yield from ((scope, 1) for scope, _ in _round_trips(call))


_mcp_times = Samples(Call, _round_trips)
_mcp_untimed = Sums(Call, _untimed)


def _mcp_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for call in analysis.calls:
        if (ms := round_trip_ms(call)) is not None:
            yield call_evidence(call, f"{'~' if call.duration_ms is None else ''}{ms:g} ms")


@signal(
    "runtime.mcp_server_latency_ms",
    Type.LATENCY,
    streams=True,
    better=Better.LOWER,
    team_position={"p50": 45, "p95": 46, "max": 44},
    meaning="Round trip of MCP calls; also per server and tool.",
    formula="The client's own duration of each call, or else the time between its timestamps.",
    pitfall="A tool that runs a build is as slow as the build.",
    evidence=_mcp_evidence,
)
def mcp_server_latency_ms(analysis: Analysis) -> Reading:
    times, untimed = analysis.session.total(_mcp_times), analysis.session.total(_mcp_untimed)

    def read(scope: Scope) -> Reading:
        value = _spread(times[scope])
        whole = estimated(value, _FROM_TIMESTAMPS) if untimed[scope] else measured(value)
        inner = [each for each in times if each and each[:-1] == scope]
        return with_parts(whole, {each[-1]: read(each) for each in inner})

    return read(()) if times else unknown("No MCP call ran.")


_waits = Samples(Call, waits)
_half_timed = Sums(Call, lambda call: (("", call.needs_log),))


@signal(
    "runtime.call_wait_ms",
    Type.LATENCY,
    streams=True,
    better=Better.LOWER,
    team_position={"p50": 35, "p95": 36, "max": 34},
    meaning="How long calls waited for hooks before and after them, including silent ones.",
    formula="The time from our PreToolUse to the logged result, minus the call's own duration. "
    "Calls that asked for permission, or ran in auto mode, are timed separately.",
    pitfall="It includes a few milliseconds of the client's own work.",
    evidence=lambda analysis: [
        call_evidence(call, f"{ms:g} ms in {cause}", counted=cause == "hooks")
        for call in analysis.calls
        for cause, ms in waits(call)
    ],
)
def call_wait_ms(analysis: Analysis) -> Reading:
    times = analysis.session.total(_waits)
    if "hooks" not in times:
        return unknown("No call without a permission prompt was timed live by the client.")
    is_partial = bool(analysis.session.total(_half_timed))

    def read(cause: str) -> Reading:
        value = _spread(times[cause])
        return estimated(value, _ONLY_BEFORE) if is_partial else measured(value)

    asked = {"permission": read("permission")} if "permission" in times else {}
    return with_parts(read("hooks"), asked)


def _hook_time(run: HookRun) -> Iterator[tuple[str, float]]:
    if run.duration_ms is not None:
        yield run.command, run.duration_ms


_hook_times = Samples(HookRun, _hook_time)
_hook_totals = Sums(HookRun, lambda run: ((c, round(ms)) for c, ms in _hook_time(run)))


def wait_evidence(wait: Wait) -> Evidence:
    is_timed = any(share.ms is not None for share in wait.shares)
    whose = ", ".join(share.owner.label for share in wait.shares)
    length = f"{wait.ms:.0f} ms" if is_timed else "not timed"
    return Evidence(wait.at, f"{length}  {wait.moment}: {whose}", counted=is_timed)


def _timed_hook_evidence(analysis: Analysis) -> list[Evidence]:
    timed = (run for run in analysis.session.all(HookRun) if run.duration_ms is not None)
    return [Evidence(run.at, f"{run.duration_ms:g} ms  {run.hook}: {run.command}") for run in timed]


@signal(
    "runtime.hook_latency_ms",
    Type.TABLE,
    streams=True,
    better=Better.LOWER,
    meaning="Time in each hook command, slowest in total first.",
    formula="p50, p95 and total of the durations that the transcript records.",
    pitfall="A lower bound: most runs that print nothing have no duration.",
    evidence=_timed_hook_evidence,
)
def hook_latency_ms(analysis: Analysis) -> Reading:
    times, totals = analysis.session.total(_hook_times), analysis.session.total(_hook_totals)
    rows = [
        {"command": name, "n": len(times[name]), **_percentiles(times[name]), "total": totals[name]}
        for name in sorted(times, key=lambda name: (-totals[name], name))
    ]
    return measured(rows) if rows else unknown("The transcript times no hook.")

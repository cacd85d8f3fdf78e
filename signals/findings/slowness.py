"""Findings of hooks and servers that hold a session up."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

from ...core.formatting import counted, milliseconds
from ...events.types import HookRun, Role
from ..analysis.delays import TIMED_EVENTS, hook_waits
from ..analysis.owners import Owner, Owners
from ..bill import PLACES, Place, Told
from ..declare import Analysis, Evidence, Signal
from ..display_names import server_name
from ..records import waits
from ..sections import latency
from .match import Match

_MIN_LOST_MS, _ALWAYS_LOST_MS = 5_000, 60_000
_MIN_TIME_SHARE = 0.01
_ASYNC = "Make it async, unless the session needs its answer."
_NARROW = "Make it async, or narrow its matcher."
_SLOW_HOOK_MS = 500
_SLOW_SERVER_MS = 3_000

_Timings = list[tuple[float, float]]
"""Each duration in milliseconds, with when it happened."""


def _is_slow(analysis: Analysis, timings: _Timings, typical_ms: float) -> bool:
    times = [ms for ms, _ in timings]
    info = analysis.session.info
    length_ms = ((info.last_at or 0) - (info.started_at or 0)) * 1000
    enough = min(max(_MIN_LOST_MS, _MIN_TIME_SHARE * length_ms), _ALWAYS_LOST_MS)
    return len(times) >= 3 and median(times) >= typical_ms and sum(times) >= enough


def _slowness(signal: Signal, subject: str, timings: _Timings, noun: str, action: str) -> Match:
    times = [ms for ms, _ in timings]
    summary = (
        f"{subject} takes {milliseconds(median(times))}: "
        f"{milliseconds(sum(times))} over {counted(len(times), noun)}"
    )
    slowest = (Evidence(at, milliseconds(ms)) for ms, at in sorted(timings, reverse=True))
    return Match(signal, summary, action, None, slowest)


def slow_hook(analysis: Analysis) -> Iterator[Match]:
    slow = [
        each
        for each in _hook_timings(analysis).items()
        if _is_slow(analysis, each[1], _SLOW_HOOK_MS)
    ]
    for (possible, place), timings in slow:
        signal = latency.call_wait_ms if place == "call" else latency.hook_latency_ms
        subject, action = _cause(possible, place)
        yield _slowness(signal, subject, timings, "run" if place is None else place, action)

    waited = [(ms, c.at) for c in analysis.calls for cause, ms in waits(c) if cause == "hooks"]
    is_explained = any(place == "call" for (_, place), _ in slow)
    if not is_explained and _is_slow(analysis, waited, _SLOW_HOOK_MS):
        action = f"Look through /hooks for a slow PreToolUse or PostToolUse hook. {_NARROW}"
        yield _slowness(latency.call_wait_ms, "The wait around each call", waited, "call", action)


def _hook_timings(analysis: Analysis) -> dict[tuple[tuple[Owner, ...], Place | None], _Timings]:
    """Return the waits by who could have caused them, and by place. A call's two are added."""
    sums: dict[tuple[tuple[Owner, ...], Place | None], Counter[float]] = defaultdict(Counter)
    for wait in analysis.get(hook_waits):
        told = (s for s in wait.shares if s.told in (Told.TIMED, Told.ALONE, Told.SHARED))
        for possible, ms in {tuple(sorted((s.owner, *s.others))): s.ms for s in told}.items():
            sums[possible, PLACES[wait.moment]][wait.at] += round(ms or 0)
    for run in analysis.session.all(HookRun):
        if run.duration_ms is not None and run.hook not in TIMED_EVENTS:
            sums[analysis.get(Owners).of_run(run), None][run.at] += round(run.duration_ms)
    return {key: [(ms, at) for at, ms in each.items()] for key, each in sums.items()}


def _cause(possible: tuple[Owner, ...], place: Place | None) -> tuple[str, str]:
    """Return who is slow, and what to do about it."""
    first = possible[0]
    if len(possible) > 1:
        names = " or ".join(owner.label for owner in possible)
        return (
            f"A hook of {names}",
            "They run side by side. `ctx-stats plugins measure` weighs each plugin alone.",
        )
    if first.kind == "plugin":
        action = (
            "Turn it off in /plugin where you don't need it, or ask its author for an async hook."
        )
        return f"The plugin {first.name}", action
    return f"The hook {first.label}", _NARROW if place == "call" else _ASYNC


def slow_server(analysis: Analysis) -> Iterator[Match]:
    by_server = defaultdict(list)
    for call in analysis.calls:
        runs_commands = call.input.role is Role.EXECUTE
        # Only the client's own durations: timestamps would blame a server for a permission prompt.
        if call.input.server and call.duration_ms is not None and not runs_commands:
            by_server[call.input.server].append((call.duration_ms, call.at))
    action = "See which of its tools is slow, and batch or replace it."
    for server, timings in by_server.items():
        if _is_slow(analysis, timings, _SLOW_SERVER_MS):
            subject = f"A call to {server_name(server)} (MCP)"
            yield _slowness(latency.mcp_server_latency_ms, subject, timings, "call", action)

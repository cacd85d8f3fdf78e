"""Findings about time lost in hooks and MCP servers."""

from collections.abc import Iterator
from statistics import median

from ctxstats.core.formatting import counted, milliseconds
from ctxstats.events.types import HookRun, Role
from ctxstats.signals.analysis.timings import waits
from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.grounds import finding
from ctxstats.signals.records import Call
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import latency
from ctxstats.signals.wording import hook_name, server_name

_SLOW_HOOK_MS = 500
_SLOW_SERVER_MS = 3_000
_LOST_TIME_MS = 5_000


def _is_slow(times: list[float], typical_ms: float) -> bool:
    return len(times) >= 3 and median(times) >= typical_ms and sum(times) >= _LOST_TIME_MS


def _slowest(times: list[tuple[float, float]]) -> Iterator[FindingEvidence]:
    return (FindingEvidence(at, milliseconds(ms)) for ms, at in sorted(times, reverse=True))


def slow_hooks(analysis: Analysis) -> Iterator[Finding]:
    by_command: dict[str, list[tuple[float, float]]] = {}
    for run in analysis.session.all(HookRun):
        if run.duration_ms is not None:
            by_command.setdefault(run.command, []).append((run.duration_ms, run.at))
    slow = {c: t for c, t in by_command.items() if _is_slow([ms for ms, _ in t], _SLOW_HOOK_MS)}
    action = "Make it async, or narrow its matcher."
    for command, times in slow.items():
        summary = f"The hook {hook_name(command)} {_timing(times, 'run')}"
        yield finding("slow_hook", latency.hook_latency_ms, summary, action, None, _slowest(times))

    calls = analysis.session.all(Call)
    waited = [(ms, call.at) for call in calls for cause, ms in waits(call) if cause == "hooks"]
    if not slow and _is_slow([ms for ms, _ in waited], _SLOW_HOOK_MS):
        summary = f"The wait before each call {_timing(waited, 'call')}"
        action = "Look through /hooks for a slow PreToolUse hook. " + action
        yield finding("slow_hook", latency.call_wait_ms, summary, action, None, _slowest(waited))


def _timing(times: list[tuple[float, float]], noun: str) -> str:
    typical, in_all = median(ms for ms, _ in times), sum(ms for ms, _ in times)
    return f"takes {milliseconds(typical)}: {milliseconds(in_all)} over {counted(len(times), noun)}"


def slow_servers(analysis: Analysis) -> Iterator[Finding]:
    """Only as the client timed them: timestamps would blame a server for a permission prompt."""
    by_server: dict[str, list[tuple[float, float]]] = {}
    for call in analysis.session.all(Call):
        runs_commands = call.input.role is Role.EXECUTE
        if call.input.server and call.duration_ms is not None and not runs_commands:
            by_server.setdefault(call.input.server, []).append((call.duration_ms, call.at))
    for server, times in by_server.items():
        if _is_slow([ms for ms, _ in times], _SLOW_SERVER_MS):
            summary = f"A call to {server_name(server)} (MCP) {_timing(times, 'call')}"
            action, clues = (
                "See which of its tools is slow, and batch or replace it.",
                _slowest(times),
            )
            yield finding(
                "slow_server", latency.mcp_server_latency_ms, summary, action, None, clues
            )

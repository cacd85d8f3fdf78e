"""Findings about turns and tokens that were paid for needlessly."""

from collections.abc import Iterator

from ctxstats.core.formatting import compact, counted
from ctxstats.signals.analysis.cache import CacheBreak, Cause, cache_breaks
from ctxstats.signals.analysis.carry import dollars_of, total_cost
from ctxstats.signals.analysis.labels import file_label, label
from ctxstats.signals.analysis.redirects import redirects, spent
from ctxstats.signals.analysis.repeats import Repeat, failing_loops, rereads
from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.grounds import REPEATED_TOKENS, carry_of, finding, matters, sized
from ctxstats.signals.records import Call
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import token_usage, trajectory, waste

_HABIT_SHARE = 0.15
_LARGE_READ_TOKENS = 10_000
_LARGE_RESULT_TOKENS = 5_000

_ABOUT_BREAKS = {
    Cause.IDLE: (
        "after a pause longer than the cache lives",
        "Don't leave a permission prompt waiting, and compact before a long break.",
    ),
    Cause.MODEL_SWITCH: (
        "on a switch of model",
        "Switch models at the start of a session, or right after a compaction.",
    ),
    Cause.TOOLS: (
        "as tools were loaded",
        "Connect MCP servers before you start; a newer client may load tools without a break.",
    ),
    Cause.UNKNOWN: (
        "with no pause or switch of model",
        "Look for what changed then, such as the thinking or permission mode.",
    ),
}


def broken_cache(analysis: Analysis) -> Iterator[Finding]:
    for cause, (when, action) in _ABOUT_BREAKS.items():
        breaks = [each for each in analysis.get(cache_breaks) if each.cause is cause]
        cost = total_cost(each.cost_usd for each in breaks)
        is_the_users = cause in (Cause.IDLE, Cause.MODEL_SWITCH)
        if breaks and (
            matters(analysis, cost) if is_the_users else _is_a_habit(analysis, breaks, cost)
        ):
            tokens = compact(sum(each.tokens for each in breaks))
            summary = (
                f"{counted(len(breaks), 'cache break')} {when}: {tokens} tokens paid for again"
            )
            clues = (FindingEvidence(e.at, e.note) for e in map(waste.break_evidence, breaks))
            yield finding("cache_breaks", waste.cache_break_count, summary, action, cost, clues)


def _is_a_habit(analysis: Analysis, breaks: list[CacheBreak], cost: float | None) -> bool:
    """Clients and providers break the cache now and then, and the user can do nothing about it."""
    share = (cost or 0) / (analysis.read(token_usage.api_cost_usd).value or 1)
    return len(breaks) > 1 and matters(analysis, cost) and share >= _HABIT_SHARE


def _is_oversized(call: Call) -> bool:
    # A subagent's report is already the short form of its work.
    least = _LARGE_READ_TOKENS if call.input.reads else _LARGE_RESULT_TOKENS
    return call.result_tokens >= least and not call.input.spawns


def oversized_results(analysis: Analysis) -> Iterator[Finding]:
    large = [Repeat(c, c.result_tokens) for c in filter(_is_oversized, analysis.session.all(Call))]
    large = [each for each in large if matters(analysis, carry_of(analysis, [each]))]
    if large:
        worst = max(
            large, key=lambda each: (carry_of(analysis, [each]) or 0, each.tokens, each.call.id)
        )
        others = f", and {counted(len(large) - 1, 'more large result')}" if len(large) > 1 else ""
        summary = f"{label(analysis, worst.call)} returned ~{compact(worst.tokens)} tokens{others}"
        action = (
            "Have the agent search the file first and read only the lines that it needs."
            if worst.call.input.reads
            else "Ask for less: a quiet flag, a filter, or output to a file that is then searched."
        )
        cost, clues = carry_of(analysis, large), sized(analysis, large)
        yield finding(
            "oversized_results", token_usage.tool_output_tokens, summary, action, cost, clues
        )


def repeated_reads(analysis: Analysis) -> Iterator[Finding]:
    repeats = analysis.get(rereads)
    tokens, cost = sum(each.tokens for each in repeats), carry_of(analysis, repeats)
    if tokens >= REPEATED_TOKENS and matters(analysis, cost):
        worst = file_label(analysis, max(repeats, key=lambda each: each.tokens).path or "")
        summary = (
            f"{counted(len(repeats), 'reread')} of unchanged lines, ~{compact(tokens)} tokens, "
            f"the largest of {worst}"
        )
        action = "Tell the agent in CLAUDE.md not to read again what it already has."
        yield finding(
            "rereads", waste.reread_count, summary, action, cost, sized(analysis, repeats)
        )


def loops(analysis: Analysis) -> Iterator[Finding]:
    for calls in analysis.get(failing_loops):
        made_by = (analysis.session.request(call.use.request) for call in calls[1:] if call.use)
        turns = list(dict.fromkeys(filter(None, made_by)))
        summary = f"{label(analysis, calls[0])} failed {len(calls)} times with no edit between"
        action = "Step in at the second failure, or put the command that works in CLAUDE.md."
        cost, clues = (
            dollars_of(turns) if turns else None,
            (FindingEvidence(c.at, "failed") for c in calls),
        )
        yield finding("failing_loop", trajectory.error_loop_detected, summary, action, cost, clues)


def fought_redirects(analysis: Analysis) -> Iterator[Finding]:
    fought = [each for each in analysis.get(redirects) if each.fought]
    turns, cost = spent(fought)
    if len(fought) > 1 or (fought and matters(analysis, cost)):
        plugins = ", ".join(sorted({each.call.decided_by or "a hook" for each in fought}))
        summary = (
            f"The agent fought {counted(len(fought), 'redirect')} of {plugins}, "
            f"over {counted(turns, 'turn')}"
        )
        action = "Let those commands through in the plugin's settings."
        clues = (
            FindingEvidence(r.call.at, f"{label(analysis, r.call)}: {r.response}") for r in fought
        )
        yield finding("fought_redirects", waste.redirect_outcomes, summary, action, cost, clues)

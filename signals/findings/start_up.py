"""Findings about what is loaded before any work."""

from collections.abc import Iterator

from ctxstats.core.formatting import compact
from ctxstats.events.types import Context, ContextKind, ToolsOffered
from ctxstats.signals.analysis.attribution import (
    START_UP,
    cost_parts,
    start_up_tokens,
    starts_afresh,
)
from ctxstats.signals.analysis.carry import total_cost
from ctxstats.signals.analysis.labels import file_label
from ctxstats.signals.analysis.timeline import main_thread
from ctxstats.signals.declare import Analysis
from ctxstats.signals.findings.grounds import finding, matters
from ctxstats.signals.records import Call
from ctxstats.signals.report import Finding, FindingEvidence
from ctxstats.signals.sections import token_usage
from ctxstats.signals.wording import server_name

_HEAVY_START_TOKENS = 45_000
_HEAVY_FILE_TOKENS = 5_000
_TURNS_TO_EXPECT_USE = 10


def unused_servers(analysis: Analysis) -> Iterator[Finding]:
    session = analysis.session
    if len(analysis.get(main_thread).turns) < _TURNS_TO_EXPECT_USE:
        return
    unused = {o.server for o in session.all(ToolsOffered)} - {
        c.input.server for c in session.all(Call)
    }
    parts = [p for p in analysis.get(cost_parts) if p.kind == "mcp_server" and p.name in unused]
    cost = total_cost(part.cost_usd for part in parts)
    if parts and matters(analysis, cost):
        names = [server_name(part.name or "") for part in parts]
        named = ", ".join(names[:2]) + (f" and {len(names) - 2} more" if len(names) > 2 else "")
        summary = f"{named} (MCP) {'was' if len(names) == 1 else 'were'} loaded and never used"
        action = "Turn off with /mcp the servers that this project does not need."
        clues = (
            FindingEvidence(0, f"{n}: ~{compact(p.tokens)} tokens")
            for n, p in zip(names, parts, strict=True)
        )
        yield finding("unused_server", token_usage.api_cost_usd, summary, action, cost, clues)


def heavy_start(analysis: Analysis) -> Iterator[Finding]:
    parts = [part for part in analysis.get(cost_parts) if part.kind in START_UP]
    tokens = start_up_tokens(analysis.get(main_thread)) or 0
    files = [
        part
        for part in parts
        if part.kind == "memory_file" and _largest_copy(analysis, part.name) >= _HEAVY_FILE_TOKENS
    ]
    if tokens >= _HEAVY_START_TOKENS and starts_afresh(analysis):
        summary = f"The session started with {compact(tokens)} tokens before any work"
    elif files:
        parts, name = (
            files,
            file_label(analysis, files[0].name) if files[0].name else "A memory file",
        )
        summary = (
            f"{name} adds ~{compact(_largest_copy(analysis, files[0].name))} tokens to every turn"
        )
    else:
        return
    cost = total_cost(part.cost_usd for part in parts) if parts else None
    if matters(analysis, cost):
        action = "Trim CLAUDE.md, the skills and the MCP servers."
        clues = (FindingEvidence(0, f"{p.name or p.kind}: ~${p.cost_usd:.2f}") for p in parts)
        yield finding("heavy_start", token_usage.api_cost_usd, summary, action, cost, clues)


def _largest_copy(analysis: Analysis, name: str | None) -> int:
    files = (
        each for each in analysis.session.all(Context) if each.material is ContextKind.MEMORY_FILE
    )
    return max(each.tokens for each in files if each.name == (name or ""))

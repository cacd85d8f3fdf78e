"""The runtime's parts, the scopes that group them, and the names that others know it by."""

from enum import StrEnum

from ..core import server_names
from ..events.reports import Scope

PLUGIN = "ctx-stats-runtime"
"""The runtime's name in reports, in its profile and on its bill."""

SERVER = server_names.RUNTIME
"""The name of our MCP server. The recorder takes any server of this name for ours."""
TOOLS = ("ctx_execute", "ctx_read", "ctx_search", "ctx_fetch")


class Part(StrEnum):
    DIGESTS = "digests"
    TOOLS = "tools"
    ROUTING = "routing"
    SNAPSHOTS = "snapshots"
    TERSE = "terse"
    PACKS = "packs"
    PLANS = "plans"
    MEMORY = "memory"
    HANDOFF = "handoff"


DEFAULT_PARTS = frozenset({Part.DIGESTS, Part.TOOLS, Part.ROUTING, Part.SNAPSHOTS})

SUMMARIES = {
    Part.DIGESTS: "a long shell result becomes a digest, with a handle to the rest",
    Part.TOOLS: "ctx_execute, ctx_read, ctx_search and ctx_fetch",
    Part.ROUTING: "tips, redirects and blocks, by rules",
    Part.SNAPSHOTS: "your words and the state of the work survive a compaction",
    Part.TERSE: "one instruction to reply briefly",
    Part.PACKS: "the first prompt gets the files that fit its task",
    Part.PLANS: "the agent's plan is tracked, with a rare reminder",
    Part.MEMORY: "facts from earlier sessions, when they fit the prompt",
    Part.HANDOFF: "the next session is told where the last one stopped",
}

_CONTEXT_PARTS = frozenset({Part.PACKS, Part.MEMORY, Part.HANDOFF, Part.SNAPSHOTS})
_ROUTING_PARTS = frozenset({Part.ROUTING, Part.DIGESTS, Part.TOOLS})

SCOPES: dict[Scope, frozenset[Part]] = {
    "context-only": _CONTEXT_PARTS,
    "context+plan": _CONTEXT_PARTS | {Part.PLANS},
    "context+plan+routing": _CONTEXT_PARTS | {Part.PLANS} | _ROUTING_PARTS,
}
"""The named sets of parts. Each contains the one before it."""
UNSCOPED = frozenset({Part.TERSE})
"""The parts that choosing a scope leaves as they are."""


def format_parts(parts: frozenset[Part]) -> str:
    return ", ".join(part for part in Part if part in parts)


def scope_of(parts: frozenset[Part]) -> Scope:
    """Return the narrowest scope that contains these parts."""
    return next(scope for scope, held in SCOPES.items() if parts <= held | UNSCOPED)

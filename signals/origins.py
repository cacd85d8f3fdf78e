"""Where the text in a context came from: the few groups of parts that a chart can tell apart."""

from enum import StrEnum

from .report import NOT_INPUT, PartKind


class Origin(StrEnum):
    """In the order that they are stacked, from the bottom."""

    START_UP = "start-up"
    SUMMARIES = "summaries"
    PROMPTS = "prompts"
    ADDED = "added"
    REPLIES = "replies"
    INPUTS = "inputs"
    RESULTS = "results"
    OTHER = "other"


_KINDS: dict[Origin, tuple[PartKind, ...]] = {
    Origin.START_UP: ("system", "memory_file", "skills", "mcp_server", "inherited"),
    Origin.SUMMARIES: ("summaries",),
    Origin.PROMPTS: ("prompts",),
    Origin.ADDED: ("skill", "injection", "notices"),
    Origin.REPLIES: ("replies", "thinking"),
    Origin.INPUTS: ("tool_inputs",),
    Origin.RESULTS: ("tool",),
}
_ORIGINS = {kind: origin for origin, kinds in _KINDS.items() for kind in kinds}


def origin_of(kind: PartKind) -> Origin | None:
    """Return a part's origin, or None for a part of the bill that is no text in the context."""
    if kind in NOT_INPUT or kind == "cache_breaks":
        return None
    return _ORIGINS.get(kind, Origin.OTHER)

"""What a part is given to answer one question. Each part is a function `Occasion -> Answer`."""

from dataclasses import dataclass

from ctxstats.events.hook_messages import HookRequest
from ctxstats.runtime.parts import Part
from ctxstats.runtime.site import Site


@dataclass(frozen=True)
class Occasion:
    question: HookRequest
    site: Site
    parts: frozenset[Part]
    now: float
    has_tools: bool
    """Our MCP tools are on offer to the agent that asks."""
    can_execute: bool
    """`ctx_execute` is among them."""
    others: frozenset[str] = frozenset()
    """Other context plugins that are active in the session, by their profiles' names."""

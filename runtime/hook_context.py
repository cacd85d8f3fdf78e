"""What a part is given to answer one hook."""

from dataclasses import dataclass

from ..events.hook_messages import HookRequest
from .parts import Part
from .workspace import Workspace

_TOKEN_SHARES = {Part.MEMORY: 0.15, Part.HANDOFF: 0.2}


@dataclass(frozen=True)
class HookContext:
    request: HookRequest
    workspace: Workspace
    parts: frozenset[Part]
    now: float
    has_tools: bool
    """Whether the calling agent is offered our MCP tools."""
    can_execute: bool
    """Whether `ctx_execute` is among them."""
    other_plugins: frozenset[str] = frozenset()
    """The other context plugins that are active in the session, by their profiles' names."""


def token_budget(part: Part, hook: HookContext) -> int:
    """Return a part's tokens for a whole session. Packs get what the other parts don't reserve."""
    total = hook.workspace.config.runtime.context_tokens
    reserved = {each: int(total * share) for each, share in _TOKEN_SHARES.items()}
    if part is Part.PACKS:
        return total - sum(tokens for each, tokens in reserved.items() if each in hook.parts)
    return reserved[part]

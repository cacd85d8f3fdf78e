"""What a part is given to answer one question. Each part is a function `Occasion -> Answer`."""

from dataclasses import dataclass

from ctxstats.events.hook_messages import HookRequest
from ctxstats.runtime.parts import Part
from ctxstats.runtime.workspace import Workspace

_TOKEN_SHARES = {Part.MEMORY: 0.15, Part.HANDOFF: 0.2}


@dataclass(frozen=True)
class HookContext:
    request: HookRequest
    workspace: Workspace
    parts: frozenset[Part]
    now: float
    has_tools: bool
    """Our MCP tools are on offer to the agent that asks."""
    can_execute: bool
    """`ctx_execute` is among them."""
    others: frozenset[str] = frozenset()
    """Other context plugins that are active in the session, by their profiles' names."""


def token_budget(part: Part, hook: HookContext) -> int:
    """Tokens for a whole session. The pack has what the other parts that are on can't claim."""
    total = hook.workspace.config.runtime.context_tokens
    claims = {each: int(total * share) for each, share in _TOKEN_SHARES.items()}
    if part is Part.PACKS:
        return total - sum(tokens for each, tokens in claims.items() if each in hook.parts)
    return claims[part]

"""How `runtime.context_tokens` is shared among the parts that add text to a session."""

from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import Part

_SHARES = {Part.MEMORY: 0.15, Part.HANDOFF: 0.2}


def allowance(part: Part, occasion: Occasion) -> int:
    """Tokens for a whole session. The pack has what the other parts that are on can't claim."""
    total = occasion.site.config.runtime.context_tokens
    claims = {each: int(total * share) for each, share in _SHARES.items()}
    if part is Part.PACKS:
        return total - sum(tokens for each, tokens in claims.items() if each in occasion.parts)
    return claims[part]

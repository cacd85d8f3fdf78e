"""Counting the phrases with which a reply hedges."""

import re

# It starts at a space or a mark, which the engine skips to. A leading \b it would try everywhere.
_HEDGE = re.compile(
    r"\W(?:i think|i believe|i guess|i suspect|not sure|not certain|might|maybe|perhaps|possibly"
    r"|probably|likely|presumably|seems?|appears? to|could be|may be|should work|unclear)\b"
)
_INLINE_CODE = re.compile(r"`[^`\n]*`")


def count_hedges(reply: str) -> tuple[int, int]:
    """Hedging phrases, and words, in English. Code is left out."""
    prose = _INLINE_CODE.sub(" ", " ".join(reply.split("```")[::2])) if "`" in reply else reply
    return len(_HEDGE.findall(f" {prose.lower()}")), len(prose.split())

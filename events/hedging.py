"""Counting the phrases with which a reply hedges."""

import re

_HEDGE = re.compile(
    r"\b(?:i think|i believe|i guess|i suspect|not sure|not certain|might|maybe|perhaps|possibly"
    r"|probably|likely|presumably|seems?|appears? to|could be|may be|should work|unclear)\b"
)
_INLINE_CODE = re.compile(r"`[^`\n]*`")


def count_hedges(reply: str) -> tuple[int, int]:
    """Hedging phrases, and words, in English. Code is left out."""
    prose = _INLINE_CODE.sub(" ", " ".join(reply.split("```")[::2])) if "`" in reply else reply
    return len(_HEDGE.findall(prose.lower())), len(prose.split())

"""A count of tokens that errs high, as bytes ÷ 4 is far too low for CJK, digits and symbols."""

import re
from bisect import bisect_right

from ctxstats.events.measures import estimate_tokens

_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[0-9]{1,2}|[!-~\n]")
_TOKENS_BY_BYTES = {1: 0, 2: 1, 3: 2, 4: 4}


def tokens(text: str) -> int:
    wide = 0 if text.isascii() else sum(_TOKENS_BY_BYTES[len(each.encode())] for each in text)
    return max(len(_PIECE.findall(text)) + wide, estimate_tokens(text))


def shortened(text: str, most: int) -> str:
    """Its start, cut between words where it has any."""
    if len(text) <= 4 * most and tokens(text) <= most:
        return text
    fitting = bisect_right(range(1, 4 * most), most - 2, key=lambda end: tokens(text[:end]))
    space = text.rfind(" ", fitting // 2, fitting + 1)
    return text[: space if space > 0 else fitting] + "…"

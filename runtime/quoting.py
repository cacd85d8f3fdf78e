"""Count tokens, and quote a session's text safely inside the text that we give the model."""

import json
import re
import time
from bisect import bisect_right

from ..events.measures import estimate_tokens
from ..events.plain_text import OPENING_BRACKETS, without_hidden

_ITEM_TOKENS = 36
_TAG = re.compile(f"[{OPENING_BRACKETS}](?=/?[A-Za-z])")
_CONTROLS = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_PLAIN_PATH = re.compile(r"[\w./~@+…-]+")

_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[0-9]{1,2}|[!-~\n]")
_TOKENS_BY_BYTES = {1: 0, 2: 1, 3: 2, 4: 4}


def quote(text: str, max_tokens: int = _ITEM_TOKENS) -> str:
    """Quote a text on one line, so that it can close neither its quotes nor a tag."""
    line = truncate_tokens(" ".join(without_hidden(text).split()), max_tokens)
    return json.dumps(_TAG.sub("‹", line), ensure_ascii=False)


def quote_path(path: str) -> str:
    """Quote a path if needed. A long one loses its first folders, since its end identifies it."""
    parts = path.split("/")
    endings = ("/".join(["…", *parts[-count:]]) for count in range(min(len(parts) - 1, 8), 0, -1))
    short = next((each for each in (path, *endings) if count_tokens(each) <= _ITEM_TOKENS), None)
    return short if short and _PLAIN_PATH.fullmatch(short) else quote(short or parts[-1])


def visible_line(text: str) -> str:
    """Remove hidden characters, and turn line ends and other controls into spaces."""
    return _CONTROLS.sub(" ", without_hidden(text))


def day_of(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at))


def count_tokens(text: str) -> int:
    """Return an estimate that errs high: bytes ÷ 4 is far too low for CJK, digits and symbols."""
    wide = 0 if text.isascii() else sum(_TOKENS_BY_BYTES[len(each.encode())] for each in text)
    return max(len(_PIECE.findall(text)) + wide, estimate_tokens(text))


def truncate_tokens(text: str, max_tokens: int) -> str:
    """Return the start of a text, cut between words if it has any."""
    if len(text) <= 4 * max_tokens and count_tokens(text) <= max_tokens:
        return text
    ends = range(1, 4 * max_tokens)
    fitting = bisect_right(ends, max_tokens - 2, key=lambda end: count_tokens(text[:end]))
    space = text.rfind(" ", fitting // 2, fitting + 1)
    return text[: space if space > 0 else fitting] + "…"

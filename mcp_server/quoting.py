"""Quotes a session's text for a model as data, in tags that the text can't close."""

import re

from ctxstats.core.sanitize import one_line
from ctxstats.events.plain_text import OPENING_BRACKETS, without_hidden

_OPENING_BRACKET = re.compile(f"[{OPENING_BRACKETS}]")
_ONE_WORD = re.compile(r"[\w./:@+-]{1,120}", re.ASCII)


def quote_text(text: str, limit: int = 300) -> str:
    line = one_line(without_hidden(text), limit)
    return f"<quoted>{_OPENING_BRACKET.sub('&lt;', line)}</quoted>"


def quote_name(name: str) -> str:
    """Quote an id, path or model only if it is not one word, so that it can be passed back."""
    return name if _ONE_WORD.fullmatch(name) else quote_text(name, 120)

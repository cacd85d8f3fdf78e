"""Handing a session's text to a model as data, in a mark that the text can't close."""

import re

from .inert import one_line

# Also the characters that a model could take for one.
_OPENING_BRACKET = re.compile("[<\ufe64\uff1c]")
# A person sees none of these, but a model reads them.
_HIDDEN = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
_ONE_WORD = re.compile(r"[\w./:@+-]{1,120}", re.ASCII)


def quoted(text: str, limit: int = 300) -> str:
    line = one_line(_HIDDEN.sub("", text), limit)
    return f"<quoted>{_OPENING_BRACKET.sub('&lt;', line)}</quoted>"


def named(name: str) -> str:
    """An id, a path or a model stays bare, to be passed back, unless it is more than one word."""
    return name if _ONE_WORD.fullmatch(name) else quoted(name, 120)

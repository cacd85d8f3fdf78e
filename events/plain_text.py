"""Text helpers that import nothing: tables of words, and characters that a person can't see."""

import re

OPENING_BRACKETS = "<\ufe64\uff1c"
"""`<`, and the characters that a model could take for it."""

# A person sees none of these, but a model reads them.
_HIDDEN = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


def without_hidden(text: str) -> str:
    return _HIDDEN.sub("", text)


def word_set(text: str) -> frozenset[str]:
    """Return a string's words as a set, which is a compact way to write a table."""
    return frozenset(text.split())

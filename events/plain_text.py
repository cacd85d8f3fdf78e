"""Characters that a model reads otherwise than a person does."""

import re

OPENING_BRACKETS = "<\ufe64\uff1c"
"""With those that a model could take for one."""

# A person sees none of these, but a model reads them.
_HIDDEN = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


def without_hidden(text: str) -> str:
    return _HIDDEN.sub("", text)


def word_set(text: str) -> frozenset[str]:
    """Spell a table's entry as words in one string."""
    return frozenset(text.split())

"""Making scripts that are written without spaces searchable.

SQLite takes a run of Chinese or Japanese for one word. An invisible separator around each such
character makes it a word of its own, and a phrase query then finds any part of the run.
"""

import re

_SEPARATOR = "\u2063"
_UNSPACED = (
    "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+"
)
_BELOW_U3000 = bytes(range(0xE3))  # Every byte in the UTF-8 of characters below U+3000.


def for_index(text: str) -> str:
    # Most other text has only an arrow or a tick, and this is ten times quicker than the pattern.
    if text.isascii() or not text.encode(errors="replace").translate(None, _BELOW_U3000):
        return text
    return re.sub(_UNSPACED, lambda run: _SEPARATOR.join(["", *run[0], ""]), text)


def from_index(text: str) -> str:
    return text.replace(_SEPARATOR, "")

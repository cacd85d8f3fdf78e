"""Two scans of TOML text for what the parser does not tell. Each takes linear time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# A string that is never closed runs to the end, so no text is scanned twice.
_STRING = r"""
      \"\"\" (?: [^"\\] | \\. | "(?!"") )*+ "{0,5}
    | ''' (?: [^'] | '(?!'') )*+ '{0,5}
    | " (?: [^"\\\n] | \\. )*+ "?
    | ' [^'\n]*+ '?
"""
_TOKENS = rf"(?sx) (?P<comment> \#[^\n]* ) | {_STRING} | [\w-]+ | [^ \t\r]"


class Statement(NamedTuple):
    """A table's header, or a key with its value."""

    line: int
    start: int
    end: int
    is_header: bool


def statements(text: str) -> Iterator[Statement]:
    """Yield the statements of valid TOML, with their lines and offsets."""
    line, depth, current = 1, 0, None
    for token in re.finditer(_TOKENS, text + "\n"):
        word = token[0]
        if current is None and word != "\n" and not token["comment"]:
            current = Statement(line, token.start(), 0, word == "[")
        depth += (word in ("[", "{")) - (word in ("]", "}"))
        if current and word == "\n" and not depth:
            yield current._replace(end=token.end())
            current = None
        line += word.count("\n")


def has_key_longer_than(text: str, max_parts: int) -> bool:
    """Return whether a dotted key has more than `max_parts` parts. The text may be invalid."""
    if all(line.count(".") < max_parts for line in text.split("\n")):
        return False
    dots = 0
    for token in re.finditer(_TOKENS, text):
        dots = 0 if token[0] in ("\n", ",", "=") else dots + (token[0] == ".")
        if dots >= max_parts:
            return True
    return False

"""Where things are in TOML text, which the parser does not say. Each scan takes linear time."""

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
    """Of valid TOML."""
    line, depth, begun = 1, 0, None
    for token in re.finditer(_TOKENS, text + "\n"):
        word = token[0]
        if begun is None and word != "\n" and not token["comment"]:
            begun = Statement(line, token.start(), 0, word == "[")
        depth += (word in ("[", "{")) - (word in ("]", "}"))
        if begun and word == "\n" and not depth:
            yield begun._replace(end=token.end())
            begun = None
        line += word.count("\n")


def has_key_longer_than(text: str, most_parts: int) -> bool:
    if all(line.count(".") < most_parts for line in text.split("\n")):
        return False
    dots = 0
    for token in re.finditer(_TOKENS, text):
        dots = 0 if token[0] in ("\n", ",", "=") else dots + (token[0] == ".")
        if dots >= most_parts:
            return True
    return False

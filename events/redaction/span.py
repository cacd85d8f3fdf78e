"""Where a secret is, and the mark that replaces it."""

import re
from typing import NamedTuple

MARK = "[redacted:"
WHOLE_MARK = re.compile(r"\[redacted:[a-z-]+\]")


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    key_name: str = ""
    """What to call it, if it is a provider's key: its kind, or the variable that held it."""
    guessed: bool = False
    """Whether only its place makes it a secret, as with any value in a .env file."""


def end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where a match at `start` ends, or `start` if there is none."""
    match = pattern.match(text, start)
    return match.end() if match else start

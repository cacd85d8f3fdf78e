"""Where a secret is, and what the finders share."""

import re
from typing import NamedTuple

MARK = "[redacted:"


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start

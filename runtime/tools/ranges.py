"""Numbered lines of a text of any size, in an answer of bounded size that says how to go on."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from ctxstats.core.errors import UserError

LONGEST_ANSWER = 20_000

_CHUNK = 1 << 20
_RANGE = re.compile(r"(\d{1,12})(?:@(\d{1,12}))?(?:([-–:,]|\.\.)(\d{1,12})?)?|-(\d{1,12})")


class Range(NamedTuple):
    first: int
    last: int
    skipped: int = 0
    """Characters of the first line, which was too long for one answer."""


def count_lines(text: TextIO) -> int:
    text.seek(0)
    count, last = 0, "\n"
    while chunk := text.read(_CHUNK):
        count, last = count + chunk.count("\n"), chunk[-1]
    return count + (last != "\n")


def parse_range(words: str, total: int) -> Range:
    found = _RANGE.fullmatch(words.replace(" ", ""))
    if not found:
        raise UserError(f"lines can't be {words[:40]!r}. Give 10-80, 10- or -20 (the last 20).")
    first, skipped, to, last, tail = found.groups()
    if tail:
        return Range(max(total - max(int(tail), 1), 0) + 1, total)
    start = max(int(first), 1)
    end = int(last) if last else total if to else start
    if start > total or end < start:
        raise UserError(f"There are no lines {words}: it has lines 1-{total}.")
    return Range(start, min(end, total), int(skipped or 0))


def numbered(text: TextIO, wanted: Range, longest: int = LONGEST_ANSWER) -> tuple[str, str]:
    """The lines, and the range of those that did not fit, if any."""
    shown: list[str] = []
    room = longest
    for number, line in _lines(text, wanted, longest + 1):
        if len(line) > room:
            if shown:
                return "\n".join(shown), f"{number}-{wanted.last}"
            return f"{number}\t{line[:room]}", f"{number}@{wanted.skipped + room}-{wanted.last}"
        shown.append(f"{number}\t{line}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown), ""


def _lines(text: TextIO, wanted: Range, longest: int) -> Iterator[tuple[int, str]]:
    text.seek(0)
    for _ in range(wanted.first - 1):
        _skip_line(text)
    skipped = wanted.skipped
    while skipped > 0 and (piece := text.readline(min(skipped, _CHUNK))):
        skipped -= len(piece)
        if piece.endswith("\n"):
            raise UserError(f"Line {wanted.first} has fewer than {wanted.skipped} characters.")
    for number in range(wanted.first, wanted.last + 1):
        # With room for its ending: a line that is cut here is then too long, and the last one.
        yield number, text.readline(longest + 2).removesuffix("\n").removesuffix("\r")


def _skip_line(text: TextIO) -> None:
    while (piece := text.readline(_CHUNK)) and not piece.endswith("\n"):
        pass

"""Reading chosen lines of a log again, with the reader that imported them, for their whole text.

Nothing here is redacted yet, and nothing proves that the log is still the one that was imported.
`queries/conversation_texts.py` sees to both.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import BinaryIO

from ..events.asides import Aside, Edit
from ..events.collector import Rules, TextKind, UnredactedCollector
from ..events.jsonl import read_lines
from ..events.types import LogRank
from .format_detection import recognise
from .log_format import LogSource
from .unpacking import MAX_LINE_BYTES, LogContent, opening_lines

_BLOCK_BYTES = 1_000_000
_MAX_SHIFT = 64
"""How far an event's position may be from the start of its line, as a script's calls are."""

Span = tuple[int, int]
"""Two positions: the line at the first, and all lines that start before the second."""


class WholeTexts(UnredactedCollector):
    """Collects texts as the log has them, and what an import passes over."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(rules)
        self.whole: dict[str, str] = {}
        self.edits: dict[str, list[Edit]] = {}
        self.asides: dict[tuple[Aside, int], list[tuple[float, str]]] = defaultdict(list)

    def keep(self, kind: TextKind, key: str, text: str) -> None:
        if text:
            self.whole.setdefault(key, text)

    def add_aside(self, kind: Aside, position: int, at: float, text: str) -> None:
        self.asides[kind, position].append((at, text))

    def add_edits(self, call: str, edits: Iterable[Edit]) -> None:
        self.edits.setdefault(call, list(edits))


def read_spans(path: str, agent: str, spans: Iterable[Span], found: WholeTexts) -> None:
    """Give a log's first line and these lines to its reader, unless it is another agent's log."""
    if not os.path.isfile(path):
        return
    with suppress(OSError), open(path, "rb") as file:
        if not (state := recognise(opening_lines(LogContent(file, 0).text), found.rules)):
            return
        printable = PurePath(path.encode(errors="replace").decode())
        content, opening = LogContent(file, 0), WholeTexts(found.rules)
        first = content.text.readline(MAX_LINE_BYTES)
        trial = state.format.reader(LogSource(printable, 0, opening), state.format.state())
        read_lines(trial, opening, first)
        if agent and opening.events and all(event.agent != agent for _, event in opening.events):
            return
        reader = state.reader(LogSource(printable, 0, found))
        read_lines(reader, found, first)
        # A log that continues another counts its positions from a later start.
        base = LogRank.offset(opening.events[0][1].position) if opening.events else 0
        offsets = sorted((LogRank.offset(a) - base, LogRank.offset(b) - base) for a, b in spans)
        size = float("inf") if content.packed else os.fstat(file.fileno()).st_size
        within = [span for span in offsets if 0 <= span[0] < size]
        for offset, line in _lines(content.text, len(first), within):
            read_lines(reader, found, line, offset)


def _lines(text: BinaryIO, at: int, spans: list[Span]) -> Iterator[tuple[int, bytes]]:
    """Yield each line of the spans once, with its offset. `at` is where the stream stands."""
    for start, end in spans:
        if start - _MAX_SHIFT > at:
            at += _skip(text, start - _MAX_SHIFT - at)
        while at <= start or at < end:
            if not (line := text.readline(MAX_LINE_BYTES)):
                return
            # A corrected event stands one byte before its line.
            start += at + len(line) == start + 1
            if at + len(line) > start:
                yield at, line
            at += len(line)


def _skip(text: BinaryIO, count: int) -> int:
    if text.seekable():
        text.seek(count, os.SEEK_CUR)
    else:
        for done in range(0, count, _BLOCK_BYTES):
            if not text.read(min(count - done, _BLOCK_BYTES)):
                break
    return count

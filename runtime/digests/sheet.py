"""The lines chosen for a digest, within its cap, and the marks for those left out."""

import re
from collections.abc import Iterable

MOST_CHARACTERS = 8_000

# For the heading, and the note on what did not fit.
RESERVED = 300
_GAP_COST = len("[lines 1000000-1000000 omitted]\n")
_WIDEST = 600
_TROUBLE = re.compile("error|fail|fatal|exception|warn", re.IGNORECASE)


def clipped(line: str) -> str:
    """A very long line's two ends, and its first word for trouble between them."""
    if len(line) <= _WIDEST:
        return line
    end = _WIDEST // 4
    if found := _TROUBLE.search(line, end, len(line) - end):
        start = max(found.start() - end // 2, end)
        parts = [line[:end], line[start : min(start + end, len(line) - end)], line[-end:]]
    else:
        parts = [line[: 2 * end], line[-end:]]
    return f"{' […] '.join(parts)} [cut from {len(line):,} characters]"


class Sheet:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._shown: dict[int, str] = {}
        self.size = _GAP_COST

    def __contains__(self, index: int) -> bool:
        return index in self._shown

    def add(self, indexes: Iterable[int], room: int = MOST_CHARACTERS, *, like: int = 0) -> bool:
        """Add all of these lines, or none if the digest would outgrow `room`.

        `like` is how many more lines the first one stands for.
        """
        room = min(room, MOST_CHARACTERS - RESERVED)
        size = self.size
        added: dict[int, str] = {}
        for index in indexes:
            if index in self._shown or index in added:
                continue
            line = self._lines[index].rstrip()
            added[index] = f"{line}  [+{like:,} similar]" if like else line
            like = 0
            neighbours = sum(n in self._shown or n in added for n in (index - 1, index + 1))
            size += len(added[index]) + 1 + (1 - neighbours) * _GAP_COST
            if size > room:
                return False
        self._shown |= added
        self.size = size
        return True

    def text(self) -> str:
        rows: list[str] = []
        start = 0
        for index in sorted(self._shown):
            rows += [*self._gap(start, index), self._shown[index]]
            start = index + 1
        return "\n".join(rows + self._gap(start, len(self._lines)))

    def _gap(self, start: int, stop: int) -> list[str]:
        which = f"line {stop}" if stop == start + 1 else f"lines {start + 1}-{stop}"
        mark = f"[{which} omitted]"
        few = self._lines[start : min(stop, start + len(mark) + 1)]
        return few if sum(len(line) + 1 for line in few) <= len(mark) else [mark]

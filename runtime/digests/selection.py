"""The lines chosen for a digest, within its size limit, and the marks for those left out."""

import re
from collections.abc import Iterable

MAX_DIGEST_CHARS = 8_000

MAX_BODY_CHARS = MAX_DIGEST_CHARS - 300  # Less the heading, and the note on what did not fit.
_GAP_COST = len("[lines 1000000-1000000 omitted]\n")
_FOLD_COST = len("  [+1,000,000 similar]")
_MAX_LINE_CHARS = 600
_ERROR_WORD = re.compile("error|fail|fatal|exception|warn", re.IGNORECASE)


def clip_line(line: str) -> str:
    """Cut a very long line to its two ends, and the first error word between them."""
    if len(line) <= _MAX_LINE_CHARS:
        return line
    end = _MAX_LINE_CHARS // 4
    if found := _ERROR_WORD.search(line, end, len(line) - end):
        start = max(found.start() - end // 2, end)
        parts = [line[:end], line[start : min(start + end, len(line) - end)], line[-end:]]
    else:
        parts = [line[: 2 * end], line[-end:]]
    return f"{' […] '.join(parts)} [cut from {len(line):,} characters]"


class LineSelection:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._shown: set[int] = set()
        self._folds: dict[int, list[int]] = {}
        self.size = _GAP_COST

    def __contains__(self, index: int) -> bool:
        return index in self._shown

    def add(self, indexes: Iterable[int], room: int = MAX_DIGEST_CHARS) -> bool:
        """Add all of these lines, or none if the digest would outgrow `room`."""
        room = min(room, MAX_BODY_CHARS)
        size = self.size
        added: set[int] = set()
        for index in indexes:
            if index in self._shown or index in added:
                continue
            added.add(index)
            neighbours = sum(n in self._shown or n in added for n in (index - 1, index + 1))
            size += len(self._lines[index].rstrip()) + 1 + (1 - neighbours) * _GAP_COST
            size += _FOLD_COST * (index in self._folds)
            if size > room:
                return False
        self._shown |= added
        self.size = size
        return True

    def fold(self, alike: list[int]) -> None:
        """Let the first of these similar lines stand for any of them that are not added."""
        if len(alike) > 1:
            self._folds[alike[0]] = alike

    def text(self) -> str:
        rows: list[str] = []
        start = 0
        for index in sorted(self._shown):
            line = self._lines[index].rstrip()
            hidden = sum(other not in self._shown for other in self._folds.get(index, ()))
            rows += [*self._gap(start, index), f"{line}  [+{hidden:,} similar]" if hidden else line]
            start = index + 1
        return "\n".join(rows + self._gap(start, len(self._lines)))

    def _gap(self, start: int, stop: int) -> list[str]:
        which = f"line {stop}" if stop == start + 1 else f"lines {start + 1}-{stop}"
        if stop - start < 4 and not "".join(self._lines[start:stop]).strip():
            return [""] * (stop - start)
        return [f"[{which} omitted]"]


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())

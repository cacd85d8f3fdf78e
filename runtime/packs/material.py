"""What a strategy chooses from: the ranking, and the files' lines as the index has them."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from ctxstats.runtime.index import Term, Tree, terms_of
from ctxstats.runtime.outline import Symbol
from ctxstats.runtime.packs.draft import Lines, size_of
from ctxstats.runtime.packs.ranking import Ranked, Ranking

_LONGEST_LINE = 200
_LONGEST_WHY = 140
_STEM = 5
_PAIRS = re.compile("(?=([\u3040-\u9fff\uac00-\ud7af]{2}))")


class Material:
    def __init__(
        self, tree: Tree, task: str, ranking: Ranking, may_read: Callable[[str], bool]
    ) -> None:
        self.tree, self.task, self.ranking, self.may_read = tree, task, ranking, may_read
        self.lines = cache(self._lines)
        self.outline = cache(tree.outline)
        self.stems = stems(terms_of(task))

    def excerpt(self, path: str, first: int, last: int, room: int, around: int = 0) -> Lines:
        """Those lines if they fit in `room` bytes. Else their heading, and the most telling run."""
        lines = {n: _cut(text) for n, text in self.lines(path).items() if first <= n <= last}
        if size_of(lines) <= room:
            return lines
        heading = self.heading(path, around or first)
        room -= size_of(heading)
        numbers = list(lines)
        centre = numbers.index(around) if around in lines else self._most_telling(lines)
        kept = {}
        for _, number in sorted(enumerate(numbers), key=lambda pair: abs(pair[0] - centre)):
            room -= size_of({number: lines[number]})
            if room < 0:
                break
            kept[number] = lines[number]
        return {**heading, **kept} if kept else {}

    def enclosing(self, path: str, line: int) -> Symbol | None:
        """The innermost symbol that has this line."""
        symbols = self.outline(path).symbols
        return next((s for s in reversed(symbols) if s.first_line <= line <= s.last_line), None)

    def heading(self, path: str, line: int) -> Lines:
        symbol = self.enclosing(path, line)
        numbers = self.signature(path, symbol) if symbol else {}
        return {number: _cut(self.lines(path).get(number, "")) for number in numbers}

    def signature(self, path: str, symbol: Symbol) -> Lines:
        """At the line that names it, which is below its decorators and comments."""
        lines, span = self.lines(path), range(symbol.first_line, symbol.last_line + 1)
        start = re.match(r"[^(]*", symbol.signature)
        opening = start[0] if start else symbol.name
        number = next((n for n in span if opening in lines.get(n, "")), symbol.first_line)
        compact = symbol.signature.replace("( ", "(").replace(" )", ")")
        return {number: "    " * symbol.depth + compact}

    def fit(self, text: str) -> int:
        """How many of the task's words it has."""
        return len(self.stems & stems([Term(text)]))

    def _most_telling(self, lines: Lines) -> int:
        fits = [self.fit(text) for text in lines.values()]
        return max(range(len(fits)), key=lambda i: fits[i] + sum(fits[max(i - 2, 0) : i + 3]))

    def _lines(self, path: str) -> Lines:
        """Redacted, and without the blank ones."""
        lines: dict[int, str] = {}
        for chunk in self.tree.chunks_of(path):
            for number, text in enumerate(self.tree.text(chunk).split("\n"), chunk.first_line):
                # A very long line is spread over several chunks.
                lines[number] = lines.get(number, "") + text
        return {number: text.rstrip() for number, text in lines.items() if text.strip()}


def why(file: Ranked) -> str:
    """Its weightiest reasons, as far as they fit on a line."""
    two = "; ".join(file.reasons[:2])
    return _cut(two if len(two) <= _LONGEST_WHY else file.reasons[0], _LONGEST_WHY)


def _cut(text: str, longest: int = _LONGEST_LINE) -> str:
    return text if len(text) <= longest else text[:longest] + "…"


def stems(terms: Iterable[Term]) -> set[str]:
    """Rough ones. Chinese, Japanese and Korean, which have no spaces, count by pairs."""
    words = [word.lower() for term in terms for word in term.words]
    pairs = {pair for word in words if not word.isascii() for pair in _PAIRS.findall(word)}
    return pairs | {word[:_STEM] for word in words if len(word) > 2}

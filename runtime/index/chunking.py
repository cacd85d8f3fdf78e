"""Cut a text into the chunks that are ranked: at its symbols if it has any, or else by size."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..outline.outliner import Symbol

_MAX_SYMBOL_CHARS = 4_000
_MAX_PLAIN_CHARS = 2_000


class Chunk(NamedTuple):
    first_line: int
    last_line: int
    start: int
    stop: int
    symbol: str = ""  # The qualified name of the symbol that it is, or is part of.
    names: str = ""  # The names of everything defined in it.


def chunk_by_size(text: str, start: int) -> Iterator[Chunk]:
    return _split_range(text, start, len(text), text.count("\n", 0, start) + 1, _MAX_PLAIN_CHARS)


def chunk_by_symbol(text: str, symbols: list[Symbol]) -> Iterator[Chunk]:
    starts = [0, 0, *accumulate([len(line) + 1 for line in text.split("\n")])]
    owners = _chunk_starts(symbols, starts)
    defined = sorted((symbol.first_line, symbol.name) for symbol in symbols)
    lines, names = [line for line, _ in defined], [name for _, name in defined]
    for first, after in pairwise(sorted({*owners, len(starts) - 1})):
        owner = owners[first]
        limit = _MAX_SYMBOL_CHARS if owner else _MAX_PLAIN_CHARS
        for piece in _split_range(text, starts[first], min(starts[after], len(text)), first, limit):
            low, high = bisect_left(lines, piece.first_line), bisect_right(lines, piece.last_line)
            yield Chunk(*piece[:4], owner, " ".join(names[low:high]))


def _chunk_starts(symbols: list[Symbol], starts: list[int]) -> dict[int, str]:
    """Return each chunk's first line and symbol. A long symbol is cut at those inside it."""
    owners = {1: ""}
    whole_until = 0
    for symbol in symbols:
        if symbol.kind == "variable" or symbol.first_line <= whole_until:
            continue
        owners[symbol.first_line] = symbol.qualified
        owners.setdefault(symbol.last_line + 1, symbol.owner if symbol.depth else "")
        length = starts[symbol.last_line + 1] - starts[symbol.first_line]
        is_container = symbol.kind in ("section", "class", "impl", "module")
        if length <= _MAX_SYMBOL_CHARS and not is_container:
            whole_until = symbol.last_line
    return owners


def _split_range(text: str, start: int, stop: int, line: int, limit: int) -> Iterator[Chunk]:
    """Yield chunks of at most `limit` characters, with no blank lines at their edges."""
    while start < stop:
        end = stop if stop - start <= limit else _break_before(text, start, start + limit)
        piece = text[start:end]
        if kept := piece.rstrip():
            skipped = kept.rfind("\n", 0, len(kept) - len(kept.lstrip())) + 1
            first = line + kept.count("\n", 0, skipped)
            yield Chunk(first, line + kept.count("\n"), start + skipped, start + len(kept))
        start, line = end, line + piece.count("\n")


def _break_before(text: str, start: int, limit: int) -> int:
    middle = (start + limit) // 2
    for mark, earliest in (("\n\n", middle), ("\n", start), (" ", middle), (",", middle)):
        if (found := text.rfind(mark, earliest, limit)) >= 0:
            return found + len(mark)
    return limit

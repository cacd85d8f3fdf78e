"""The strategies that fill a pack.

`dump` takes whole files, `focused` the best chunks, and `distill` outlines. `trace` starts from a
stack trace or a symbol, and follows its callers and imports by name, not by type.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from ..index.file_index import FileChunk, FileIndex
from ..index.terms import Term, parse_query
from ..outline.outliner import Symbol
from .draft import Lines, PackDraft, size_of
from .ranker import RankedFile, Ranking

_MAX_LINE_CHARS = 200
_MAX_REASON_CHARS = 140
_STEM_CHARS = 5
_CJK_PAIRS = re.compile("(?=([\u3040-\u9fff\uac00-\ud7af]{2}))")

_MAX_NAMED = 5
_MAX_OUTLINED = 8
# Shares of the best file's score: below the first a file is noise, from the second it is quoted.
_WEAK, _STRONG = 0.05, 0.3
_CHUNKS_BY_RANK = (4, 2, 1)
_SMALL_FILE_BYTES = 1_200
_MIN_EXCERPT_BYTES = 200
_LABEL_BYTES = len(" [excerpts]")

_MAX_FRAMES = 5
_MAX_SYMBOLS = 2
_MAX_CALLERS = 25
_MAX_NAMED_WITH_TRACE = 3
_MAX_CALLEES = 12
_CHUNKS_SEARCHED = 80
_CONTEXT_LINES = 5
_CALL = re.compile(r"(?<![\w.:])(?:(\w+)(?:\.|::))?([^\W\d]\w{2,})\(")
_WORD = re.compile(r"[\w-]+")


class _TraceStart(NamedTuple):
    path: str
    line: int  # The line that matters most, or 0 if none does.
    first_line: int
    last_line: int
    name: str
    why: str


class PackSource:
    """What a strategy chooses from: the ranking, and the files' lines as the index has them."""

    def __init__(
        self, file_index: FileIndex, task: str, ranking: Ranking, may_read: Callable[[str], bool]
    ) -> None:
        self.file_index, self.may_read = file_index, may_read
        self.task, self.ranking = task, ranking
        self.lines = cache(self._lines)
        self.outline = cache(file_index.outline)
        self.stems = stems(parse_query(task))

    def excerpt(self, path: str, first: int, last: int, room: int, around: int = 0) -> Lines:
        """Return these lines if they fit in `room` bytes, or else their heading and best run."""
        lines = {n: _cut(text) for n, text in self.lines(path).items() if first <= n <= last}
        if size_of(lines) <= room:
            return lines
        heading = self.heading(path, around or first)
        room -= size_of(heading)
        numbers = list(lines)
        centre = numbers.index(around) if around in lines else self._best_line(lines)
        kept = {}
        for _, number in sorted(enumerate(numbers), key=lambda pair: abs(pair[0] - centre)):
            room -= size_of({number: lines[number]})
            if room < 0:
                break
            kept[number] = lines[number]
        return {**heading, **kept} if kept else {}

    def enclosing(self, path: str, line: int) -> Symbol | None:
        """Return the innermost symbol that contains a line."""
        symbols = self.outline(path).symbols
        return next((s for s in reversed(symbols) if s.first_line <= line <= s.last_line), None)

    def heading(self, path: str, line: int) -> Lines:
        symbol = self.enclosing(path, line)
        numbers = self.signature(path, symbol) if symbol else {}
        return {number: _cut(self.lines(path).get(number, "")) for number in numbers}

    def signature(self, path: str, symbol: Symbol) -> Lines:
        """Return a symbol's signature, at the line that names it, below any decorators."""
        lines, span = self.lines(path), range(symbol.first_line, symbol.last_line + 1)
        opening = symbol.signature.partition("(")[0]
        number = next((n for n in span if opening in lines.get(n, "")), symbol.first_line)
        compact = symbol.signature.replace("( ", "(").replace(" )", ")")
        return {number: "    " * symbol.depth + compact}

    def shared_words(self, text: str) -> int:
        """Return how many of the task's words a text has."""
        return len(self.stems & stems([Term(text)]))

    def numbered_lines(self, chunk: FileChunk) -> Iterator[tuple[int, str]]:
        return enumerate(self.file_index.text(chunk).split("\n"), chunk.first_line)

    def _best_line(self, lines: Lines) -> int:
        fits = [self.shared_words(text) for text in lines.values()]
        return max(range(len(fits)), key=lambda i: fits[i] + sum(fits[max(i - 2, 0) : i + 3]))

    def _lines(self, path: str) -> Lines:
        """Return a file's redacted lines, without the blank ones."""
        lines: dict[int, str] = {}
        for chunk in self.file_index.chunks_of(path):
            for number, text in self.numbered_lines(chunk):
                # A very long line is spread over several chunks.
                lines[number] = lines.get(number, "") + text
        return {number: text.rstrip() for number, text in lines.items() if text.strip()}


def _reason(file: RankedFile) -> str:
    """Return a file's strongest reasons, as far as they fit on a line."""
    two = "; ".join(file.reasons[:2])
    return _cut(two if len(two) <= _MAX_REASON_CHARS else file.reasons[0], _MAX_REASON_CHARS)


def _cut(text: str, max_chars: int = _MAX_LINE_CHARS) -> str:
    return text if len(text) <= max_chars else text[:max_chars] + "…"


def stems(terms: Iterable[Term]) -> set[str]:
    """Return rough stems. Chinese, Japanese and Korean, without spaces, go by character pairs."""
    words = [word.lower() for term in terms for word in term.words]
    pairs = {pair for word in words if not word.isascii() for pair in _CJK_PAIRS.findall(word)}
    return pairs | {word[:_STEM_CHARS] for word in words if len(word) > 2}


def dump(draft: PackDraft, source: PackSource) -> bool:
    """Add the ranked files, then the rest, each whole or not at all. Return whether all fitted."""
    sizes = source.file_index.sizes
    ranked = {file.path: _reason(file) for file in source.ranking.files}
    has_all = True
    for path in dict.fromkeys([*ranked, *sorted(sizes, key=lambda path: (path.count("/"), path))]):
        # Half, since a file in UTF-16 takes twice the room on the disk.
        if sizes.get(path, 0) // 2 > draft.room:
            has_all = False
        elif source.may_read(path):
            has_all &= draft.add(path, ranked.get(path, ""), "whole", source.lines(path))
    return has_all


def focused(draft: PackDraft, source: PackSource) -> None:
    """Name the top files, and quote only the strong ones. Spare room is left unused."""
    named = _name_top_files(draft, source, _MAX_NAMED)
    paths = source.ranking.paths
    strong = [f for f in named if f.score >= _STRONG * named[0].score or f.path in paths]
    for index, file in enumerate(strong):
        room = draft.room * 2 // 3 if file is not strong[-1] else draft.room
        _quote_file(draft, source, file, room, _CHUNKS_BY_RANK[min(index, 2)])


def distill(draft: PackDraft, source: PackSource) -> None:
    files = _name_top_files(draft, source, _MAX_OUTLINED)
    for index, file in enumerate(files):
        # Twice an even share for each, so that the better files have more.
        room = draft.room * 2 // (len(files) - index + 1)
        if lines := _outline(source, file, room - _LABEL_BYTES):
            draft.add(file.path, "", "outline", lines)
        else:
            _quote_file(draft, source, file, min(room, _SMALL_FILE_BYTES), 1)


def _name_top_files(draft: PackDraft, source: PackSource, limit: int) -> list[RankedFile]:
    """Name the top files in up to half of the room, though the first may take all of it."""
    files, kept_back = source.ranking.files[:limit], draft.room // 2
    return [
        file
        for file in files
        if file.score >= _WEAK * files[0].score
        and (file is files[0] or draft.room > kept_back)
        and draft.add(file.path, _reason(file))
    ]


def _quote_file(
    draft: PackDraft, source: PackSource, file: RankedFile, room: int, limit: int
) -> None:
    """Add a file's best chunks in `room` bytes, or all of it if it is small or named."""
    path, room = file.path, room - _LABEL_BYTES
    whole = source.lines(path)
    if size_of(whole) <= (room if path in source.ranking.paths else min(room, _SMALL_FILE_BYTES)):
        draft.add(path, _reason(file), "whole", whole)
        return
    # What lies outside every symbol is mostly imports.
    chunks = [chunk for chunk in file.chunks if chunk.symbol or chunk is file.chunks[0]][:limit]
    if not chunks and (lines := _outline(source, file, room)):
        draft.add(path, _reason(file), "outline", lines)
    for index, chunk in enumerate(chunks):
        share = room if chunk is chunks[-1] else max(room * 2 // 3, min(room, _SMALL_FILE_BYTES))
        if index and share < _MIN_EXCERPT_BYTES:
            break
        if lines := source.excerpt(path, chunk.first_line, chunk.last_line, share):
            draft.add(path, _reason(file), "excerpts", lines)
            room -= size_of(lines)


def _outline(source: PackSource, file: RankedFile, room: int) -> Lines:
    """Return the signatures that fit: first those around the best chunks, then matching names."""

    def order(symbol: Symbol) -> tuple[bool, int, bool, int]:
        starts = (chunk.first_line for chunk in file.chunks)
        holds_chunk = any(symbol.first_line <= line <= symbol.last_line for line in starts)
        is_minor = symbol.name.startswith("_") or symbol.kind == "variable"
        return not holds_chunk, -source.shared_words(symbol.name), is_minor, symbol.depth

    lines: dict[int, str] = {}
    for symbol in sorted(source.outline(file.path).symbols, key=order):
        signature = source.signature(file.path, symbol)
        room -= size_of(signature)
        if room < 0:
            break
        lines |= signature
    return lines


def trace(draft: PackDraft, source: PackSource) -> None:
    """Add the code at each frame or definition, what it calls, and what uses it."""
    starts = list(_frame_starts(source)) or list(_symbol_starts(source))
    room = draft.room // 2
    for index, start in enumerate(starts):
        # The innermost has half, the next a quarter, and so on.
        share = room // 2 ** min(index + 1, len(starts) - 1, 3)
        lines = source.excerpt(start.path, start.first_line, start.last_line, share, start.line)
        draft.add(start.path, start.why, "excerpts" if lines else "name", lines)
    best = source.ranking.files[0]  # Always added, since the bug need not be on the stack.
    if best.path not in draft.sections:
        _quote_file(draft, source, best, draft.room // 2, 2)
    for start in starts[:_MAX_SYMBOLS]:
        _add_callees(draft, source, start)
    if source.ranking.frames:
        _name_top_files(draft, source, _MAX_NAMED_WITH_TRACE)
    # A stack trace of several frames already tells who called.
    for start in starts if len(source.ranking.frames) < 2 else ():
        _add_callers(draft, source, start)


def _frame_starts(source: PackSource) -> Iterator[_TraceStart]:
    for depth, (path, line, _) in enumerate(source.ranking.frames[:_MAX_FRAMES]):
        why = f"line {line} is {'in' if depth else 'the innermost of'} the stack trace"
        if symbol := source.enclosing(path, line):
            yield _TraceStart(path, line, symbol.first_line, symbol.last_line, symbol.name, why)
        else:
            yield _TraceStart(path, line, line - _CONTEXT_LINES, line + _CONTEXT_LINES, "", why)


def _symbol_starts(source: PackSource) -> Iterator[_TraceStart]:
    for written, chunk in source.ranking.definitions[:_MAX_SYMBOLS]:
        name = re.findall(r"\w+", written)[-1]
        why = f"defines `{written}`"
        yield _TraceStart(chunk.path, 0, chunk.first_line, chunk.last_line, name, why)


def _add_callers(draft: PackDraft, source: PackSource, start: _TraceStart) -> None:
    for path, number in islice(_uses(source, start), _MAX_CALLERS):
        lines = {**source.heading(path, number), **source.excerpt(path, number, number, 999)}
        draft.add(path, f"uses `{start.name}`", "excerpts", lines)


def _uses(source: PackSource, start: _TraceStart) -> Iterator[tuple[str, int]]:
    """Yield a line of each chunk that uses the name, in the files that can see its definition."""
    if not start.name:
        return
    use = re.compile(rf"(?<!\w){re.escape(start.name)}(?!\w)")
    chunks = source.file_index.matching(f"body: {Term(start.name).expression}")
    for chunk in islice(chunks, _CHUNKS_SEARCHED):
        path = chunk.path
        if not (source.may_read(path) and _can_see(source, path, start.path, start.name)):
            continue
        for number, text in source.numbered_lines(chunk):
            symbol = source.enclosing(path, number) if use.search(text) else None
            if symbol and symbol.name != start.name and symbol.kind != "section":
                yield path, number
                break


def _add_callees(draft: PackDraft, source: PackSource, start: _TraceStart) -> None:
    """Add the signatures of what it calls in the files that it imports."""
    lines = source.lines(start.path)
    text = "\n".join(lines.get(n, "") for n in range(start.first_line, start.last_line + 1))
    for qualifier, name in islice(dict.fromkeys(_CALL.findall(text)), _MAX_CALLEES):
        chunks = islice(source.file_index.matching(f"names: {Term(name).expression}"), _MAX_CALLEES)
        for path in dict.fromkeys(chunk.path for chunk in chunks if chunk.path != start.path):
            # A method of a variable is left out, since its type is unknown.
            owner = "" if qualifier == _module_name(path) else qualifier
            symbols = source.outline(path).symbols
            named = (s for s in symbols if s.name == name and s.owner in (owner, qualifier))
            symbol = next(named, None)
            if symbol and source.may_read(path) and _can_see(source, start.path, path, name):
                why = f"defines `{name}`, which `{start.name or start.path}` calls"
                draft.add(path, why, "outline", source.signature(path, symbol))
                break


def _can_see(source: PackSource, user: str, owner: str, name: str) -> bool:
    """Return whether `user` imports the file or the name, or shares a package with it."""
    file = PurePosixPath(owner)
    is_beside = file.suffix in (".go", ".java") and PurePosixPath(user).parent == file.parent
    imports = (set(_WORD.findall(f"{i.module} {i.member}")) for i in source.outline(user).imports)
    # A package may pass on a name from one of its files.
    module, passed_on = _module_name(owner), {name, file.parent.name}
    return user == owner or is_beside or any(module in i or passed_on <= i for i in imports)


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    is_package = file.suffix == ".go" or file.stem in ("__init__", "index", "mod", "lib")
    return file.parent.name if is_package else file.stem

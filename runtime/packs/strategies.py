"""What a strategy chooses from: the ranking, and the files' lines as the index has them."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from ctxstats.runtime.index.file_index import FileIndex
from ctxstats.runtime.index.terms import Term, parse_query
from ctxstats.runtime.outline.outliner import Symbol
from ctxstats.runtime.packs.draft import Lines, PackDraft, size_of
from ctxstats.runtime.packs.ranker import RankedFile, Ranking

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
    line: int
    """The one that matters most. 0 if none does."""
    first_line: int
    last_line: int
    name: str
    why: str


class PackSource:
    def __init__(
        self, tree: FileIndex, task: str, ranking: Ranking, may_read: Callable[[str], bool]
    ) -> None:
        self.tree, self.task, self.ranking, self.may_read = tree, task, ranking, may_read
        self.lines = cache(self._lines)
        self.outline = cache(tree.outline)
        self.stems = stems(parse_query(task))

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


def _reason(file: RankedFile) -> str:
    """Its weightiest reasons, as far as they fit on a line."""
    two = "; ".join(file.reasons[:2])
    return _cut(two if len(two) <= _MAX_REASON_CHARS else file.reasons[0], _MAX_REASON_CHARS)


def _cut(text: str, longest: int = _MAX_LINE_CHARS) -> str:
    return text if len(text) <= longest else text[:longest] + "…"


def stems(terms: Iterable[Term]) -> set[str]:
    """Rough ones. Chinese, Japanese and Korean, which have no spaces, count by pairs."""
    words = [word.lower() for term in terms for word in term.words]
    pairs = {pair for word in words if not word.isascii() for pair in _CJK_PAIRS.findall(word)}
    return pairs | {word[:_STEM_CHARS] for word in words if len(word) > 2}


def dump(draft: PackDraft, material: PackSource) -> bool:
    """The ranked files, then the rest, each whole or not at all. Whether all of them fitted."""
    sizes = material.tree.sizes
    ranked = {file.path: _reason(file) for file in material.ranking.files}
    has_all = True
    for path in dict.fromkeys([*ranked, *sorted(sizes, key=lambda path: (path.count("/"), path))]):
        # Half, since a file in UTF-16 takes twice the room on the disk.
        if sizes.get(path, 0) // 2 > draft.room:
            has_all = False
        elif material.may_read(path):
            has_all &= draft.add(path, ranked.get(path, ""), "whole", material.lines(path))
    return has_all


def focused(draft: PackDraft, material: PackSource) -> None:
    """The leading files are named, and only the strong ones quoted. Spare room stays unspent."""
    named = _name_top_files(draft, material, _MAX_NAMED)
    strong = [
        file
        for file in named
        if file.score >= _STRONG * named[0].score or file.path in material.ranking.paths
    ]
    for index, file in enumerate(strong):
        room = draft.room * 2 // 3 if file is not strong[-1] else draft.room
        _quote_file(draft, material, file, room, _CHUNKS_BY_RANK[min(index, 2)])


def distill(draft: PackDraft, material: PackSource) -> None:
    files = _name_top_files(draft, material, _MAX_OUTLINED)
    for index, file in enumerate(files):
        # Twice an even share for each, so that the better files have more.
        room = draft.room * 2 // (len(files) - index + 1)
        if lines := _outline(material, file, room - _LABEL_BYTES):
            draft.add(file.path, "", "outline", lines)
        else:
            _quote_file(draft, material, file, min(room, _SMALL_FILE_BYTES), 1)


def _name_top_files(draft: PackDraft, material: PackSource, most: int) -> list[RankedFile]:
    """Names may take half of the room, though the first may take all."""
    files, kept_back = material.ranking.files[:most], draft.room // 2
    return [
        file
        for file in files
        if file.score >= _WEAK * files[0].score
        and (file is files[0] or draft.room > kept_back)
        and draft.add(file.path, _reason(file))
    ]


def _quote_file(
    draft: PackDraft, material: PackSource, file: RankedFile, room: int, most: int
) -> None:
    """Its best chunks in `room` bytes, or all of it if it is small or the task names it."""
    path, room = file.path, room - _LABEL_BYTES
    whole = material.lines(path)
    if size_of(whole) <= (room if path in material.ranking.paths else min(room, _SMALL_FILE_BYTES)):
        draft.add(path, _reason(file), "whole", whole)
        return
    # What lies outside every symbol is mostly imports.
    chunks = [chunk for chunk in file.chunks if chunk.symbol or chunk is file.chunks[0]][:most]
    if not chunks and (lines := _outline(material, file, room)):
        draft.add(path, _reason(file), "outline", lines)
    for index, chunk in enumerate(chunks):
        share = room if chunk is chunks[-1] else max(room * 2 // 3, min(room, _SMALL_FILE_BYTES))
        if index and share < _MIN_EXCERPT_BYTES:
            break
        if lines := material.excerpt(path, chunk.first_line, chunk.last_line, share):
            draft.add(path, _reason(file), "excerpts", lines)
            room -= size_of(lines)


def _outline(material: PackSource, file: RankedFile, room: int) -> Lines:
    """If not all fit: the symbols around the best chunks, then those named as in the task."""

    def order(symbol: Symbol) -> tuple[bool, int, bool, int]:
        starts = (chunk.first_line for chunk in file.chunks)
        holds_chunk = any(symbol.first_line <= line <= symbol.last_line for line in starts)
        is_minor = symbol.name.startswith("_") or symbol.kind == "variable"
        return not holds_chunk, -material.fit(symbol.name), is_minor, symbol.depth

    lines: dict[int, str] = {}
    for symbol in sorted(material.outline(file.path).symbols, key=order):
        signature = material.signature(file.path, symbol)
        room -= size_of(signature)
        if room < 0:
            break
        lines |= signature
    return lines


def trace(draft: PackDraft, material: PackSource) -> None:
    """The ranking's best file always has a place: a fault need not lie on the stack."""
    starts = list(_frame_starts(material)) or list(_symbol_starts(material))
    room = draft.room // 2
    for index, start in enumerate(starts):
        # The innermost has half, the next a quarter, and so on.
        share = room // 2 ** min(index + 1, len(starts) - 1, 3)
        lines = material.excerpt(start.path, start.first_line, start.last_line, share, start.line)
        draft.add(start.path, start.why, "excerpts" if lines else "name", lines)
    best = material.ranking.files[0]
    if best.path not in draft.sections:
        _quote_file(draft, material, best, draft.room // 2, 2)
    for start in starts[:_MAX_SYMBOLS]:
        _add_callees(draft, material, start)
    if material.ranking.frames:
        _name_top_files(draft, material, _MAX_NAMED_WITH_TRACE)
    # A stack trace of several frames already tells who called.
    for start in starts if len(material.ranking.frames) < 2 else ():
        _add_callers(draft, material, start)


def _frame_starts(material: PackSource) -> Iterator[_TraceStart]:
    for depth, (path, line, _) in enumerate(material.ranking.frames[:_MAX_FRAMES]):
        why = f"line {line} is {'in' if depth else 'the innermost of'} the stack trace"
        if symbol := material.enclosing(path, line):
            yield _TraceStart(path, line, symbol.first_line, symbol.last_line, symbol.name, why)
        else:
            yield _TraceStart(path, line, line - _CONTEXT_LINES, line + _CONTEXT_LINES, "", why)


def _symbol_starts(material: PackSource) -> Iterator[_TraceStart]:
    for written, chunk in material.ranking.definitions[:_MAX_SYMBOLS]:
        name = re.findall(r"\w+", written)[-1]
        why = f"defines `{written}`"
        yield _TraceStart(chunk.path, 0, chunk.first_line, chunk.last_line, name, why)


def _add_callers(draft: PackDraft, material: PackSource, start: _TraceStart) -> None:
    for path, number in islice(_uses(material, start), _MAX_CALLERS):
        lines = {**material.heading(path, number), **material.excerpt(path, number, number, 999)}
        draft.add(path, f"uses `{start.name}`", "excerpts", lines)


def _uses(material: PackSource, start: _TraceStart) -> Iterator[tuple[str, int]]:
    """One line of each chunk. Only in files that can know the name, since many things share one."""
    if not start.name:
        return
    use = re.compile(rf"(?<!\w){re.escape(start.name)}(?!\w)")
    chunks = material.tree.matching(f"body: {Term(start.name).expression}")
    for chunk in islice(chunks, _CHUNKS_SEARCHED):
        path = chunk.path
        if not (material.may_read(path) and _can_see(material, path, start.path, start.name)):
            continue
        for number, text in enumerate(material.tree.text(chunk).split("\n"), chunk.first_line):
            symbol = material.enclosing(path, number) if use.search(text) else None
            if symbol and symbol.name != start.name and symbol.kind != "section":
                yield path, number
                break


def _add_callees(draft: PackDraft, material: PackSource, start: _TraceStart) -> None:
    """The signatures of what it calls in the files that it imports."""
    lines = material.lines(start.path)
    text = "\n".join(lines.get(n, "") for n in range(start.first_line, start.last_line + 1))
    for qualifier, name in islice(dict.fromkeys(_CALL.findall(text)), _MAX_CALLEES):
        chunks = islice(material.tree.matching(f"names: {Term(name).expression}"), _MAX_CALLEES)
        for path in dict.fromkeys(chunk.path for chunk in chunks if chunk.path != start.path):
            # A method of a variable is left out, since its type is unknown.
            owner = "" if qualifier == _module_name(path) else qualifier
            symbols = material.outline(path).symbols
            named = (s for s in symbols if s.name == name and s.owner in (owner, qualifier))
            symbol = next(named, None)
            if symbol and material.may_read(path) and _can_see(material, start.path, path, name):
                why = f"defines `{name}`, which `{start.name or start.path}` calls"
                draft.add(path, why, "outline", material.signature(path, symbol))
                break


def _can_see(material: PackSource, user: str, owner: str, name: str) -> bool:
    """Whether `user` imports the file or the name, or shares a package with it."""
    file = PurePosixPath(owner)
    is_beside = file.suffix in (".go", ".java") and PurePosixPath(user).parent == file.parent
    imports = (set(_WORD.findall(f"{i.module} {i.member}")) for i in material.outline(user).imports)
    # A package may pass on a name from one of its files.
    module, passed_on = _module_name(owner), {name, file.parent.name}
    return user == owner or is_beside or any(module in i or passed_on <= i for i in imports)


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    is_package = file.suffix == ".go" or file.stem in ("__init__", "index", "mod", "lib")
    return file.parent.name if is_package else file.stem

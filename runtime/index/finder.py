"""Search files and captures together, and pick the best lines of each hit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice, zip_longest
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from ..storage import captures
from ..storage.captures import Capture
from . import capture_index
from .capture_index import CaptureChunk
from .file_index import FileChunk, FileIndex
from .terms import Term, all_of, any_of, rows_with_term

_MAX_HITS = 6
_MAX_HITS_PER_SOURCE = 2
_MAX_CANDIDATES = 100
_MIN_PREFIX_CHARS = 3

_Chunk = TypeVar("_Chunk", FileChunk, CaptureChunk)

_MAX_EXCERPT_LINES = 2
_EXCERPT_WIDTH = 160
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|s|e|y|ions?)$")


class Hit(NamedTuple):
    origin: str | Capture  # A file's path from the top folder, or a capture.
    first_line: int
    last_line: int
    symbol: str
    text: str
    column: int = 0  # How much of its first line comes before `text`.


class SearchResult(NamedTuple):
    hits: list[Hit]
    has_every_term: bool


class ExcerptLine(NamedTuple):
    number: int
    column: int  # Where `text` starts, if that is far into a long line, or else 0.
    text: str


class Finder:
    def __init__(
        self,
        db: Connection,
        index: FileIndex,
        session: str,
        may_read: Callable[[str], bool],
        may_recall: Callable[[captures.CaptureKind, str, bool], bool],
    ) -> None:
        self._db, self._index, self._session = db, index, session
        self._may_read, self._may_recall = cache(may_read), cache(may_recall)

    def find(self, terms: list[Term]) -> SearchResult:
        """Find chunks with every term, or else every term as a prefix, or else half the terms."""
        starts = [Term(term.text, len(term.text) >= _MIN_PREFIX_CHARS) for term in terms]
        for expression in dict.fromkeys([all_of(terms), all_of(starts)]):
            if hits := self._hits(terms, self._captures(expression), self._files(expression)):
                return SearchResult(hits, has_every_term=True)
        in_captures = self._closest(capture_index.TABLE, self._captures, terms)
        in_files = self._closest(FileIndex.TABLE, self._files, terms)
        return SearchResult(self._hits(terms, in_captures, in_files), has_every_term=False)

    def _files(self, expression: str) -> Iterator[FileChunk]:
        return (chunk for chunk in self._index.matching(expression) if self._may_read(chunk.path))

    def _captures(self, expression: str) -> Iterator[CaptureChunk]:
        for chunk in capture_index.matching(self._db, expression, self._session):
            query = "SELECT kind, source, session FROM captures WHERE id = ?"
            [(kind, source, session)] = self._db.execute(query, (chunk.capture,))
            if self._may_recall(captures.CaptureKind(kind), source, session == self._session):
                yield chunk

    def _closest(
        self, table: str, matching: Callable[[str], Iterator[_Chunk]], terms: list[Term]
    ) -> list[_Chunk]:
        """Return the chunks that have at least half of the terms, those with the most first."""
        expression = any_of(self._db, table, terms)
        chunks = list(islice(matching(expression), _MAX_CANDIDATES)) if expression else []
        numbers = [chunk.id for chunk in chunks]
        counts = Counter(n for t in terms for n in rows_with_term(self._db, table, t, numbers))
        close = [chunk for chunk in chunks if 2 * counts[chunk.id] >= len(terms)]
        return sorted(close, key=lambda chunk: -counts[chunk.id])

    def _hits(
        self, terms: list[Term], outputs: Iterable[CaptureChunk], files: Iterable[FileChunk]
    ) -> list[Hit]:
        """Alternate between captures and files, since two indexes' scores can't be compared."""
        both = self._capture_hits(outputs), self._file_hits(files)
        pairs = zip_longest(*(_drop_name_only_repeats(hits, terms) for hits in both))
        return list(islice((hit for pair in pairs for hit in pair if hit), _MAX_HITS))

    def _file_hits(self, chunks: Iterable[FileChunk]) -> Iterator[Hit]:
        for chunk in _few_per_source(chunks, lambda chunk: chunk.path):
            text = self._index.text(chunk)
            yield Hit(chunk.path, chunk.first_line, chunk.last_line, chunk.symbol, text)

    def _capture_hits(self, chunks: Iterable[CaptureChunk]) -> Iterator[Hit]:
        """Yield each text once: sessions keep their own copies of a page, and rerun commands."""
        seen = set()
        for chunk in islice(_few_per_source(chunks, lambda chunk: chunk.capture), _MAX_CANDIDATES):
            capture = captures.find(self._db, captures.handle_of(chunk.capture))
            if capture and (text := capture.text[chunk.start : chunk.stop]) not in seen:
                seen.add(text)
                column = chunk.start - capture.text.rfind("\n", 0, chunk.start) - 1
                yield Hit(capture, chunk.first_line, chunk.last_line, "", text, column)


def _few_per_source(
    chunks: Iterable[_Chunk], origin: Callable[[_Chunk], object]
) -> Iterator[_Chunk]:
    taken: Counter[object] = Counter()
    for chunk in chunks:
        taken[origin(chunk)] += 1
        if taken[origin(chunk)] <= _MAX_HITS_PER_SOURCE:
            yield chunk


def _drop_name_only_repeats(hits: Iterable[Hit], terms: list[Term]) -> Iterator[Hit]:
    """Keep only one hit for a source that matched by its path or command alone."""
    named, stems = set(), _stems(terms)
    for hit in hits:
        name = hit.origin if isinstance(hit.origin, str) else hit.origin.source
        text = _fold(hit.text)
        if name not in named or any(stem in text for stem in stems):
            named.add(name)
            yield hit


def best_lines(hit: Hit, terms: list[Term]) -> list[ExcerptLine]:
    """Return the lines that best show why a hit matched, or else its first line."""
    wholes = [_fold(term.text) for term in terms]
    stems = _stems(terms)
    lines = hit.text.split("\n")
    scores = [
        2 * sum(whole in line for whole in wholes) + sum(stem in line for stem in stems)
        for line in map(_fold, lines)
    ]
    best = sorted(range(len(lines)), key=lambda index: -scores[index])[:_MAX_EXCERPT_LINES]
    chosen = [index for index in best if 2 * scores[index] > scores[best[0]]] or [0]
    return [
        _window(hit.first_line + index, 0 if index else hit.column, lines[index], wholes + stems)
        for index in sorted(chosen)
    ]


def _stems(terms: list[Term]) -> list[str]:
    """Return rough stems, since SQLite's own stemmer can't be called."""
    return [_SUFFIX.sub("", _fold(word)) for term in terms for word in term.words]


def _window(number: int, column: int, line: str, needles: list[str]) -> ExcerptLine:
    found = (re.search(re.escape(needle), line, re.IGNORECASE) for needle in needles)
    first = next((match.start() for match in found if match), 0)
    start = max(first - _EXCERPT_WIDTH // 4, 0) if len(line.strip()) > _EXCERPT_WIDTH else 0
    rest = line[start:].strip()
    text = "…" * bool(column + start) + rest[:_EXCERPT_WIDTH] + "…" * (len(rest) > _EXCERPT_WIDTH)
    return ExcerptLine(number, column + start if column else 0, text)


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFD", text.lower())
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))

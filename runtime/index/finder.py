"""A search of files and captures together: the few best places, each with its best lines."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice, zip_longest
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from ctxstats.runtime.index import capture_index
from ctxstats.runtime.index.capture_index import CaptureChunk
from ctxstats.runtime.index.file_index import FileChunk, FileIndex
from ctxstats.runtime.index.terms import Term, all_of, any_of, rows_with_term
from ctxstats.runtime.storage import captures
from ctxstats.runtime.storage.captures import Capture

_MAX_HITS = 6
_MAX_HITS_PER_SOURCE = 2
_MAX_CANDIDATES = 100
_MIN_PREFIX_CHARS = 3

_Chunk = TypeVar("_Chunk", FileChunk, CaptureChunk)

_MAX_EXCERPT_LINES = 2
_EXCERPT_WIDTH = 160
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|s|e|y|ions?)$")


class Hit(NamedTuple):
    origin: str | Capture
    """A file's path from the top, or a capture."""
    first_line: int
    last_line: int
    symbol: str
    text: str
    column: int = 0
    """How much of its first line comes before `text`."""


class SearchResult(NamedTuple):
    hits: list[Hit]
    has_every_term: bool


class ExcerptLine(NamedTuple):
    number: int
    column: int
    """Where `text` starts, if that is far into a long line. Otherwise 0."""
    text: str


class Finder:
    def __init__(
        self,
        db: Connection,
        tree: FileIndex,
        session: str,
        may_read: Callable[[str], bool],
        may_recall: Callable[[captures.CaptureKind, str, bool], bool],
    ) -> None:
        self._db, self._tree, self._session = db, tree, session
        self._may_read, self._may_recall = cache(may_read), cache(may_recall)

    def find(self, terms: list[Term]) -> SearchResult:
        """Every term; failing that, every term as a word's start; failing that, half of them."""
        starts = [Term(term.text, len(term.text) >= _MIN_PREFIX_CHARS) for term in terms]
        for expression in dict.fromkeys([all_of(terms), all_of(starts)]):
            if hits := self._hits(terms, self._captures(expression), self._files(expression)):
                return SearchResult(hits, has_every_term=True)
        in_captures = self._closest(capture_index.TABLE, self._captures, terms)
        in_files = self._closest(FileIndex.TABLE, self._files, terms)
        return SearchResult(self._hits(terms, in_captures, in_files), has_every_term=False)

    def _files(self, expression: str) -> Iterator[FileChunk]:
        return (chunk for chunk in self._tree.matching(expression) if self._may_read(chunk.path))

    def _captures(self, expression: str) -> Iterator[CaptureChunk]:
        for chunk in capture_index.matching(self._db, expression, self._session):
            query = "SELECT kind, source, session FROM captures WHERE id = ?"
            [(kind, source, session)] = self._db.execute(query, (chunk.capture,))
            if self._may_recall(captures.CaptureKind(kind), source, session == self._session):
                yield chunk

    def _closest(
        self, table: str, matching: Callable[[str], Iterator[_Chunk]], terms: list[Term]
    ) -> list[_Chunk]:
        expression = any_of(self._db, table, terms)
        chunks = list(islice(matching(expression), _MAX_CANDIDATES)) if expression else []
        numbers = [chunk.id for chunk in chunks]
        held = Counter(n for term in terms for n in rows_with_term(self._db, table, term, numbers))
        close = [chunk for chunk in chunks if 2 * held[chunk.id] >= len(terms)]
        return sorted(close, key=lambda chunk: -held[chunk.id])

    def _hits(
        self, terms: list[Term], outputs: Iterable[CaptureChunk], files: Iterable[FileChunk]
    ) -> list[Hit]:
        """By turns, since the scores of two indexes can't be compared."""
        both = self._capture_hits(outputs), self._file_hits(files)
        turns = zip_longest(*(_drop_name_only_repeats(hits, terms) for hits in both))
        return list(islice((hit for pair in turns for hit in pair if hit), _MAX_HITS))

    def _file_hits(self, chunks: Iterable[FileChunk]) -> Iterator[Hit]:
        for chunk in _limit_per_source(chunks, lambda chunk: chunk.path):
            text = self._tree.text(chunk)
            yield Hit(chunk.path, chunk.first_line, chunk.last_line, chunk.symbol, text)

    def _capture_hits(self, chunks: Iterable[CaptureChunk]) -> Iterator[Hit]:
        """The same text once: each session keeps its own copy of a page, and commands are rerun."""
        seen = set()
        for chunk in islice(
            _limit_per_source(chunks, lambda chunk: chunk.capture), _MAX_CANDIDATES
        ):
            capture = captures.find(self._db, captures.handle_of(chunk.capture))
            if capture and (text := capture.text[chunk.start : chunk.stop]) not in seen:
                seen.add(text)
                column = chunk.start - capture.text.rfind("\n", 0, chunk.start) - 1
                yield Hit(capture, chunk.first_line, chunk.last_line, "", text, column)


def _limit_per_source(
    chunks: Iterable[_Chunk], origin: Callable[[_Chunk], object]
) -> Iterator[_Chunk]:
    taken: Counter[object] = Counter()
    for chunk in chunks:
        taken[origin(chunk)] += 1
        if taken[origin(chunk)] <= _MAX_HITS_PER_SOURCE:
            yield chunk


def _drop_name_only_repeats(hits: Iterable[Hit], terms: list[Term]) -> Iterator[Hit]:
    """What was found by its path or command alone is named once."""
    named = set()
    for hit in hits:
        name = hit.origin if isinstance(hit.origin, str) else hit.origin.source
        if name not in named or _shows_a_term(hit, terms):
            named.add(name)
            yield hit


def best_lines(hit: Hit, terms: list[Term]) -> list[ExcerptLine]:
    """Its first line, if it was found by its path alone."""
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


def _shows_a_term(hit: Hit, terms: list[Term]) -> bool:
    text = _fold(hit.text)
    return any(stem in text for stem in _stems(terms))


def _stems(terms: list[Term]) -> list[str]:
    """Roughly as SQLite's, which can't be asked for."""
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

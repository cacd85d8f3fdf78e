"""A search of files and captures together: the few best places, each with its best lines."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice, zip_longest
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from ctxstats.runtime import captures
from ctxstats.runtime.index import captured
from ctxstats.runtime.index.captured import CaptureChunk
from ctxstats.runtime.index.excerpts import Hit, shows_a_term
from ctxstats.runtime.index.ranking import all_of, any_of, holders
from ctxstats.runtime.index.tree import FileChunk, Tree
from ctxstats.runtime.index.words import Term

_MOST_HITS = 6
_MOST_FROM_ONE = 2
_CANDIDATES = 100
_SHORTEST_PREFIX = 3

_Chunk = TypeVar("_Chunk", FileChunk, CaptureChunk)


class Found(NamedTuple):
    hits: list[Hit]
    has_every_term: bool


class Finder:
    def __init__(
        self,
        db: Connection,
        tree: Tree,
        session: str,
        may_read: Callable[[str], bool],
        may_recall: Callable[[captures.Kind, str, bool], bool],
    ) -> None:
        self._db, self._tree, self._session = db, tree, session
        self._may_read, self._may_recall = cache(may_read), cache(may_recall)

    def find(self, terms: list[Term]) -> Found:
        """Every term; failing that, every term as a word's start; failing that, half of them."""
        starts = [Term(term.text, len(term.text) >= _SHORTEST_PREFIX) for term in terms]
        for expression in dict.fromkeys([all_of(terms), all_of(starts)]):
            if hits := self._hits(terms, self._captures(expression), self._files(expression)):
                return Found(hits, has_every_term=True)
        in_captures = self._closest(captured.TABLE, self._captures, terms)
        in_files = self._closest(Tree.TABLE, self._files, terms)
        return Found(self._hits(terms, in_captures, in_files), has_every_term=False)

    def _files(self, expression: str) -> Iterator[FileChunk]:
        return (chunk for chunk in self._tree.matching(expression) if self._may_read(chunk.path))

    def _captures(self, expression: str) -> Iterator[CaptureChunk]:
        for chunk in captured.matching(self._db, expression, self._session):
            query = "SELECT kind, source, session FROM captures WHERE id = ?"
            [(kind, source, session)] = self._db.execute(query, (chunk.capture,))
            if self._may_recall(captures.Kind(kind), source, session == self._session):
                yield chunk

    def _closest(
        self, table: str, matching: Callable[[str], Iterator[_Chunk]], terms: list[Term]
    ) -> list[_Chunk]:
        expression = any_of(self._db, table, terms)
        chunks = list(islice(matching(expression), _CANDIDATES)) if expression else []
        numbers = [chunk.id for chunk in chunks]
        held = Counter(n for term in terms for n in holders(self._db, table, term, numbers))
        close = [chunk for chunk in chunks if 2 * held[chunk.id] >= len(terms)]
        return sorted(close, key=lambda chunk: -held[chunk.id])

    def _hits(
        self, terms: list[Term], outputs: Iterable[CaptureChunk], files: Iterable[FileChunk]
    ) -> list[Hit]:
        """By turns, since the scores of two indexes can't be compared."""
        both = self._capture_hits(outputs), self._file_hits(files)
        turns = zip_longest(*(_telling(hits, terms) for hits in both))
        return list(islice((hit for pair in turns for hit in pair if hit), _MOST_HITS))

    def _file_hits(self, chunks: Iterable[FileChunk]) -> Iterator[Hit]:
        for chunk in _spread(chunks, lambda chunk: chunk.path):
            text = self._tree.text(chunk)
            yield Hit(chunk.path, chunk.first_line, chunk.last_line, chunk.symbol, text)

    def _capture_hits(self, chunks: Iterable[CaptureChunk]) -> Iterator[Hit]:
        """The same text once: each session keeps its own copy of a page, and commands are rerun."""
        seen = set()
        for chunk in islice(_spread(chunks, lambda chunk: chunk.capture), _CANDIDATES):
            capture = captures.find(self._db, captures.handle_of(chunk.capture))
            if capture and (text := capture.text[chunk.start : chunk.stop]) not in seen:
                seen.add(text)
                column = chunk.start - capture.text.rfind("\n", 0, chunk.start) - 1
                yield Hit(capture, chunk.first_line, chunk.last_line, "", text, column)


def _spread(chunks: Iterable[_Chunk], origin: Callable[[_Chunk], object]) -> Iterator[_Chunk]:
    taken: Counter[object] = Counter()
    for chunk in chunks:
        taken[origin(chunk)] += 1
        if taken[origin(chunk)] <= _MOST_FROM_ONE:
            yield chunk


def _telling(hits: Iterable[Hit], terms: list[Term]) -> Iterator[Hit]:
    """What was found by its path or command alone is named once."""
    named = set()
    for hit in hits:
        name = hit.origin if isinstance(hit.origin, str) else hit.origin.source
        if name not in named or shows_a_term(hit, terms):
            named.add(name)
            yield hit

"""Weigh a task's words: in whole files by BM25, in file names, and in single chunks."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from heapq import nlargest
from itertools import chain
from typing import NamedTuple

from ..index.file_index import ChunkSpan, FileChunk, FileIndex
from ..index.terms import Term
from .evidence import Evidence
from .task_parser import ParsedTask

_SATURATION = 1.2
_LENGTH_SHARE = 0.6
_MAX_CANDIDATES = 120
# Time grows with the chunks that match, and a word that is in very many says little.
_MAX_WORD_CHUNKS = 5_000
_MAX_CHUNKS_IN_ALL = 50_000
_HALVING_LINES = 200
_MAX_FILES_PER_MESSAGE = 12
_BEST_CHUNKS = 4
_SYMBOL_BONUS = 0.5


class _Word(NamedTuple):
    text: str
    weight: float  # Its weight, from its place in the task and its rarity in the project.
    chunks: list[int]
    files: dict[int, int]  # How many chunks of each file have it, by the file's slot.


class WordScorer:
    def __init__(self, file_index: FileIndex, spans: list[ChunkSpan], task: ParsedTask) -> None:
        self._index, self._task = file_index, task
        # A chunk's number falls between two edges. Odd slots are files, and even ones the gaps.
        ordered = sorted(spans, key=lambda span: span.first)
        edges = [edge for span in ordered for edge in (span.first, span.last + 1)]
        self._slot_of = partial(bisect_right, edges)
        self._spans = {2 * index + 1: span for index, span in enumerate(ordered)}
        self._slots = {span.path: slot for slot, span in self._spans.items()}
        self._damping = _damping(self._spans)
        self._unknown_weight = 0.0
        """The weight of the first line's words that no file has."""
        self._words = sorted(self._look_up(), key=lambda word: -word.weight)
        self._by_stem = {_stem(word.text): word.weight for word in reversed(self._words)}

    def weigh_files(self, evidence: Evidence) -> None:
        """Choose the candidate files by BM25, and weigh their words, messages and names."""
        everywhere = self._bm25(self._words)
        titled = self._bm25(word for word in self._words if word.text in self._task.title_words)
        for scores, limit in ((everywhere, _MAX_CANDIDATES), (titled, _MAX_CANDIDATES // 2)):
            for slot in nlargest(limit, scores, scores.__getitem__):
                evidence.consider(self._spans[slot].path)
        self._weigh_messages(evidence)
        best, best_titled = max(everywhere.values(), default=1), max(titled.values(), default=1)
        for path in evidence.found:
            slot = self._slots[path]
            held = [word.text for word in self._words if slot in word.files][:4]
            evidence.add(path, "words", everywhere[slot] / best, f"has {', '.join(held)}")
            evidence.add(path, "title", titled[slot] / best_titled)
        self._weigh_names(evidence)

    def weigh_passages(self, evidence: Evidence, paths: list[str]) -> dict[str, list[FileChunk]]:
        """Weigh each file's best chunk, and return each file's best chunks."""
        slots = {self._slots[path] for path in paths}
        wanted = {
            number: slot
            for slot in slots
            for number in range(self._spans[slot].first, self._spans[slot].last + 1)
        }
        held: dict[int, float] = defaultdict(float)
        for word in self._words:
            for number in wanted.keys() & word.chunks:
                held[number] += word.weight
        by_file = defaultdict(list)
        for number in held:
            by_file[wanted[number]].append(number)
        best = (nlargest(3 * _BEST_CHUNKS, each, held.__getitem__) for each in by_file.values())
        found: dict[str, list[FileChunk]] = defaultdict(list)
        for chunk in self._index.chunks(chain.from_iterable(best)):
            lines = chunk.last_line - chunk.first_line + 1
            named = _SYMBOL_BONUS * sum(self._by_stem.get(stem, 0) for stem in _stems(chunk.symbol))
            score = held[chunk.id] / (1 + lines / _HALVING_LINES) + named
            found[chunk.path].append(chunk._replace(score=score))
        top = max((chunk.score for chunks in found.values() for chunk in chunks), default=1)
        for path, chunks in found.items():
            chunks[:] = nlargest(_BEST_CHUNKS, chunks, lambda chunk: chunk.score)
            evidence.add(path, "passage", chunks[0].score / top)
        return found

    def title_coverage(self, path: str) -> float:
        """Return the share, by weight, of the words in the task's first line that a file has."""
        titled = [word for word in self._words if word.text in self._task.title_words]
        held = sum(word.weight for word in titled if self._slots[path] in word.files)
        return held / (sum(word.weight for word in titled) + self._unknown_weight or 1)

    def _look_up(self) -> Iterator[_Word]:
        room, seen = _MAX_CHUNKS_IN_ALL, set()
        for text, weight in self._task.words.items():
            chunks = self._index.matching_ids(Term(text).expression, _MAX_WORD_CHUNKS)
            # Two forms of one word find the same chunks.
            mark = (text[:3].lower(), len(chunks), sum(chunks))
            if len(chunks) < _MAX_WORD_CHUNKS and mark not in seen:
                seen.add(mark)
                if files := self._by_file(chunks):
                    yield _Word(text, weight * self._rarity(len(files)), chunks, files)
                elif text in self._task.title_words:
                    self._unknown_weight += weight * self._rarity(1)
            if (room := room - len(chunks)) < 0:
                return

    def _by_file(self, chunks: list[int]) -> dict[int, int]:
        return {slot: n for slot, n in Counter(map(self._slot_of, chunks)).items() if slot % 2}

    def _rarity(self, files: int) -> float:
        return math.log(1 + (len(self._spans) - files + 0.5) / (files + 0.5))

    def _bm25(self, words: Iterable[_Word]) -> dict[int, float]:
        damping = self._damping
        scores: dict[int, float] = defaultdict(float)
        for _, weight, _, files in words:
            for slot, count in files.items():
                scores[slot] += weight * count / (count + damping[slot])
        return scores

    def _weigh_names(self, evidence: Evidence) -> None:
        weights = self._by_stem
        top = max(weights.values(), default=1)
        for path in evidence.found:
            *folders, name = path.split("/")
            own = _stems(name.partition(".")[0])
            above = _stems(" ".join(folders[-2:])) - own
            in_name = sum(weights.get(word, 0) for word in own) / math.sqrt(len(own) or 1)
            in_folders = sum(weights.get(word, 0) for word in above) / 2
            reason = "its name is in the task's words" if in_name else ""
            evidence.add(path, "file_name", min(1, (in_name + in_folders) / top), reason)

    def _weigh_messages(self, evidence: Evidence) -> None:
        shares: dict[str, float] = defaultdict(float)
        for message in self._task.messages:
            chunks = self._index.matching_ids(Term(message).expression, _MAX_WORD_CHUNKS)
            if len(files := self._by_file(chunks)) <= _MAX_FILES_PER_MESSAGE:
                for slot in files:
                    shares[self._spans[slot].path] += 1 / len(files)
        for path, share in shares.items():
            evidence.add(path, "message", min(1, share), "has words of the error's message")


def _damping(spans: dict[int, ChunkSpan]) -> dict[int, float]:
    """Return BM25's length term for each file. Lengths and frequencies are counted in chunks."""
    lengths = {slot: span.last - span.first + 1 for slot, span in spans.items()}
    each = _LENGTH_SHARE * len(lengths) / (sum(lengths.values()) or 1)
    return {slot: _SATURATION * (1 - _LENGTH_SHARE + each * n) for slot, n in lengths.items()}


@lru_cache(maxsize=10_000)
def _stems(name: str) -> frozenset[str]:
    return frozenset(map(_stem, Term(name).words))


def _stem(word: str) -> str:
    """Return a rough stem, enough to match `migrations` with `migrate`."""
    return word.lower().removesuffix("s")[:6] if word.isalpha() else word

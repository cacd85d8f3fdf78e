"""Rank a project's files by the weighted sum of the evidence that a task needs them.

It goes by words, so a task that describes a symptom finds the code that shows the symptom. Scores
and confidence are not measured probabilities. `perf/localisation.py` measures the ranking.
"""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from ..index.file_index import ChunkSpan, FileChunk, FileIndex
from .evidence import Definition, Evidence
from .path_resolver import PathResolver
from .task_parser import Frame, parse_task, role_of, roles_asked_for
from .word_scores import WordScorer

_SHORTLIST = 40
_MAX_RANKED = 20
_TOP_FILES = 5
_MAX_CHUNKS = 4
_REQUESTED_ROLE_STRENGTH = 0.7
_MIN_SIZE, _FULL_SIZE = 500, 100_000


class RankedFile(NamedTuple):
    path: str
    score: float
    """Its share of all the evidence, from 0 to 1."""
    reasons: tuple[str, ...]
    """Why it ranks, as clauses, most informative first. They may quote words of the task."""
    chunks: tuple[FileChunk, ...]
    """Its best chunks, best first. Empty if no one place stands out."""


class Ranking(NamedTuple):
    files: list[RankedFile]
    confidence: float
    """From 0 to 1: how far the first five stand out, and how much of the task they explain."""
    paths: tuple[str, ...] = ()
    """The project's files that the task names."""
    definitions: tuple[Definition, ...] = ()
    """The definitions of the names in the task, strongest first."""
    frames: tuple[Frame, ...] = ()
    """The stack frames that are in the project, innermost first."""


def rank(index: FileIndex, task: str, may_read: Callable[[str], bool] = lambda _: True) -> Ranking:
    """Rank the files, never naming one that fails `may_read`. Call it within `read_transaction`."""
    parsed, evidence = parse_task(task), Evidence()
    spans = {span.path: span for span in index.spans()}
    resolver, scorer = PathResolver(spans), WordScorer(index, list(spans.values()), parsed)
    paths = evidence.weigh_paths(resolver, parsed)
    frames = evidence.weigh_frames(resolver, parsed)
    definitions = evidence.weigh_definitions(index, parsed)
    scorer.weigh_files(evidence)
    _weigh_priors(evidence, spans, parsed.title)

    evidence.weigh_tested(may_read)
    shortlist = list(islice(filter(may_read, evidence.in_order()), _SHORTLIST))
    evidence.keep(shortlist)
    passages = scorer.weigh_passages(evidence, shortlist)
    evidence.weigh_neighbours(index, resolver)  # Imports and history only reorder the shortlist.

    frames = tuple(frame for frame in frames if may_read(frame.path))
    definitions = tuple(each for each in definitions if may_read(each.chunk.path))
    odds = {path: math.exp(evidence.points(path)) for path in shortlist}
    files = [
        RankedFile(
            path,
            odds[path] / sum(odds.values()),
            evidence.reasons(path),
            _best_chunks(index, path, frames, definitions, passages.get(path, [])),
        )
        for path in evidence.in_order()[:_MAX_RANKED]
    ]
    top_files = files[:_TOP_FILES]
    explained = 1 if frames else max((scorer.title_coverage(f.path) for f in top_files), default=0)
    confidence = explained * sum(file.score for file in top_files)
    return Ranking(files, confidence, tuple(filter(may_read, paths)), definitions, frames)


def _weigh_priors(evidence: Evidence, spans: dict[str, ChunkSpan], title: str) -> None:
    """Favour large files and source files, or the kind of file that the task's title asks for."""
    asked_for = roles_asked_for(title)
    for path, found in evidence.found.items():
        size = math.log(spans[path].size / _MIN_SIZE, _FULL_SIZE / _MIN_SIZE)
        evidence.add(path, "size", min(1, size))
        role, is_named = role_of(path), "path" in found
        if role == "source" or (is_named and path.rpartition("/")[2] in title):
            evidence.add(path, "source", 1)
        elif role in asked_for or is_named:
            evidence.add(path, "source", _REQUESTED_ROLE_STRENGTH)


def _best_chunks(
    index: FileIndex,
    path: str,
    frames: tuple[Frame, ...],
    definitions: tuple[Definition, ...],
    passages: list[FileChunk],
) -> tuple[FileChunk, ...]:
    """Return the chunks in the stack trace, then named definitions, then the best word matches."""
    chosen = []
    if frame := next((frame for frame in frames if frame.path == path), None):
        chunks = index.chunks_of(path)
        # The trace may be of another version, and a function moves less than its lines.
        called = [c for c in chunks if frame.function and c.symbol.endswith(frame.function)]
        around = [c for c in called or chunks if c.first_line <= frame.line <= c.last_line]
        chosen += (around or called)[:1]
    chosen += [each.chunk for each in definitions if each.chunk.path == path][:2]
    scored = {chunk.id: chunk for chunk in chosen + passages}
    return tuple(scored.values())[:_MAX_CHUNKS]

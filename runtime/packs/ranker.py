"""Gathering the evidence for a task, and putting the files in order."""

import math
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from ctxstats.runtime.index.file_index import ChunkSpan, FileChunk, FileIndex
from ctxstats.runtime.packs.evidence import (
    Definition,
    Evidence,
    EvidenceKind,
    weigh_definitions,
    weigh_frames,
    weigh_neighbours,
    weigh_paths,
    weigh_tested,
)
from ctxstats.runtime.packs.path_resolver import PathResolver
from ctxstats.runtime.packs.task_parser import (
    Frame,
    ParsedTask,
    parse_task,
    role_of,
    roles_asked_for,
)
from ctxstats.runtime.packs.word_scores import WordScorer

_SHORTLIST = 40
_MAX_RANKED = 20
_TOP_FILES = 5
_MAX_CHUNKS = 4
_REQUESTED_ROLE_STRENGTH = 0.7
_MIN_SIZE, _FULL_SIZE = 500, 100_000


class RankedFile(NamedTuple):
    path: str
    score: float
    """From 0 to 1: its share of all the evidence."""
    reasons: tuple[str, ...]
    """Clauses, the most telling first. They may quote words of the task."""
    chunks: tuple[FileChunk, ...]
    """The best first. Empty if no one place stands out."""


class Ranking(NamedTuple):
    files: list[RankedFile]
    """The best first."""
    confidence: float
    """From 0 to 1: how far the first five stand out, and how much of the task they explain."""
    paths: tuple[str, ...] = ()
    """The project's files that the task names."""
    definitions: tuple[Definition, ...] = ()
    """Of the names in the task, the most telling first."""
    frames: tuple[Frame, ...] = ()
    """Those that are in the project, the innermost first."""


def rank(tree: FileIndex, task: str, may_read: Callable[[str], bool] = lambda _: True) -> Ranking:
    """Call it within `snapshot`. A file that fails `may_read` is named nowhere in the answer."""
    reading, evidence = parse_task(task), Evidence()
    spans = {span.path: span for span in tree.spans()}
    places, wording = PathResolver(spans), WordScorer(tree, list(spans.values()), reading)
    paths = weigh_paths(evidence, places, reading)
    frames = weigh_frames(evidence, places, reading)
    definitions = weigh_definitions(evidence, tree, reading)
    wording.weigh_files(evidence)
    _weigh_priors(evidence, spans, reading)

    weigh_tested(evidence, may_read)
    shortlist = list(islice(filter(may_read, evidence.in_order()), _SHORTLIST))
    evidence.keep(shortlist)
    passages = wording.weigh_passages(evidence, shortlist)
    weigh_neighbours(evidence, tree, places)

    frames = tuple(frame for frame in frames if may_read(frame.path))
    definitions = tuple(each for each in definitions if may_read(each.chunk.path))
    odds = {path: math.exp(evidence.points(path)) for path in shortlist}
    files = [
        RankedFile(
            path,
            odds[path] / sum(odds.values()),
            evidence.reasons(path),
            _best_chunks(tree, spans[path], frames, definitions, passages.get(path, [])),
        )
        for path in evidence.in_order()[:_MAX_RANKED]
    ]
    leaders = files[:_TOP_FILES]
    explained = 1 if frames else max((wording.share_held(f.path) for f in leaders), default=0)
    confidence = explained * sum(file.score for file in leaders)
    return Ranking(files, confidence, tuple(filter(may_read, paths)), definitions, frames)


def _weigh_priors(evidence: Evidence, spans: dict[str, ChunkSpan], reading: ParsedTask) -> None:
    asked_for = roles_asked_for(reading.title)
    for path, found in evidence.found.items():
        size = math.log(spans[path].size / _MIN_SIZE, _FULL_SIZE / _MIN_SIZE)
        evidence.add(path, EvidenceKind.SIZE, min(1, size))
        role = role_of(path)
        if role == "source" or (
            EvidenceKind.PATH in found and path.rpartition("/")[2] in reading.title
        ):
            evidence.add(path, EvidenceKind.SOURCE, 1)
        elif role in asked_for or EvidenceKind.PATH in found:
            evidence.add(path, EvidenceKind.SOURCE, _REQUESTED_ROLE_STRENGTH)


def _best_chunks(
    tree: FileIndex,
    span: ChunkSpan,
    frames: tuple[Frame, ...],
    definitions: tuple[Definition, ...],
    passages: list[FileChunk],
) -> tuple[FileChunk, ...]:
    """Where the trace passes, then what is named, then what has the most words."""
    chosen = []
    if frame := next((frame for frame in frames if frame.path == span.path), None):
        chunks = tree.chunks(range(span.first, span.last + 1))
        # The trace may be of another version, and a function moves less than its lines.
        called = [c for c in chunks if frame.function and c.symbol.endswith(frame.function)]
        around = [c for c in called or chunks if c.first_line <= frame.line <= c.last_line]
        chosen += (around or called)[:1]
    chosen += [each.chunk for each in definitions if each.chunk.path == span.path][:2]
    scored = {chunk.id: chunk for chunk in chosen + passages}
    return tuple(scored.values())[:_MAX_CHUNKS]

"""Gathering the evidence for a task, and putting the files in order."""

import math
from collections.abc import Callable
from itertools import islice

from ctxstats.runtime.index import FileChunk, Span, Tree
from ctxstats.runtime.packs.ranking.evidence import Evidence, Kind
from ctxstats.runtime.packs.ranking.model import Definition, Frame, Ranked, Ranking
from ctxstats.runtime.packs.ranking.naming import weigh_definitions, weigh_frames, weigh_paths
from ctxstats.runtime.packs.ranking.neighbours import weigh_neighbours, weigh_tested
from ctxstats.runtime.packs.ranking.places import Places
from ctxstats.runtime.packs.ranking.reading import Reading, read
from ctxstats.runtime.packs.ranking.vocabulary import role_of, roles_asked_for
from ctxstats.runtime.packs.ranking.wording import Wording

_SHORTLIST = 40
_MOST_RANKED = 20
_LEADERS = 5
_MOST_CHUNKS = 4
_WHEN_ASKED_FOR = 0.7
_LEAST_SIZE, _FULL_SIZE = 500, 100_000


def rank(tree: Tree, task: str, may_read: Callable[[str], bool] = lambda _: True) -> Ranking:
    """Call it within `snapshot`. A file that fails `may_read` is named nowhere in the answer."""
    reading, evidence = read(task), Evidence()
    spans = {span.path: span for span in tree.spans()}
    places, wording = Places(spans), Wording(tree, list(spans.values()), reading)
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
        Ranked(
            path,
            odds[path] / sum(odds.values()),
            evidence.reasons(path),
            _chunks(tree, spans[path], frames, definitions, passages.get(path, [])),
        )
        for path in evidence.in_order()[:_MOST_RANKED]
    ]
    leaders = files[:_LEADERS]
    explained = 1 if frames else max((wording.share_held(f.path) for f in leaders), default=0)
    confidence = explained * sum(file.score for file in leaders)
    return Ranking(files, confidence, tuple(filter(may_read, paths)), definitions, frames)


def _weigh_priors(evidence: Evidence, spans: dict[str, Span], reading: Reading) -> None:
    asked_for = roles_asked_for(reading.title)
    for path, found in evidence.found.items():
        size = math.log(spans[path].size / _LEAST_SIZE, _FULL_SIZE / _LEAST_SIZE)
        evidence.add(path, Kind.SIZE, min(1, size))
        role = role_of(path)
        if role == "source" or (Kind.PATH in found and path.rpartition("/")[2] in reading.title):
            evidence.add(path, Kind.SOURCE, 1)
        elif role in asked_for or Kind.PATH in found:
            evidence.add(path, Kind.SOURCE, _WHEN_ASKED_FOR)


def _chunks(
    tree: Tree,
    span: Span,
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
    return tuple(scored.values())[:_MOST_CHUNKS]

"""Evidence from what a task names outright: files, modules, stack frames and symbols."""

import math
from collections import defaultdict

from ctxstats.runtime.index import Tree
from ctxstats.runtime.packs.ranking.evidence import Evidence, Kind
from ctxstats.runtime.packs.ranking.model import Definition, Frame
from ctxstats.runtime.packs.ranking.places import Places
from ctxstats.runtime.packs.ranking.reading import Reading
from ctxstats.runtime.packs.ranking.vocabulary import role_of

_MOST_FRAMES = 40
# What could be any of more files than this names none of them.
_MOST_MEANINGS = 8
_MOST_DEFINERS = 100
_MOST_SYMBOLS = 50


def weigh_paths(evidence: Evidence, places: Places, reading: Reading) -> tuple[str, ...]:
    """Returns the files that are named beyond doubt."""
    certain = []
    for written in reading.paths:
        if len(paths := places.at(written)) <= _MOST_MEANINGS:
            certain += paths if len(paths) == 1 else []
            for path in paths:
                evidence.add(path, Kind.PATH, 1 / len(paths), "the task names it")
    for name in reading.names:
        if len(paths := places.module(name.split("."))) <= _MOST_MEANINGS:
            for path in paths:
                evidence.add(path, Kind.MODULE, 1 / len(paths), f"the task names {name}")
    return tuple(dict.fromkeys(certain))


def weigh_frames(evidence: Evidence, places: Places, reading: Reading) -> tuple[Frame, ...]:
    ours = [
        frame._replace(path=paths[0])
        for frame in reading.frames[:_MOST_FRAMES]
        if len(paths := places.at(frame.path)) == 1
    ]
    for depth, path in enumerate(dict.fromkeys(frame.path for frame in ours)):
        line = next(frame.line for frame in ours if frame.path == path)
        reason = f"in the stack trace, at line {line}" if line else "in the stack trace"
        evidence.add(path, Kind.FRAME, 1 / math.sqrt(1 + depth), reason)
    return tuple(ours)


def weigh_definitions(evidence: Evidence, tree: Tree, reading: Reading) -> tuple[Definition, ...]:
    found: dict[str, list[tuple[float, Definition]]] = defaultdict(list)
    for name, weight in _symbols(reading).items():
        owner, _, own = name.rpartition(".")
        definers = reversed(tree.defining(own, owner, _MOST_DEFINERS))
        # A heading is a symbol too, but it defines nothing.
        chunks = {chunk.path: chunk for chunk in definers if role_of(chunk.path) != "prose"}
        if len(chunks) > 4 * _MOST_MEANINGS:
            continue
        rivals = sum(role_of(path) == "source" for path in chunks) or len(chunks)
        # `total` may be only a word. `grand_total` and `Cart.total` are not.
        plainness = 2 if name.isalpha() and name.islower() else 1
        for path, chunk in chunks.items():
            found[path].append((weight / rivals / plainness, Definition(name, chunk)))
    for path, defined in found.items():
        defined.sort(key=lambda pair: -pair[0])
        total = sum(strength / place for place, (strength, _) in enumerate(defined, 1))
        names = ", ".join(definition.name for _, definition in defined[:2])
        evidence.add(path, Kind.DEFINITION, total / (total + 2), f"defines {names}")
    everywhere = sorted((pair for each in found.values() for pair in each), key=lambda p: -p[0])
    return tuple(definition for strength, definition in everywhere if strength >= 1 / 2)


def _symbols(reading: Reading) -> dict[str, float]:
    """`shop.Cart.total` may speak of `Cart.total`, of `total` or of `Cart`."""
    symbols: dict[str, float] = {}
    for name, weight in reading.names.items():
        parts = name.split(".")
        owners = [part for part in parts[:-1] if not part.islower()]
        qualified = [".".join(parts[-2:])] if len(parts) > 1 else []
        for symbol in [*qualified, parts[-1], *owners]:
            symbols.setdefault(symbol, weight)
    return dict(list(symbols.items())[:_MOST_SYMBOLS])

"""Filling a draft with a small project whole, with the best chunks, or with outlines."""

from ..outline import Symbol
from .draft import Draft, Lines, size_of
from .material import Material, why
from .ranking import Ranked

_MOST_NAMED = 5
_MOST_OUTLINED = 8
_FAINT = 0.15
"""A file with less than this share of the best one's score is left out: it would be noise."""
_CHUNKS_A_FILE = 3
_LEAST_EXCERPT = 300


def dump(draft: Draft, material: Material) -> bool:
    """The ranked files, then the rest, each whole or not at all. Whether all of them fitted."""
    sizes = material.tree.sizes()
    ranked = {file.path: why(file) for file in material.ranking.files}
    has_all = True
    for path in dict.fromkeys([*ranked, *sorted(sizes, key=lambda path: (path.count("/"), path))]):
        # Half, since a file in UTF-16 takes twice the room on the disk.
        if sizes.get(path, 0) // 2 > draft.room:
            has_all = False
        elif material.may_read(path):
            has_all &= draft.add(path, ranked.get(path, ""), "whole", material.lines(path))
    return has_all


def focused(draft: Draft, material: Material) -> None:
    """Every leading file is named. They share the room by their scores, best chunks first."""
    files = name_leaders(draft, material)
    for turn in range(_CHUNKS_A_FILE):
        waiting = [file for file in files if len(file.chunks) > turn or not turn]
        for index, file in enumerate(waiting):
            share = draft.room * _weight(file) // sum(map(_weight, waiting[index:]))
            _excerpt(draft, material, file, turn, max(share, min(_LEAST_EXCERPT, draft.room)))


def distill(draft: Draft, material: Material) -> None:
    files = name_leaders(draft, material, _MOST_OUTLINED)
    for index, file in enumerate(files):
        room = draft.room // (len(files) - index)
        if lines := _outline(material, file, room - len(" [outline]")):
            draft.add(file.path, "", "outline", lines)
        else:
            _excerpt(draft, material, file, 0, min(room, _LEAST_EXCERPT))


def name_leaders(draft: Draft, material: Material, most: int = _MOST_NAMED) -> list[Ranked]:
    files = material.ranking.files[:most]
    strong = [file for file in files if file.score >= _FAINT * files[0].score]
    return [file for file in strong if draft.add(file.path, why(file))]


def _weight(file: Ranked) -> int:
    return max(round(file.score * 1_000), 1)


def _excerpt(draft: Draft, material: Material, file: Ranked, turn: int, room: int) -> None:
    path, room = file.path, room - len(" [excerpts]")
    whole = material.lines(path)
    if size_of(whole) <= room and draft.add(path, "", "whole", whole):
        return
    if turn < len(file.chunks):
        chunk = file.chunks[turn]
        if lines := material.excerpt(path, chunk.first_line, chunk.last_line, room):
            draft.add(path, "", "excerpts", lines)
    elif lines := _outline(material, file, room):
        draft.add(path, "", "outline", lines)


def _outline(material: Material, file: Ranked, room: int) -> Lines:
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

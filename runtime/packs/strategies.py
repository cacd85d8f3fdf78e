"""Filling a draft with a small project whole, with the best chunks, or with outlines."""

from ctxstats.runtime.outline import Symbol
from ctxstats.runtime.packs.draft import Draft, Lines, size_of
from ctxstats.runtime.packs.material import Material, why
from ctxstats.runtime.packs.ranking import Ranked

_MOST_NAMED = 5
_MOST_OUTLINED = 8
# Shares of the best file's score: below the first a file is noise, from the second it is quoted.
_FAINT, _STRONG = 0.05, 0.3
_CHUNKS_BY_PLACE = (4, 2, 1)
_SMALL_FILE = 1_200
_LEAST_EXCERPT = 200
_LABEL_BYTES = len(" [excerpts]")


def dump(draft: Draft, material: Material) -> bool:
    """The ranked files, then the rest, each whole or not at all. Whether all of them fitted."""
    sizes = material.tree.sizes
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
    """The leading files are named, and only the strong ones quoted. Spare room stays unspent."""
    named = name_leaders(draft, material, _MOST_NAMED)
    strong = [
        file
        for file in named
        if file.score >= _STRONG * named[0].score or file.path in material.ranking.paths
    ]
    for index, file in enumerate(strong):
        room = draft.room * 2 // 3 if file is not strong[-1] else draft.room
        quote(draft, material, file, room, _CHUNKS_BY_PLACE[min(index, 2)])


def distill(draft: Draft, material: Material) -> None:
    files = name_leaders(draft, material, _MOST_OUTLINED)
    for index, file in enumerate(files):
        # Twice an even share for each, so that the better files have more.
        room = draft.room * 2 // (len(files) - index + 1)
        if lines := _outline(material, file, room - _LABEL_BYTES):
            draft.add(file.path, "", "outline", lines)
        else:
            quote(draft, material, file, min(room, _SMALL_FILE), 1)


def name_leaders(draft: Draft, material: Material, most: int) -> list[Ranked]:
    """Names may take half of the room, though the first may take all."""
    files, kept_back = material.ranking.files[:most], draft.room // 2
    return [
        file
        for file in files
        if file.score >= _FAINT * files[0].score
        and (file is files[0] or draft.room > kept_back)
        and draft.add(file.path, why(file))
    ]


def quote(draft: Draft, material: Material, file: Ranked, room: int, most: int) -> None:
    """Its best chunks in `room` bytes, or all of it if it is small or the task names it."""
    path, room = file.path, room - _LABEL_BYTES
    whole = material.lines(path)
    if size_of(whole) <= (room if path in material.ranking.paths else min(room, _SMALL_FILE)):
        draft.add(path, why(file), "whole", whole)
        return
    # What lies outside every symbol is mostly imports.
    chunks = [chunk for chunk in file.chunks if chunk.symbol or chunk is file.chunks[0]][:most]
    if not chunks and (lines := _outline(material, file, room)):
        draft.add(path, why(file), "outline", lines)
    for index, chunk in enumerate(chunks):
        share = room if chunk is chunks[-1] else max(room * 2 // 3, min(room, _SMALL_FILE))
        if index and share < _LEAST_EXCERPT:
            break
        if lines := material.excerpt(path, chunk.first_line, chunk.last_line, share):
            draft.add(path, why(file), "excerpts", lines)
            room -= size_of(lines)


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

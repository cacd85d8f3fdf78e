"""The `trace` strategy: from a stack trace or a symbol, along its callers and its imports."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from ctxstats.runtime.index import Term
from ctxstats.runtime.packs.draft import Draft
from ctxstats.runtime.packs.material import Material
from ctxstats.runtime.packs.strategies import name_leaders, quote

_MOST_FRAMES = 5
_MOST_SYMBOLS = 2
_MOST_CALLERS = 25
_MOST_NAMED = 3
_MOST_CALLEES = 12
_CHUNKS_SEARCHED = 80
_AROUND_A_BARE_LINE = 5
_CALL = re.compile(r"(?<![\w.:])(?:(\w+)(?:\.|::))?([^\W\d]\w{2,})\(")
_WORD = re.compile(r"[\w-]+")


class Start(NamedTuple):
    path: str
    line: int
    """The one that matters most. 0 if none does."""
    first_line: int
    last_line: int
    name: str
    why: str


def trace(draft: Draft, material: Material) -> None:
    """The ranking's best file always has a place: a fault need not lie on the stack."""
    starts = list(_frames(material)) or list(_symbols(material))
    room = draft.room // 2
    for index, start in enumerate(starts):
        # The innermost has half, the next a quarter, and so on.
        share = room // 2 ** min(index + 1, len(starts) - 1, 3)
        lines = material.excerpt(start.path, start.first_line, start.last_line, share, start.line)
        draft.add(start.path, start.why, "excerpts" if lines else "name", lines)
    best = material.ranking.files[0]
    if best.path not in draft.sections:
        quote(draft, material, best, draft.room // 2, 2)
    for start in starts[:_MOST_SYMBOLS]:
        _add_callees(draft, material, start)
    if material.ranking.frames:
        name_leaders(draft, material, _MOST_NAMED)
    # A stack trace of several frames already tells who called.
    for start in starts if len(material.ranking.frames) < 2 else ():
        _add_callers(draft, material, start)


def _frames(material: Material) -> Iterator[Start]:
    for depth, (path, line, _) in enumerate(material.ranking.frames[:_MOST_FRAMES]):
        why = f"line {line} is {'in' if depth else 'the innermost of'} the stack trace"
        if symbol := material.enclosing(path, line):
            yield Start(path, line, symbol.first_line, symbol.last_line, symbol.name, why)
        else:
            yield Start(path, line, line - _AROUND_A_BARE_LINE, line + _AROUND_A_BARE_LINE, "", why)


def _symbols(material: Material) -> Iterator[Start]:
    for written, chunk in material.ranking.definitions[:_MOST_SYMBOLS]:
        name = re.findall(r"\w+", written)[-1]
        why = f"defines `{written}`"
        yield Start(chunk.path, 0, chunk.first_line, chunk.last_line, name, why)


def _add_callers(draft: Draft, material: Material, start: Start) -> None:
    for path, number in islice(_uses(material, start), _MOST_CALLERS):
        lines = {**material.heading(path, number), **material.excerpt(path, number, number, 999)}
        draft.add(path, f"uses `{start.name}`", "excerpts", lines)


def _uses(material: Material, start: Start) -> Iterator[tuple[str, int]]:
    """One line of each chunk. Only in files that can know the name, since many things share one."""
    if not start.name:
        return
    use = re.compile(rf"(?<!\w){re.escape(start.name)}(?!\w)")
    chunks = material.tree.matching(f"body: {Term(start.name).expression}")
    for chunk in islice(chunks, _CHUNKS_SEARCHED):
        path = chunk.path
        if not (material.may_read(path) and _can_see(material, path, start.path, start.name)):
            continue
        for number, text in enumerate(material.tree.text(chunk).split("\n"), chunk.first_line):
            symbol = material.enclosing(path, number) if use.search(text) else None
            if symbol and symbol.name != start.name and symbol.kind != "section":
                yield path, number
                break


def _add_callees(draft: Draft, material: Material, start: Start) -> None:
    """The signatures of what it calls in the files that it imports."""
    lines = material.lines(start.path)
    text = "\n".join(lines.get(n, "") for n in range(start.first_line, start.last_line + 1))
    for qualifier, name in islice(dict.fromkeys(_CALL.findall(text)), _MOST_CALLEES):
        chunks = islice(material.tree.matching(f"names: {Term(name).expression}"), _MOST_CALLEES)
        for path in dict.fromkeys(chunk.path for chunk in chunks if chunk.path != start.path):
            # A method of a variable is left out, since its type is unknown.
            owner = "" if qualifier == _module_name(path) else qualifier
            symbols = material.outline(path).symbols
            named = (s for s in symbols if s.name == name and s.owner in (owner, qualifier))
            symbol = next(named, None)
            if symbol and material.may_read(path) and _can_see(material, start.path, path, name):
                why = f"defines `{name}`, which `{start.name or start.path}` calls"
                draft.add(path, why, "outline", material.signature(path, symbol))
                break


def _can_see(material: Material, user: str, owner: str, name: str) -> bool:
    """Whether `user` imports the file or the name, or shares a package with it."""
    file = PurePosixPath(owner)
    is_beside = file.suffix in (".go", ".java") and PurePosixPath(user).parent == file.parent
    imports = (set(_WORD.findall(f"{i.module} {i.member}")) for i in material.outline(user).imports)
    # A package may pass on a name from one of its files.
    module, passed_on = _module_name(owner), {name, file.parent.name}
    return user == owner or is_beside or any(module in i or passed_on <= i for i in imports)


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    is_package = file.suffix == ".go" or file.stem in ("__init__", "index", "mod", "lib")
    return file.parent.name if is_package else file.stem

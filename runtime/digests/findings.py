"""The lines of an output that tell of trouble, and which lines are near-repeats of each other."""

import re
from collections import defaultdict

from ctxstats.runtime.digests.vocabulary import (
    CLUES,
    DIAGNOSTIC,
    NAMES_A_FAILURE,
    TIME,
    Sort,
    sort_of,
)
from msgspec import Struct

LEAST_REPEATS = 8

# Outside a log, a number may be all that tells two errors apart, so they fold late.
_LEAST_REPEATED_ERRORS = 50
_EXAMPLES = 3
_HASH = re.compile(rb"(?<![a-z])(?=[a-f-]{0,9}\d)[0-9a-f-]{7,}(?![a-z])")
_QUOTED = re.compile(rb"'[^']*'|`[^`]*`|\xe2\x80\x98.*?\xe2\x80\x99")
_NO_PART_OF_A_SHAPE = b"0123456789 "


class Group(Struct):
    """Lines of one sort and shape. The first stands for those that are not to be `shown`."""

    members: list[int]
    shown: list[int]


def shapes_of(text: str) -> list[bytes]:
    """Each line without its numbers and hashes: near-repeats have one shape."""
    data = text.encode()
    # Taking out hashes is slow, so it is done only where a sample has many.
    middle = len(data) // 2
    if len(_HASH.findall(data, max(middle - 5_000, 0), middle + 5_000)) >= LEAST_REPEATS:
        data = _HASH.sub(b"", data)
    return data.translate(None, _NO_PART_OF_A_SHAPE).split(b"\n")


def sorts_of(lines: list[str], text: str) -> dict[int, Sort]:
    """By index, for the lines that have one. `text` is the same lines, joined."""
    lower = f"\n{text.lower()}\n"
    diagnostics = {found.start() + 1 for found in DIAGNOSTIC.finditer(lower)}
    sorts = {}
    index, position = 0, 1
    for start in sorted(diagnostics | _starts_with_clues(lower)):
        index += lower.count("\n", position, start)
        position = start
        sort = sort_of(lines[index])
        if start in diagnostics and sort is not Sort.WARNING:
            sort = Sort.FAILURE
        if sort:
            sorts[index] = sort
    return sorts


def _starts_with_clues(lower: str) -> set[int]:
    starts = set()
    for clue in CLUES:
        at = lower.find(clue)
        while at >= 0:
            starts.add(lower.rfind("\n", 0, at + 1) + 1)
            at = lower.find(clue, lower.find("\n", at + 1))
    return starts


def groups_of(
    lines: list[str], shapes: list[bytes], sorts: dict[int, Sort]
) -> dict[Sort, list[Group]]:
    alike: defaultdict[tuple[Sort, bytes], list[int]] = defaultdict(list)
    for index, sort in sorts.items():
        shape = _QUOTED.sub(b"", shapes[index]) if sort is Sort.WARNING else shapes[index]
        alike[sort, shape].append(index)
    groups: dict[Sort, list[Group]] = {sort: [] for sort in Sort}
    for (sort, _), members in alike.items():
        groups[sort].append(Group(members, _to_show(lines, sort, members)))
    return groups


def _to_show(lines: list[str], sort: Sort, members: list[int]) -> list[int]:
    by_words: dict[str, int] = {}
    for index in members:
        by_words.setdefault(TIME.sub("", lines[index]), index)
    distinct = list(by_words.values())
    first = lines[members[0]]
    if sort is Sort.FAILURE and NAMES_A_FAILURE.search(first):
        return distinct
    folds_early = sort is Sort.WARNING or TIME.search(first)
    least = LEAST_REPEATS if folds_early else _LEAST_REPEATED_ERRORS
    return distinct if len(distinct) < least else distinct[:_EXAMPLES]

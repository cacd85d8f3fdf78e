"""The digest of line-by-line output. What matters most is given room first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from .sheet import MOST_CHARACTERS, Sheet, clipped
from .surroundings import heading_of, report_at
from .vocabulary import CLUES, DIAGNOSTIC, LOGGED, PASSED, TIME, Sort, is_routine, sort_of

_HEAD, _TAIL = 3, 6
_ROOM_FOR_AN_END = 800
_LEAST_REPEATS = 8
_EXAMPLES = 3
# More of anything than this could never fit, so it is not looked at.
_MOST_CANDIDATES = 400
_SAMPLE = 200
_HASH = re.compile(rb"(?<![a-z])(?=[a-f-]{0,9}\d)[0-9a-f-]{7,}(?![a-z])")


class Digest(Struct, frozen=True):
    body: str
    has_every_failure: bool
    lost_only_repeats: bool


class _Group(Struct):
    """Lines that say the same thing. The first stands for those that are not `shown`."""

    sort: Sort
    members: list[int]
    shown: list[int]


def is_log(lines: list[str]) -> bool:
    sample = [clipped(line) for line in lines[:: len(lines) // _SAMPLE + 1] if line.strip()]
    return 2 * sum(bool(LOGGED.match(line) or is_routine(line)) for line in sample) > len(sample)


def digest(whole_lines: list[str], room_for_others: int) -> Digest:
    lines = list(map(clipped, whole_lines))
    text = "\n".join(lines)
    shapes = _shapes(text)
    sorts = _sorted_lines(lines, text)
    groups = _groups(lines, shapes, sorts)
    sheet = Sheet(lines)
    repeats = _repeats(shapes, sorts)
    _add_ends(sheet, lines, shapes, repeats, groups)
    for sort in (Sort.FAILURE, Sort.SUMMARY):
        _add_headlines(sheet, groups[sort])
    _add_reports(sheet, lines, groups[Sort.FAILURE], MOST_CHARACTERS * 3 // 4)
    for sort in (Sort.MENTION, Sort.WARNING):
        _add_headlines(sheet, groups[sort])
    for sort in (Sort.FAILURE, Sort.WARNING, Sort.MENTION):
        _add_reports(sheet, lines, groups[sort], MOST_CHARACTERS)
    has_all = _add_others(sheet, lines, shapes, sorts, repeats, room_for_others)
    errors = _missing(sheet, groups[Sort.FAILURE] + groups[Sort.MENTION])
    notes = _note(errors, "errors") + _note(_missing(sheet, groups[Sort.WARNING]), "warnings")
    return Digest(sheet.text() + notes, not errors, has_all and lines == whole_lines)


def _shapes(text: str) -> list[bytes]:
    """Each line without its numbers and hashes: near-repeats have one shape."""
    data = text.encode()
    # Looking for hashes is slow, and needless where digits alone tell the lines apart.
    shapes = data.translate(None, b"0123456789 ").split(b"\n")
    if len(set(shapes)) * _LEAST_REPEATS > len(shapes) and len(_HASH.findall(data, 0, 20_000)) > 20:
        return _HASH.sub(b"", data).translate(None, b"0123456789 ").split(b"\n")
    return shapes


def _sorted_lines(lines: list[str], text: str) -> dict[int, Sort]:
    lower = f"\n{text.lower()}\n"
    places = {found.start() + 1 for found in DIAGNOSTIC.finditer(lower)}
    starts = set(places)
    for clue in CLUES:
        at = lower.find(clue)
        while at >= 0:
            starts.add(lower.rfind("\n", 0, at + 1) + 1)
            at = lower.find(clue, lower.find("\n", at + 1))
    sorts = {}
    index, position = 0, 1
    for start in sorted(starts):
        index += lower.count("\n", position, start)
        position = start
        if sort := sort_of(lines[index]) or (start in places and Sort.FAILURE):
            sorts[index] = sort
    return sorts


def _groups(
    lines: list[str], shapes: list[bytes], sorts: dict[int, Sort]
) -> defaultdict[Sort, list[_Group]]:
    """A number may be all that tells two failed tests apart, so only a log's are near-repeats."""
    members: defaultdict[tuple[Sort, str | bytes], list[int]] = defaultdict(list)
    for index, sort in sorts.items():
        line = lines[index]
        is_named = sort is Sort.SUMMARY or (sort is Sort.FAILURE and not TIME.search(line))
        members[sort, line if is_named else shapes[index]].append(index)
    groups: defaultdict[Sort, list[_Group]] = defaultdict(list)
    for (sort, _), indexes in members.items():
        distinct: dict[str, int] = {}
        for index in indexes[:_MOST_CANDIDATES]:
            distinct.setdefault(TIME.sub("", lines[index]), index)
        most = _EXAMPLES if len(distinct) >= _LEAST_REPEATS else _LEAST_REPEATS
        groups[sort].append(_Group(sort, indexes, list(distinct.values())[:most]))
    return groups


def _repeats(shapes: list[bytes], sorts: dict[int, Sort]) -> dict[bytes, int]:
    """Rows of bare numbers are data, however alike."""
    counts = Counter(shapes)
    counts.subtract(shapes[index] for index in sorts)
    return {
        shape: count
        for shape, count in counts.items()
        if count >= _LEAST_REPEATS and shape.lower() != shape.upper()
    }


def _add_ends(
    sheet: Sheet,
    lines: list[str],
    shapes: list[bytes],
    repeats: dict[bytes, int],
    groups: dict[Sort, list[_Group]],
) -> None:
    folded = {g.members[0]: len(g.members) - len(g.shown) for gs in groups.values() for g in gs}
    for order, most in ((range(len(lines))[::-1], _TAIL), (range(len(lines)), _HEAD)):
        room = sheet.size + _ROOM_FOR_AN_END
        for place, index in enumerate(islice((n for n in order if lines[n].strip()), most)):
            if not place or not (shapes[index] in repeats or PASSED.match(lines[index])):
                like = repeats.pop(shapes[index], 1) - 1 if not index else 0
                sheet.add([index], room, like=folded.get(index, like))
                if like:
                    repeats[shapes[index]] = 0


def _add_headlines(sheet: Sheet, groups: list[_Group]) -> None:
    for group in groups[:_MOST_CANDIDATES]:
        sheet.add(group.shown[:1], like=len(group.members) - len(group.shown))
    for group in groups[:_MOST_CANDIDATES]:
        sheet.add(group.shown[1:])


def _add_reports(sheet: Sheet, lines: list[str], groups: list[_Group], room: int) -> None:
    """The same message may come from several places, so its copies' reports count too."""
    seen = set()
    for group in groups[:_MOST_CANDIDATES]:
        if group.members[0] not in sheet:
            continue
        for index in group.members[:_LEAST_REPEATS]:
            report = report_at(lines, index)
            below = tuple(lines[index + 1 : report.stop])
            is_new = len(below) > 1 and below not in seen
            if index == group.members[0] or is_new:
                seen.add(below)
                _add_report(sheet, [*heading_of(lines, index), *report], room)


def _add_report(sheet: Sheet, report: list[int], room: int) -> None:
    """Whole if it fits, or else its two ends, where the cause usually is."""
    if not sheet.add(report, room):
        sheet.add(report[:5] + report[-8:], room)


def _add_others(
    sheet: Sheet,
    lines: list[str],
    shapes: list[bytes],
    sorts: dict[int, Sort],
    repeats: dict[bytes, int],
    room: int,
) -> bool:
    """What is neither trouble nor routine, such as a table or a debugging print. True if all fit."""
    first = dict(zip(reversed(shapes), range(len(shapes) - 1, -1, -1), strict=True))
    for shape in sorted(repeats, key=repeats.__getitem__, reverse=True)[:_MOST_CANDIDATES]:
        if repeats[shape] and not is_routine(lines[first[shape]]):
            sheet.add([first[shape]], room, like=repeats[shape] - 1)

    def others() -> Iterator[int]:
        for index in reversed(range(len(lines))):
            if shapes[index] not in repeats and index not in sorts and lines[index].strip():
                yield index

    return all(is_routine(lines[index]) or sheet.add([index], room) for index in others())


def _missing(sheet: Sheet, groups: list[_Group]) -> list[int]:
    return [
        index
        for group in groups
        for index in (group.shown if group.members[0] in sheet else group.members)
        if index not in sheet
    ]


def _note(missing: list[int], what: str) -> str:
    if not missing:
        return ""
    where = f"lines {min(missing) + 1}-{max(missing) + 1}"
    return f"\n[No room for {len(missing):,} more lines that mention {what}, within {where}]"

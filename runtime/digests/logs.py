"""The digest of line-by-line output. What matters most is given room first."""

from collections import defaultdict
from itertools import islice

from ctxstats.runtime.digests.findings import LEAST_REPEATS, Group, groups_of, shapes_of, sorts_of
from ctxstats.runtime.digests.sheet import MOST_CHARACTERS, Sheet, clipped
from ctxstats.runtime.digests.surroundings import has_report, heading_of, report_at
from ctxstats.runtime.digests.vocabulary import LOGGED, PREFIX, Sort, is_routine
from msgspec import Struct

_HEAD, _TAIL = 3, 6
_ROOM_FOR_AN_END = 800
# More of anything than this could never fit, so it is not looked at.
_MOST_CANDIDATES = 400
_MOST_REPORTS = 40
_SAMPLE = 200
_WIDEST_FAILURE, _MOST_WIDE_FAILURES = 1_500, 2

_Repeats = dict[bytes, list[int]]


class Digest(Struct, frozen=True):
    body: str
    has_every_failure: bool
    lost_only_repeats: bool


def is_log(lines: list[str]) -> bool:
    sample = _unprefixed([clipped(line) for line in _sample(lines)])
    return 2 * sum(bool(LOGGED.match(line) or is_routine(line)) for line in sample) > len(sample)


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[:: len(lines) // _SAMPLE + 1] if line.strip()]


def _unprefixed(lines: list[str]) -> list[str]:
    sample = _sample(lines)
    if 2 * sum(bool(PREFIX.match(line)) for line in sample) <= len(sample):
        return lines
    return PREFIX.sub("", "\n".join(lines)).split("\n")


def digest(whole_lines: list[str], room_for_others: int) -> Digest:
    displayed = list(map(clipped, whole_lines))
    lines = _unprefixed(displayed)
    text = "\n".join(lines)
    shapes = shapes_of(text)
    sorts = sorts_of(lines, text)
    groups = groups_of(lines, shapes, sorts)
    repeats = _repeats(shapes, sorts)
    _uncut(displayed, whole_lines, groups[Sort.FAILURE])
    sheet = Sheet(displayed)
    for alike in (*repeats.values(), *(g.members for each in groups.values() for g in each)):
        sheet.fold(alike)
    _add_ends(sheet, lines, shapes, repeats)
    _add_findings(sheet, lines, groups)
    has_all = _add_others(sheet, lines, shapes, sorts, repeats, room_for_others)
    errors = _missing(sheet, groups[Sort.FAILURE] + groups[Sort.MENTION])
    notes = _note(errors, "errors") + _note(_missing(sheet, groups[Sort.WARNING]), "warnings")
    return Digest(sheet.text() + notes, not errors, has_all and displayed == whole_lines)


def _uncut(displayed: list[str], whole_lines: list[str], failures: list[Group]) -> None:
    """Build tools put a whole chain of causes on one line."""
    firsts = (group.members[0] for group in failures)
    cut = (n for n in firsts if len(displayed[n]) < len(whole_lines[n]) <= _WIDEST_FAILURE)
    for index in islice(cut, _MOST_WIDE_FAILURES):
        displayed[index] = whole_lines[index]


def _repeats(shapes: list[bytes], sorts: dict[int, Sort]) -> _Repeats:
    alike: defaultdict[bytes, list[int]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        if index not in sorts:
            alike[shape].append(index)
    # Rows of bare numbers are data, however alike.
    return {
        shape: indexes
        for shape, indexes in alike.items()
        if len(indexes) >= LEAST_REPEATS and shape.lower() != shape.upper()
    }


def _add_ends(sheet: Sheet, lines: list[str], shapes: list[bytes], repeats: _Repeats) -> None:
    for order, most in ((range(len(lines))[::-1], _TAIL), (range(len(lines)), _HEAD)):
        room = sheet.size + _ROOM_FOR_AN_END
        for place, index in enumerate(islice((n for n in order if lines[n].strip()), most)):
            if not place or not (shapes[index] in repeats or is_routine(lines[index])):
                sheet.add([index], room)


def _add_findings(sheet: Sheet, lines: list[str], groups: dict[Sort, list[Group]]) -> None:
    failures = groups[Sort.FAILURE]
    # However many failures there are, the last summaries and one whole report are among them.
    _add_headlines(sheet, groups[Sort.SUMMARY][-3:])
    first = next((g for g in failures[:_MOST_CANDIDATES] if has_report(lines, g.members[0])), None)
    if first:
        _add_report(sheet, [*report_at(lines, first.members[0])], MOST_CHARACTERS // 2)
    _add_headlines(sheet, failures)
    _add_reports(sheet, lines, failures, MOST_CHARACTERS * 3 // 4)
    for sort in (Sort.MENTION, Sort.SUMMARY, Sort.WARNING):
        _add_headlines(sheet, groups[sort])
    for sort in (Sort.FAILURE, Sort.WARNING, Sort.MENTION):
        _add_reports(sheet, lines, groups[sort], MOST_CHARACTERS)


def _add_headlines(sheet: Sheet, groups: list[Group]) -> None:
    for group in groups[:_MOST_CANDIDATES]:
        sheet.add(group.shown[:1])
    for group in groups[:_MOST_CANDIDATES]:
        for index in group.shown[1:_MOST_CANDIDATES]:
            sheet.add([index])


def _add_reports(sheet: Sheet, lines: list[str], groups: list[Group], room: int) -> None:
    """The same message may come from several places, so its copies' reports count too."""
    seen = set()
    for group in groups[:_MOST_CANDIDATES]:
        if group.members[0] not in sheet:
            continue
        for index in sorted({*group.members[:LEAST_REPEATS], *group.shown[:_MOST_REPORTS]}):
            report = report_at(lines, index)
            below = tuple(lines[index + 1 : report.stop])
            if index == group.members[0] or (len(below) > 1 and below not in seen):
                seen.add(below)
                _add_report(sheet, [*heading_of(lines, index), *report], room)
            elif index in sheet:
                sheet.add(heading_of(lines, index), room)


def _add_report(sheet: Sheet, report: list[int], room: int) -> None:
    """Whole if it fits, or else its two ends, where the cause usually is."""
    if not sheet.add(report, room):
        sheet.add(report[:5] + report[-8:], room)


def _add_others(
    sheet: Sheet,
    lines: list[str],
    shapes: list[bytes],
    sorts: dict[int, Sort],
    repeats: _Repeats,
    room: int,
) -> bool:
    """What is neither trouble nor routine, such as a table or a print. True if all of it fit."""
    for alike in sorted(repeats.values(), key=len, reverse=True)[:_MOST_CANDIDATES]:
        if not is_routine(lines[alike[0]]):
            sheet.add(alike[:1], room)
    others = (
        index
        for index in reversed(range(len(lines)))
        if shapes[index] not in repeats and index not in sorts and lines[index].strip()
    )
    return all(is_routine(lines[index]) or sheet.add([index], room) for index in others)


def _missing(sheet: Sheet, groups: list[Group]) -> list[int]:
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

"""The digest of line-by-line output. What matters most is given room first."""

import re
from collections import defaultdict
from itertools import islice

from ctxstats.runtime.digests.line_patterns import (
    CONTINUATION,
    DIAGNOSTIC,
    KEYWORDS,
    LOG_LINE,
    NAMES_A_FAILURE,
    PASSED,
    PREFIX,
    SECTIONS,
    TIME,
    LineKind,
    classify_line,
    is_routine,
)
from ctxstats.runtime.digests.line_selection import MAX_DIGEST_CHARS, LineSelection, clip_line
from msgspec import Struct

_HEAD_LINES, _TAIL_LINES = 3, 6
_CHARS_PER_END = 800
# More of anything than this could never fit, so it is not looked at.
_MAX_CANDIDATES = 400
_MAX_REPORTS = 40
_SAMPLE_LINES = 200
_MAX_FAILURE_CHARS, _MAX_WIDE_FAILURES = 1_500, 2

_Repeats = dict[bytes, list[int]]

_MIN_REPEATS = 8

# Outside a log, a number may be all that tells two errors apart, so they fold late.
_MIN_REPEATED_ERRORS = 50
_EXAMPLES = 3
_HASH = re.compile(rb"(?<![a-z])(?=[a-f-]{0,9}\d)[0-9a-f-]{7,}(?![a-z])")
_QUOTED = re.compile(rb"'[^']*'|`[^`]*`|\xe2\x80\x98.*?\xe2\x80\x99")
_DIGITS_AND_SPACE = b"0123456789 "

_MAX_LINES_AFTER = 200
_MAX_LINES_BEFORE = 30


class LogDigest(Struct, frozen=True):
    body: str
    has_every_failure: bool
    lost_only_repeats: bool


class _Group(Struct):
    """Lines of one sort and shape. The first stands for those that are not to be `shown`."""

    members: list[int]
    shown: list[int]


def is_log(lines: list[str]) -> bool:
    sample = _strip_prefixes([clip_line(line) for line in _sample(lines)])
    return 2 * sum(bool(LOG_LINE.match(line) or is_routine(line)) for line in sample) > len(sample)


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[:: len(lines) // _SAMPLE_LINES + 1] if line.strip()]


def _strip_prefixes(lines: list[str]) -> list[str]:
    sample = _sample(lines)
    if 2 * sum(bool(PREFIX.match(line)) for line in sample) <= len(sample):
        return lines
    return PREFIX.sub("", "\n".join(lines)).split("\n")


def digest_log(whole_lines: list[str], room_for_others: int) -> LogDigest:
    displayed = list(map(clip_line, whole_lines))
    lines = _strip_prefixes(displayed)
    text = "\n".join(lines)
    shapes = _line_shapes(text)
    sorts = _classify_lines(lines, text)
    groups = _group_lines(lines, shapes, sorts)
    repeats = _find_repeats(shapes, sorts)
    _restore_wide_failures(displayed, whole_lines, groups[LineKind.FAILURE])
    sheet = LineSelection(displayed)
    for alike in (*repeats.values(), *(g.members for each in groups.values() for g in each)):
        sheet.fold(alike)
    _add_ends(sheet, lines, shapes, repeats)
    _add_findings(sheet, lines, groups)
    has_all = _add_others(sheet, lines, shapes, sorts, repeats, room_for_others)
    errors = _missing(sheet, groups[LineKind.FAILURE] + groups[LineKind.MENTION])
    notes = _omission_note(errors, "errors") + _omission_note(
        _missing(sheet, groups[LineKind.WARNING]), "warnings"
    )
    return LogDigest(sheet.text() + notes, not errors, has_all and displayed == whole_lines)


def _restore_wide_failures(
    displayed: list[str], whole_lines: list[str], failures: list[_Group]
) -> None:
    """Build tools put a whole chain of causes on one line."""
    firsts = (group.members[0] for group in failures)
    cut = (n for n in firsts if len(displayed[n]) < len(whole_lines[n]) <= _MAX_FAILURE_CHARS)
    for index in islice(cut, _MAX_WIDE_FAILURES):
        displayed[index] = whole_lines[index]


def _find_repeats(shapes: list[bytes], sorts: dict[int, LineKind]) -> _Repeats:
    alike: defaultdict[bytes, list[int]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        if index not in sorts:
            alike[shape].append(index)
    # Rows of bare numbers are data, however alike.
    return {
        shape: indexes
        for shape, indexes in alike.items()
        if len(indexes) >= _MIN_REPEATS and shape.lower() != shape.upper()
    }


def _add_ends(
    sheet: LineSelection, lines: list[str], shapes: list[bytes], repeats: _Repeats
) -> None:
    for order, most in ((range(len(lines))[::-1], _TAIL_LINES), (range(len(lines)), _HEAD_LINES)):
        room = sheet.size + _CHARS_PER_END
        for place, index in enumerate(islice((n for n in order if lines[n].strip()), most)):
            if not place or not (shapes[index] in repeats or is_routine(lines[index])):
                sheet.add([index], room)


def _add_findings(
    sheet: LineSelection, lines: list[str], groups: dict[LineKind, list[_Group]]
) -> None:
    failures = groups[LineKind.FAILURE]
    # However many failures there are, the last summaries and one whole report are among them.
    _add_headlines(sheet, groups[LineKind.SUMMARY][-3:])
    first = next((g for g in failures[:_MAX_CANDIDATES] if _has_report(lines, g.members[0])), None)
    if first:
        _add_report(sheet, [*_report_range(lines, first.members[0])], MAX_DIGEST_CHARS // 2)
    _add_headlines(sheet, failures)
    _add_reports(sheet, lines, failures, MAX_DIGEST_CHARS * 3 // 4)
    for sort in (LineKind.MENTION, LineKind.SUMMARY, LineKind.WARNING):
        _add_headlines(sheet, groups[sort])
    for sort in (LineKind.FAILURE, LineKind.WARNING, LineKind.MENTION):
        _add_reports(sheet, lines, groups[sort], MAX_DIGEST_CHARS)


def _add_headlines(sheet: LineSelection, groups: list[_Group]) -> None:
    for group in groups[:_MAX_CANDIDATES]:
        sheet.add(group.shown[:1])
    for group in groups[:_MAX_CANDIDATES]:
        for index in group.shown[1:_MAX_CANDIDATES]:
            sheet.add([index])


def _add_reports(sheet: LineSelection, lines: list[str], groups: list[_Group], room: int) -> None:
    """The same message may come from several places, so its copies' reports count too."""
    seen = set()
    for group in groups[:_MAX_CANDIDATES]:
        if group.members[0] not in sheet:
            continue
        for index in sorted({*group.members[:_MIN_REPEATS], *group.shown[:_MAX_REPORTS]}):
            report = _report_range(lines, index)
            below = tuple(lines[index + 1 : report.stop])
            if index == group.members[0] or (len(below) > 1 and below not in seen):
                seen.add(below)
                _add_report(sheet, [*_heading_of(lines, index), *report], room)
            elif index in sheet:
                sheet.add(_heading_of(lines, index), room)


def _add_report(sheet: LineSelection, report: list[int], room: int) -> None:
    """Whole if it fits, or else its two ends, where the cause usually is."""
    if not sheet.add(report, room):
        sheet.add(report[:5] + report[-8:], room)


def _add_others(
    sheet: LineSelection,
    lines: list[str],
    shapes: list[bytes],
    sorts: dict[int, LineKind],
    repeats: _Repeats,
    room: int,
) -> bool:
    """What is neither trouble nor routine, such as a table or a print. True if all of it fit."""
    for alike in sorted(repeats.values(), key=len, reverse=True)[:_MAX_CANDIDATES]:
        if not is_routine(lines[alike[0]]):
            sheet.add(alike[:1], room)
    others = (
        index
        for index in reversed(range(len(lines)))
        if shapes[index] not in repeats and index not in sorts and lines[index].strip()
    )
    return all(is_routine(lines[index]) or sheet.add([index], room) for index in others)


def _missing(sheet: LineSelection, groups: list[_Group]) -> list[int]:
    return [
        index
        for group in groups
        for index in (group.shown if group.members[0] in sheet else group.members)
        if index not in sheet
    ]


def _omission_note(missing: list[int], what: str) -> str:
    if not missing:
        return ""
    where = f"lines {min(missing) + 1}-{max(missing) + 1}"
    return f"\n[No room for {len(missing):,} more lines that mention {what}, within {where}]"


def _line_shapes(text: str) -> list[bytes]:
    """Each line without its numbers and hashes: near-repeats have one shape."""
    data = text.encode()
    # Taking out hashes is slow, so it is done only where a sample has many.
    middle = len(data) // 2
    if len(_HASH.findall(data, max(middle - 5_000, 0), middle + 5_000)) >= _MIN_REPEATS:
        data = _HASH.sub(b"", data)
    return data.translate(None, _DIGITS_AND_SPACE).split(b"\n")


def _classify_lines(lines: list[str], text: str) -> dict[int, LineKind]:
    """By index, for the lines that have one. `text` is the same lines, joined."""
    lower = f"\n{text.lower()}\n"
    diagnostics = {found.start() + 1 for found in DIAGNOSTIC.finditer(lower)}
    sorts = {}
    index, position = 0, 1
    for start in sorted(diagnostics | _lines_with_keywords(lower)):
        index += lower.count("\n", position, start)
        position = start
        sort = classify_line(lines[index])
        if start in diagnostics and sort is not LineKind.WARNING:
            sort = LineKind.FAILURE
        if sort:
            sorts[index] = sort
    return sorts


def _lines_with_keywords(lower: str) -> set[int]:
    starts = set()
    for clue in KEYWORDS:
        at = lower.find(clue)
        while at >= 0:
            starts.add(lower.rfind("\n", 0, at + 1) + 1)
            at = lower.find(clue, lower.find("\n", at + 1))
    return starts


def _group_lines(
    lines: list[str], shapes: list[bytes], sorts: dict[int, LineKind]
) -> dict[LineKind, list[_Group]]:
    alike: defaultdict[tuple[LineKind, bytes], list[int]] = defaultdict(list)
    for index, sort in sorts.items():
        shape = _QUOTED.sub(b"", shapes[index]) if sort is LineKind.WARNING else shapes[index]
        alike[sort, shape].append(index)
    groups: dict[LineKind, list[_Group]] = {sort: [] for sort in LineKind}
    for (sort, _), members in alike.items():
        groups[sort].append(_Group(members, _lines_to_show(lines, sort, members)))
    return groups


def _lines_to_show(lines: list[str], sort: LineKind, members: list[int]) -> list[int]:
    by_words: dict[str, int] = {}
    for index in members:
        by_words.setdefault(TIME.sub("", lines[index]), index)
    distinct = list(by_words.values())
    first = lines[members[0]]
    if sort is LineKind.FAILURE and NAMES_A_FAILURE.search(first):
        return distinct
    folds_early = sort is LineKind.WARNING or TIME.search(first)
    least = _MIN_REPEATS if folds_early else _MIN_REPEATED_ERRORS
    return distinct if len(distinct) < least else distinct[:_EXAMPLES]


def _report_range(lines: list[str], index: int) -> range:
    return range(
        _report_start(lines, index), _section_stop(lines, index) or _report_stop(lines, index)
    )


def _has_report(lines: list[str], index: int) -> bool:
    return _report_range(lines, index).stop > index + 2


def _heading_of(lines: list[str], index: int) -> list[int]:
    """The line that this one is indented under, such as a linter's file name, if there is one."""
    if depth := _indent(lines[index]):
        for above in range(index - 1, max(index - _MAX_LINES_BEFORE, -1), -1):
            if lines[above].strip() and _indent(lines[above]) < depth:
                return [] if is_routine(lines[above]) else [above]
    return []


def _report_start(lines: list[str], index: int) -> int:
    start = index
    if lines[index].lstrip().startswith(("--- FAIL", "not ok")):
        # Go and TAP announce a test, then print its messages, then its result.
        while start > max(index - _MAX_LINES_BEFORE, 0) and _is_detail(lines[start - 1], 0):
            start -= 1
        if start and lines[start - 1].lstrip().startswith(("=== RUN", "# Subtest")):
            start -= 1
    elif index and lines[index - 1].strip() and not is_routine(lines[index - 1]):
        start -= 1
    return start


def _section_stop(lines: list[str], index: int) -> int | None:
    for opening, closing in SECTIONS:
        if opening.match(lines[index]):
            last = min(index + _MAX_LINES_AFTER, len(lines))
            below = range(index + 1, last)
            return next(
                (n for n in below if closing.match(lines[n]) or PASSED.match(lines[n])), last
            )
    return None


def _report_stop(lines: list[str], index: int) -> int:
    depth = _indent(lines[index])
    stop = index + 1
    for after in range(stop, min(index + _MAX_LINES_AFTER, len(lines))):
        if _is_detail(lines[after], depth):
            stop = after + 1
        elif lines[after].strip() or after > stop:
            break
    # One line more, which in a Python traceback is the exception.
    has_more = stop < len(lines) and lines[stop].strip() and not is_routine(lines[stop])
    return stop + 1 if has_more else stop


def _is_detail(line: str, depth: int) -> bool:
    if not line.strip() or is_routine(line) or LOG_LINE.match(line):
        return False
    return _indent(line) > depth or bool(CONTINUATION.match(line))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

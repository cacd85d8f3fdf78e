"""Digest line-by-line output, giving room first to what matters most.

The order is: the first and last lines, summaries, failures with their reports, warnings, and then
any other line that is not routine. A line's *shape* is its text without numbers and hashes, and
lines of one shape are folded into one. A failure's *report* is the lines that belong with it, such
as a traceback or a source excerpt.
"""

import re
from collections import defaultdict
from itertools import islice

from msgspec import Struct

from . import patterns
from .patterns import LineKind, classify_line, is_routine
from .selection import MAX_DIGEST_CHARS, LineSelection, clip_line, indent_of

_HEAD_LINES, _TAIL_LINES = 3, 6
_CHARS_PER_END = 800
_MAX_CANDIDATES = 400  # More of anything than this could never fit, so it is not looked at.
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
    """Lines of one kind and shape. The first stands for those that are not `shown`."""

    members: list[int]
    shown: list[int]


def is_log(lines: list[str]) -> bool:
    """Return whether most of the lines look like log entries or routine progress."""
    sample = _strip_prefixes([clip_line(line) for line in _sample(lines)])
    logged = [line for line in sample if patterns.LOG_LINE.match(line) or is_routine(line)]
    return 2 * len(logged) > len(sample)


def _sample(lines: list[str]) -> list[str]:
    return [line for line in lines[:: len(lines) // _SAMPLE_LINES + 1] if line.strip()]


def _strip_prefixes(lines: list[str]) -> list[str]:
    sample = _sample(lines)
    if 2 * sum(bool(patterns.PREFIX.match(line)) for line in sample) <= len(sample):
        return lines
    return patterns.PREFIX.sub("", "\n".join(lines)).split("\n")


def digest_log(whole_lines: list[str], room_for_others: int) -> LogDigest:
    """Digest the lines. Those that report no problem are added only up to `room_for_others`."""
    displayed = list(map(clip_line, whole_lines))
    lines = _strip_prefixes(displayed)
    text = "\n".join(lines)
    shapes = _line_shapes(text)
    kinds = _classify_lines(lines, text)
    groups = _group_lines(lines, shapes, kinds)
    repeats = _find_repeats(shapes, kinds)
    _unclip_failures(displayed, whole_lines, groups[LineKind.FAILURE])
    chosen = LineSelection(displayed)
    for alike in (*repeats.values(), *(g.members for each in groups.values() for g in each)):
        chosen.fold(alike)
    _add_ends(chosen, lines, shapes, repeats)
    _add_findings(chosen, lines, groups)
    has_all = _add_others(chosen, lines, shapes, kinds, repeats, room_for_others)
    errors = _missing(chosen, groups[LineKind.FAILURE] + groups[LineKind.MENTION])
    warnings = _missing(chosen, groups[LineKind.WARNING])
    notes = _omission_note(errors, "errors") + _omission_note(warnings, "warnings")
    return LogDigest(chosen.text() + notes, not errors, has_all and displayed == whole_lines)


def _unclip_failures(displayed: list[str], whole_lines: list[str], failures: list[_Group]) -> None:
    """Unclip a few long failure lines: build tools put a whole chain of causes on one."""
    firsts = (group.members[0] for group in failures)
    cut = (n for n in firsts if len(displayed[n]) < len(whole_lines[n]) <= _MAX_FAILURE_CHARS)
    for index in islice(cut, _MAX_WIDE_FAILURES):
        displayed[index] = whole_lines[index]


def _find_repeats(shapes: list[bytes], kinds: dict[int, LineKind]) -> _Repeats:
    alike: defaultdict[bytes, list[int]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        if index not in kinds:
            alike[shape].append(index)
    # Rows of bare numbers are data, however alike.
    return {
        shape: indexes
        for shape, indexes in alike.items()
        if len(indexes) >= _MIN_REPEATS and shape.lower() != shape.upper()
    }


def _add_ends(
    chosen: LineSelection, lines: list[str], shapes: list[bytes], repeats: _Repeats
) -> None:
    for order, count in ((range(len(lines))[::-1], _TAIL_LINES), (range(len(lines)), _HEAD_LINES)):
        room = chosen.size + _CHARS_PER_END
        for position, index in enumerate(islice((n for n in order if lines[n].strip()), count)):
            if not position or not (shapes[index] in repeats or is_routine(lines[index])):
                chosen.add([index], room)


def _add_findings(
    chosen: LineSelection, lines: list[str], groups: dict[LineKind, list[_Group]]
) -> None:
    failures = groups[LineKind.FAILURE]
    # However many failures there are, the last summaries and one whole report are among them.
    _add_headlines(chosen, groups[LineKind.SUMMARY][-3:])
    for group in failures[:_MAX_CANDIDATES]:
        report = _report_range(lines, group.members[0])
        if report.stop > group.members[0] + 2:
            _add_report(chosen, [*report], MAX_DIGEST_CHARS // 2)
            break
    _add_headlines(chosen, failures)
    _add_reports(chosen, lines, failures, MAX_DIGEST_CHARS * 3 // 4)
    for kind in (LineKind.MENTION, LineKind.SUMMARY, LineKind.WARNING):
        _add_headlines(chosen, groups[kind])
    for kind in (LineKind.FAILURE, LineKind.WARNING, LineKind.MENTION):
        _add_reports(chosen, lines, groups[kind], MAX_DIGEST_CHARS)


def _add_headlines(chosen: LineSelection, groups: list[_Group]) -> None:
    for group in groups[:_MAX_CANDIDATES]:
        chosen.add(group.shown[:1])
    for group in groups[:_MAX_CANDIDATES]:
        for index in group.shown[1:_MAX_CANDIDATES]:
            chosen.add([index])


def _add_reports(chosen: LineSelection, lines: list[str], groups: list[_Group], room: int) -> None:
    """Add the reports of failures that are shown, and of their repeats if those differ."""
    seen = set()
    for group in groups[:_MAX_CANDIDATES]:
        if group.members[0] not in chosen:
            continue
        for index in sorted({*group.members[:_MIN_REPEATS], *group.shown[:_MAX_REPORTS]}):
            report = _report_range(lines, index)
            below = tuple(lines[index + 1 : report.stop])
            if index == group.members[0] or (len(below) > 1 and below not in seen):
                seen.add(below)
                _add_report(chosen, [*_heading_of(lines, index), *report], room)
            elif index in chosen:
                chosen.add(_heading_of(lines, index), room)


def _add_report(chosen: LineSelection, report: list[int], room: int) -> None:
    """Add a report whole if it fits, or else its two ends, where the cause usually is."""
    if not chosen.add(report, room):
        chosen.add(report[:5] + report[-8:], room)


def _add_others(
    chosen: LineSelection,
    lines: list[str],
    shapes: list[bytes],
    kinds: dict[int, LineKind],
    repeats: _Repeats,
    room: int,
) -> bool:
    """Add the lines that are neither problems nor routine. Return whether all of them fit."""
    for alike in sorted(repeats.values(), key=len, reverse=True)[:_MAX_CANDIDATES]:
        if not is_routine(lines[alike[0]]):
            chosen.add(alike[:1], room)
    others = (
        index
        for index in reversed(range(len(lines)))
        if shapes[index] not in repeats and index not in kinds and lines[index].strip()
    )
    return all(is_routine(lines[index]) or chosen.add([index], room) for index in others)


def _missing(chosen: LineSelection, groups: list[_Group]) -> list[int]:
    return [
        index
        for group in groups
        for index in (group.shown if group.members[0] in chosen else group.members)
        if index not in chosen
    ]


def _omission_note(missing: list[int], what: str) -> str:
    if not missing:
        return ""
    where = f"lines {min(missing) + 1}-{max(missing) + 1}"
    return f"\n[No room for {len(missing):,} more lines that mention {what}, within {where}]"


def _line_shapes(text: str) -> list[bytes]:
    """Return each line without its numbers and hashes, so that near-repeats are equal."""
    data = text.encode()
    # Taking out hashes is slow, so it is done only where a sample has many.
    middle = len(data) // 2
    if len(_HASH.findall(data, max(middle - 5_000, 0), middle + 5_000)) >= _MIN_REPEATS:
        data = _HASH.sub(b"", data)
    return data.translate(None, _DIGITS_AND_SPACE).split(b"\n")


def _classify_lines(lines: list[str], text: str) -> dict[int, LineKind]:
    """Return the kind of each line that has one, by index. `text` is the lines joined."""
    lower = f"\n{text.lower()}\n"
    diagnostics = {found.start() + 1 for found in patterns.DIAGNOSTIC.finditer(lower)}
    kinds = {}
    index, position = 0, 1
    for start in sorted(diagnostics | _keyword_line_starts(lower)):
        index += lower.count("\n", position, start)
        position = start
        kind = classify_line(lines[index])
        if start in diagnostics and kind is not LineKind.WARNING:
            kind = LineKind.FAILURE
        if kind:
            kinds[index] = kind
    return kinds


def _keyword_line_starts(lower: str) -> set[int]:
    starts = set()
    for keyword in patterns.KEYWORDS:
        at = lower.find(keyword)
        while at >= 0:
            starts.add(lower.rfind("\n", 0, at + 1) + 1)
            at = lower.find(keyword, lower.find("\n", at + 1))
    return starts


def _group_lines(
    lines: list[str], shapes: list[bytes], kinds: dict[int, LineKind]
) -> dict[LineKind, list[_Group]]:
    alike: defaultdict[tuple[LineKind, bytes], list[int]] = defaultdict(list)
    for index, kind in kinds.items():
        shape = _QUOTED.sub(b"", shapes[index]) if kind is LineKind.WARNING else shapes[index]
        alike[kind, shape].append(index)
    groups: dict[LineKind, list[_Group]] = {kind: [] for kind in LineKind}
    for (kind, _), members in alike.items():
        groups[kind].append(_Group(members, _lines_to_show(lines, kind, members)))
    return groups


def _lines_to_show(lines: list[str], kind: LineKind, members: list[int]) -> list[int]:
    """Return the members to show: every failed test, but only a few of a long run."""
    by_words: dict[str, int] = {}
    for index in members:
        by_words.setdefault(patterns.TIME.sub("", lines[index]), index)
    distinct = list(by_words.values())
    first = lines[members[0]]
    if kind is LineKind.FAILURE and patterns.NAMES_A_FAILURE.search(first):
        return distinct
    folds_early = kind is LineKind.WARNING or patterns.TIME.search(first)
    least = _MIN_REPEATS if folds_early else _MIN_REPEATED_ERRORS
    return distinct if len(distinct) < least else distinct[:_EXAMPLES]


def _report_range(lines: list[str], index: int) -> range:
    return range(_start_of(lines, index), _section_end(lines, index) or _end_of(lines, index))


def _heading_of(lines: list[str], index: int) -> list[int]:
    """Return the line that this one is indented under, such as a linter's file name, if any."""
    if depth := indent_of(lines[index]):
        for above in range(index - 1, max(index - _MAX_LINES_BEFORE, -1), -1):
            if lines[above].strip() and indent_of(lines[above]) < depth:
                return [] if is_routine(lines[above]) else [above]
    return []


def _start_of(lines: list[str], index: int) -> int:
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


def _section_end(lines: list[str], index: int) -> int | None:
    for opening, closing in patterns.SECTIONS:
        if opening.match(lines[index]):
            below = range(index + 1, min(index + _MAX_LINES_AFTER, len(lines)))
            ends = (n for n in below if closing.match(lines[n]) or patterns.PASSED.match(lines[n]))
            return next(ends, below.stop)
    return None


def _end_of(lines: list[str], index: int) -> int:
    depth = indent_of(lines[index])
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
    if not line.strip() or is_routine(line) or patterns.LOG_LINE.match(line):
        return False
    return indent_of(line) > depth or bool(patterns.CONTINUATION.match(line))

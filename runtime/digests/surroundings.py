"""The lines that belong with an error: its traceback, its source excerpt, its heading."""

from ctxstats.runtime.digests.vocabulary import CONTINUATION, LOGGED, PASSED, SECTIONS, is_routine

_MOST_AFTER = 200
_MOST_BEFORE = 30


def report_at(lines: list[str], index: int) -> range:
    return range(_start(lines, index), _section_stop(lines, index) or _stop(lines, index))


def has_report(lines: list[str], index: int) -> bool:
    return report_at(lines, index).stop > index + 2


def heading_of(lines: list[str], index: int) -> list[int]:
    """The line that this one is indented under, such as a linter's file name, if there is one."""
    if depth := _depth(lines[index]):
        for above in range(index - 1, max(index - _MOST_BEFORE, -1), -1):
            if lines[above].strip() and _depth(lines[above]) < depth:
                return [] if is_routine(lines[above]) else [above]
    return []


def _start(lines: list[str], index: int) -> int:
    start = index
    if lines[index].lstrip().startswith(("--- FAIL", "not ok")):
        # Go and TAP announce a test, then print its messages, then its result.
        while start > max(index - _MOST_BEFORE, 0) and _is_detail(lines[start - 1], 0):
            start -= 1
        if start and lines[start - 1].lstrip().startswith(("=== RUN", "# Subtest")):
            start -= 1
    elif index and lines[index - 1].strip() and not is_routine(lines[index - 1]):
        start -= 1
    return start


def _section_stop(lines: list[str], index: int) -> int | None:
    for opening, closing in SECTIONS:
        if opening.match(lines[index]):
            last = min(index + _MOST_AFTER, len(lines))
            below = range(index + 1, last)
            return next(
                (n for n in below if closing.match(lines[n]) or PASSED.match(lines[n])), last
            )
    return None


def _stop(lines: list[str], index: int) -> int:
    depth = _depth(lines[index])
    stop = index + 1
    for after in range(stop, min(index + _MOST_AFTER, len(lines))):
        if _is_detail(lines[after], depth):
            stop = after + 1
        elif lines[after].strip() or after > stop:
            break
    # One line more, which in a Python traceback is the exception.
    has_more = stop < len(lines) and lines[stop].strip() and not is_routine(lines[stop])
    return stop + 1 if has_more else stop


def _is_detail(line: str, depth: int) -> bool:
    if not line.strip() or is_routine(line) or LOGGED.match(line):
        return False
    return _depth(line) > depth or bool(CONTINUATION.match(line))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())

"""Shorten text to what is worth keeping. It is redacted whole first, so no cut hides a secret."""

import re
from collections.abc import Iterator

from .redaction import redact

GAP = "…"

_BUDGET = 2048
_FAILED_BUDGET = 4096
_LINE_LIMIT = 200
_SHORT_MESSAGE = 1000
# How many characters of a line are read, and how many lines for each hint.
_LINE_SAMPLE = 400
_LINES_PER_HINT = 60

_Part = tuple[int, int]

_MAX_WORD_LENGTH = 128
_IN_WORD = re.compile(r"""[^\s"'`]""")
_FIRST_WORD = re.compile(rf"""[^\s"'`]{{1,{_MAX_WORD_LENGTH}}}+(?=[\s"'`])""")

# Plain searches find the few lines that the patterns below are then tried on. A hint lacks its
# first letter where that may be a capital.
_MAIN_HINTS = ("rror", "ERR", "FAIL", "xception")
_HINTS = (
    *_MAIN_HINTS,
    *("ailed", "anic", "atal", "not ok", ".go:", "not found", "No such", "denied", "●"),
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_WRAPPER = re.compile(r"</?tool_use_error>")
_BOILERPLATE = re.compile(
    r"(?:Error: )?(?:Exit code|Process exited with code|exit status|Wall time|Chunk ID)\b"
    r"|Output:$|Original token count|\W*$"
)

_COMPILER_ERROR = re.compile(
    r"\S+(?:[:(]\d[\d:,)]{0,16}+| :) ?(?:- )?(?:fatal )?error\b|error(?:\[[\w-]+\]| TS\d+):"
    r"|\S+\.go:\d+:\d+: |\[ERROR\] \S+:\[\d"
)
_FAILED_TEST = re.compile(
    r"FAILED \S+::|ERROR \S+\.py\S* - |--- FAIL: |(?:FAIL|ERROR): test|not ok \d|● .* › "
    r"|test \S+ \.\.\. FAILED|FAIL +\S+ > "
)
_EXCEPTION = re.compile(
    r"(?:E +|Uncaught |Caused by: )?(?:[\w.]*(?:Error|Exception))(?: \[\w+\])?(?::|$)"
    r"|Exception in thread |panic: |thread '.*panicked"
)
_ERROR = re.compile(
    r"(?i:(?:[^\s:]+:? ){0,3}\[?(?:error|fatal)(?::|\]))|(?:\S+ ){0,3}(?:ERROR|FAIL|FAILED)\b"
    r"|npm (?:ERR!|error) (?!code)|● "
    r"|.*(?:command not found|: not found|No such file or directory|[Pp]ermission denied)"
)
_VAGUE_FAILURE = re.compile(r"(?i).*\b(?:error|failed|not found|denied)\b")
# From the most specific to the least.
_ERROR_KINDS = (_COMPILER_ERROR, _FAILED_TEST, _EXCEPTION, _ERROR)

_TRACEBACK = "Traceback (most recent call last):"
_LINE = re.compile(r".+")
_UNINDENTED_LINE = re.compile(r"\n(?=\S)")


def excerpt(text: str, *, failed: bool) -> str:
    """Redact a result, and shorten it."""
    return shorten_result(redact(text), failed=failed)


def clip(text: str, limit: int) -> str:
    """Redact a prompt or command, and shorten it."""
    return shorten(redact(text), limit)


def shorten_result(text: str, *, failed: bool) -> str:
    """Keep a result's start, end and error lines, in about 2 KB, or 4 KB if it failed."""
    budget = _in_characters(_FAILED_BUDGET if failed else _BUDGET, text)
    if len(text) <= budget:
        return text
    edge = budget // 4
    # Most results did not fail, and each hint costs a pass over the text.
    lines = _hinted_lines(text, _HINTS if failed else _MAIN_HINTS, edge, len(text) - edge)
    errors, room = [], budget // 2
    for start, end in _errors(lines, _ERROR_KINDS):
        if (room := room - (end - start + len(GAP) + 2)) < 0:
            break
        errors.append((start, end))
    edge = (budget - sum(end - start for start, end in errors)) // 2
    parts = _joined([_head(text, edge), *errors, _tail(text, edge)])
    return f"\n{GAP}\n".join(whole_words(text, *part) for part in parts)


def shorten(text: str, limit: int) -> str:
    """Keep the start and end of a text, in about `limit` characters."""
    if len(text) <= limit:
        return text
    gap = f"\n{GAP}\n" if "\n" in text else f" {GAP} "
    room = max(limit - len(gap), 0)
    tail = room // 3
    return whole_words(text, 0, room - tail) + gap + whole_words(text, len(text) - tail, len(text))


def whole_words(text: str, start: int, end: int) -> str:
    """Return `text[start:end]`, less any word that an edge cuts: it may be part of a secret."""
    part = text[start:end]
    if start and _IN_WORD.match(text, start - 1) and (word := _FIRST_WORD.match(part)):
        part = part[word.end() :]
    backwards = part[-_MAX_WORD_LENGTH - 1 :][::-1]
    if _IN_WORD.match(text, end) and (word := _FIRST_WORD.match(backwards)):
        part = part[: len(part) - word.end()]
    return part


def error_line(text: str) -> str | None:
    """Return the line of a failed command's output that best names the failure, redacted."""
    text = redact(text)
    part = _best_error(text) or _likeliest_line(text)
    if part is None:
        return None
    line = _strip_markup(text[part[0] : part[1]])
    return line if len(line) <= _LINE_LIMIT else line[: _LINE_LIMIT - 1] + GAP


def _in_characters(size: int, text: str) -> int:
    """Return how many characters of this text fit in about `size` bytes."""
    if text.isascii():
        return size
    sample = text[:size]
    return size * len(sample) // len(sample.encode(errors="replace"))


def _head(text: str, size: int) -> _Part:
    line_end = text.rfind("\n", size // 2, size + 1)
    return 0, line_end if line_end >= 0 else size


def _tail(text: str, size: int) -> _Part:
    start = len(text) - size
    line_end = text.find("\n", start - 1, start + size // 2)
    return line_end + 1 if line_end >= 0 else start, len(text)


def _joined(parts: list[_Part]) -> list[_Part]:
    """Sort the parts, and join those with no more than a line break between them."""
    joined: list[_Part] = []
    for start, end in sorted(parts):
        if joined and start <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _best_error(text: str) -> _Part | None:
    lines = _hinted_lines(text, _HINTS, 0, len(text))
    return (
        next(_errors(lines, (_COMPILER_ERROR, _FAILED_TEST)), None)
        or _last_exception(text)
        or next(_errors(lines, (_EXCEPTION, _ERROR, _VAGUE_FAILURE)), None)
    )


def _errors(lines: dict[str, _Part], kinds: tuple[re.Pattern[str], ...]) -> Iterator[_Part]:
    left = dict(lines)
    for kind in kinds:
        for line in list(filter(kind.match, left)):
            yield left.pop(line)


def _hinted_lines(text: str, hints: tuple[str, ...], start: int, end: int) -> dict[str, _Part]:
    """Map each distinct line that may name an error to where it first stands, in order."""
    parts = {part for hint in hints for part in _lines_with(hint, text, start, end)}
    lines: dict[str, _Part] = {}
    for first, last in sorted(parts):
        line = _strip_markup(text[first:last])
        if not _BOILERPLATE.match(line):
            lines.setdefault(line, (first, last))
    return lines


def _lines_with(hint: str, text: str, start: int, end: int) -> Iterator[_Part]:
    for _ in range(_LINES_PER_HINT):
        found = text.find(hint, start, end)
        if found < 0:
            return
        yield _line_from(text, text.rfind("\n", 0, found) + 1)
        start = text.find("\n", found, end)
        if start < 0:
            return


def _line_from(text: str, start: int) -> _Part:
    end = text.find("\n", start, start + _LINE_SAMPLE)
    return start, end if end >= 0 else min(start + _LINE_SAMPLE, len(text))


def _last_exception(text: str) -> _Part | None:
    """Find the exception of the last Python traceback: it is the one that ended the program."""
    start = text.rfind(_TRACEBACK)
    found = _UNINDENTED_LINE.search(text, start) if start >= 0 else None
    return _line_from(text, found.end()) if found else None


def _likeliest_line(text: str) -> _Part | None:
    """Pick a line when none looks like an error: a short message's first, or a long log's last."""
    start = max(len(text) - _FAILED_BUDGET, 0)
    lines = [match.span() for match in _LINE.finditer(text, start)]
    for first, last in lines if len(text) <= _SHORT_MESSAGE else reversed(lines):
        if not _BOILERPLATE.match(_strip_markup(text[first:last])):
            return first, min(last, first + _LINE_SAMPLE)
    return None


def _strip_markup(line: str) -> str:
    return _WRAPPER.sub("", _COLOUR.sub("", line)).strip()

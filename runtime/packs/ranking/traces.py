"""Finding the frames of stack traces, and compilers' places, in a task."""

import re

from ctxstats.runtime.packs.ranking.model import Frame

_PATH = r"(?<![\w./@~+-])(?P<path>[\w./@~+-]{1,300}\.[A-Za-z]\w{0,5})"
_LINE = r"(?P<line>\d{1,7})"
_JAVA = re.compile(rf"\bat (?:\S+/)?(?P<owner>[\w.$]+)\.(?P<name>[\w$<>]+)\({_PATH}:{_LINE}\)")
# These print the innermost call last: Python, IPython and pytest.
_OUTERMOST_FIRST = [
    re.compile(rf'File "(?P<path>[^"]+)", line {_LINE}(?:, in (?P<name>\w+))?'),
    re.compile(rf"{_PATH}(?::{_LINE}[:,]?)? in (?:\w+\.)*(?P<name>\w+)(?:\(|$)"),
    re.compile(rf"^(?P<path>\S+\.py):{_LINE}:(?: \w*)?$"),
]
_JAVASCRIPT = re.compile(rf"\bat (?:async |new )?(?:\S+\.)?(?P<name>[\w$]+) \(\S*?{_PATH}:{_LINE}")
_PLACE = re.compile(rf"{_PATH}[:(]{_LINE}\b")
# Go and Rust name the function on the line before its place.
_CALL = re.compile(r"(?:\.(\w+)\([^()]*\)|::(\w+?)(?:::h[0-9a-f]{16})?)$")
_LONGEST_LINE = 500


def frames_in(text: str) -> list[Frame]:
    """The innermost first."""
    rising: list[Frame] = []
    falling: list[Frame] = []
    above = ""
    for whole in text.splitlines():
        line = whole[:_LONGEST_LINE].strip().replace("\\", "/")
        if found := _JAVA.search(line):
            package = found["owner"].split(".")[:-1]
            falling.append(_frame(found)._replace(path="/".join([*package, found["path"]])))
        elif found := next(filter(None, (each.search(line) for each in _OUTERMOST_FIRST)), None):
            rising.append(_frame(found))
        elif found := _JAVASCRIPT.search(line):
            falling.append(_frame(found))
        elif found := _PLACE.search(line):
            call = _CALL.search(above)
            falling.append(_frame(found)._replace(function=call[1] or call[2] if call else ""))
        above = line
    return list(dict.fromkeys(rising[::-1] + falling))


def _frame(found: re.Match[str]) -> Frame:
    return Frame(found["path"], int(found["line"] or 0), found.groupdict().get("name") or "")

"""Parse a task into its words, names, paths, error messages and stack frames.

Stack traces are read as Python, pytest, IPython, Node, Go, Rust and Java print them, and so is a
compiler's `path:line`. vocabulary.toml has the stop words, and the roles of files.
"""

import math
import re
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ...core.userfiles import read_toml
from ..index.terms import Term
from .code_names import mentions

# Of a longer task, the start says what is wanted and the end has the error.
_HEAD_CHARS, _TAIL_CHARS = 8_000, 4_000
_MAX_TITLE_CHARS = 200
_MAX_WORDS = 120
_MAX_NAMES = 40
_MAX_PATHS = 60
_MAX_MESSAGES = 12
_MESSAGE_WORDS = 4
_TITLE_BONUS = 2

_IDENTIFIER = re.compile(r"(?<!\w)[^\W\d]\w{1,59}(?!\w)")
_CJK_PAIRS = re.compile("(?=([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}))")
_PATH = re.compile(r"[\w.@+/-]{3,300}")
_MESSAGE = re.compile(r"(?:Error|Exception|Warning|\berror|\bpanic)\]?: (.{12,200})")
_COMMENT = re.compile(r"<!--.{0,1000}?-->", re.DOTALL)

_FILE = r"(?<![\w./@~+-])(?P<path>[\w./@~+-]{1,300}\.[A-Za-z]\w{0,5})"
_LINE = r"(?P<line>\d{1,7})"
_JAVA = re.compile(rf"\bat (?:\S+/)?(?P<owner>[\w.$]+)\.(?P<name>[\w$<>]+)\({_FILE}:{_LINE}\)")
# These print the innermost call last: Python, IPython and pytest.
_OUTERMOST_FIRST = [
    re.compile(rf'File "(?P<path>[^"]+)", line {_LINE}(?:, in (?P<name>\w+))?'),
    re.compile(rf"{_FILE}(?::{_LINE}[:,]?)? in (?:\w+\.)*(?P<name>\w+)(?:\(|$)"),
    re.compile(rf"^(?P<path>\S+\.py):{_LINE}:(?: \w*)?$"),
]
_JAVASCRIPT = re.compile(rf"\bat (?:async |new )?(?:\S+\.)?(?P<name>[\w$]+) \(\S*?{_FILE}:{_LINE}")
_FILE_AND_LINE = re.compile(rf"{_FILE}[:(]{_LINE}\b")
# Go and Rust name the function on the line before its place.
_CALL = re.compile(r"(?:\.(\w+)\([^()]*\)|::(\w+?)(?:::h[0-9a-f]{16})?)$")
_MAX_LINE_CHARS = 500


class Frame(NamedTuple):
    path: str  # The path as the task wrote it or, in a `Ranking`, from the project's top folder.
    line: int
    function: str = ""


class ParsedTask(NamedTuple):
    title: str
    """The first line."""
    words: dict[str, float]
    """Whole identifiers and their parts, each with its weight, the heaviest first."""
    title_words: frozenset[str]
    names: dict[str, float]
    """The dotted names that may be symbols or modules, such as `Cart.total`, with weights."""
    paths: list[str]
    """The words that may be paths, except those of the stack frames."""
    messages: list[str]
    """Runs of words from error messages."""
    frames: list[Frame]  # Innermost first.


class _Role(Struct, frozen=True):
    path: str
    asked_by: frozenset[str]


class _Vocabulary(Struct, frozen=True):
    fillers: str
    roles: dict[str, _Role]


def parse_task(task: str) -> ParsedTask:
    if len(task) > _HEAD_CHARS + _TAIL_CHARS:
        task = f"{task[:_HEAD_CHARS]}\n{task[-_TAIL_CHARS:]}"
    task = task.encode(errors="replace").decode().replace("\0", " ")
    text = _COMMENT.sub(" ", task).strip("\ufeff \t\r\n")
    title = text.partition("\n")[0][:_MAX_TITLE_CHARS]
    frames, title_words = _stack_frames(text), frozenset(_words(title))
    words = _weigh(_words(text), title_words, _MAX_WORDS)
    names = _names(text, title)
    paths, messages = _paths(text, frames), _messages(text)
    return ParsedTask(title, words, title_words, names, paths, messages, frames)


def _weigh(found: list[str], in_title: frozenset[str], limit: int) -> dict[str, float]:
    weights = {
        word: 1 + math.log(count) / 2 + _TITLE_BONUS * (word in in_title)
        for word, count in Counter(found).items()
    }
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:limit])


def _words(text: str) -> list[str]:
    # Scripts without spaces are looked for by each pair of characters.
    words: list[str] = _CJK_PAIRS.findall(text)
    for identifier in _IDENTIFIER.findall(_CJK_PAIRS.sub(" ", text) if words else text):
        parts = Term(identifier).words
        words += [part.lower() for part in parts]
        if len(parts) > 1:
            words.append(identifier.strip("_"))
    return [word for word in words if len(word) > 1 and word not in _stop_words()]


def _names(text: str, title: str) -> dict[str, float]:
    """Weigh the names of code. A plain word of the title counts if it is code elsewhere."""
    names = [name for name, is_code in mentions(text, _stop_words()) if is_code]
    in_title = frozenset(name for name, _ in mentions(title, _stop_words()))
    return _weigh(names, in_title, _MAX_NAMES)


def _paths(text: str, frames: list[Frame]) -> list[str]:
    framed = {frame.path.rpartition("/")[2] for frame in frames}
    found = (word.rstrip(".").lstrip("@") for word in _PATH.findall(text.replace("\\", "/")))
    paths = (word for word in found if "/" in word or "." in word or word.endswith("file"))
    apart = [path for path in dict.fromkeys(paths) if path.rpartition("/")[2] not in framed]
    return sorted(apart, key=lambda path: "/" not in path)[:_MAX_PATHS]


def _messages(text: str) -> list[str]:
    """Return short runs of words, since the code has placeholders where a message has values."""
    runs = []
    for message in reversed(_MESSAGE.findall(text)):
        words = re.findall(r"[^\W_]+", message)
        starts = range(0, len(words) - _MESSAGE_WORDS + 1, 2)
        runs += [" ".join(words[start : start + _MESSAGE_WORDS]) for start in starts]
    return list(dict.fromkeys(runs))[:_MAX_MESSAGES]


def _stack_frames(text: str) -> list[Frame]:
    outer_first: list[Frame] = []
    inner_first: list[Frame] = []
    above = ""
    for whole in text.splitlines():
        line = whole[:_MAX_LINE_CHARS].strip().replace("\\", "/")
        if found := _JAVA.search(line):
            package = found["owner"].split(".")[:-1]
            inner_first.append(_frame(found)._replace(path="/".join([*package, found["path"]])))
        elif found := next(filter(None, (each.search(line) for each in _OUTERMOST_FIRST)), None):
            outer_first.append(_frame(found))
        elif found := _JAVASCRIPT.search(line):
            inner_first.append(_frame(found))
        elif found := _FILE_AND_LINE.search(line):
            call = _CALL.search(above)
            inner_first.append(_frame(found)._replace(function=call[1] or call[2] if call else ""))
        above = line
    return list(dict.fromkeys(outer_first[::-1] + inner_first))


def _frame(found: re.Match[str]) -> Frame:
    return Frame(found["path"], int(found["line"] or 0), found.groupdict().get("name") or "")


@cache
def _vocabulary() -> _Vocabulary:
    return read_toml(Path(__file__).with_name("vocabulary.toml"), _Vocabulary)


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(_vocabulary().fillers.split())


@lru_cache(maxsize=10_000)
def role_of(path: str) -> str:
    """Return what a file is for: `source`, or a role in vocabulary.toml such as `test`."""
    roles = _vocabulary().roles.items()
    return next((name for name, role in roles if re.search(role.path, path)), "source")


def roles_asked_for(title: str) -> set[str]:
    words = re.findall(r"\w+", title.lower())
    return {name for name, role in _vocabulary().roles.items() if role.asked_by.intersection(words)}

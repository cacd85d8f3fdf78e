"""What a task says: its words, names, paths, messages and stack frames. It needs no index."""

import math
import re
from collections import Counter
from typing import NamedTuple

from ctxstats.runtime.index import Term
from ctxstats.runtime.packs.ranking.model import Frame
from ctxstats.runtime.packs.ranking.traces import frames_in
from ctxstats.runtime.packs.ranking.vocabulary import fillers

# Of a longer task, the start says what is wanted and the end has the error.
_HEAD, _TAIL = 8_000, 4_000
_LONGEST_TITLE = 200
_MOST_WORDS = 120
_MOST_NAMES = 40
_MOST_PATHS = 60
_MOST_MESSAGES = 12
_MESSAGE_WORDS = 4
_TITLE_BONUS = 2

_IDENTIFIER = re.compile(r"(?<!\w)[^\W\d]\w{1,59}(?!\w)")
_UNSPACED = re.compile("(?=([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}))")
_DOTTED = re.compile(r"(?<!\w)[A-Za-z_]\w{0,59}(?:(?:\.|::|#)[A-Za-z_]\w{0,59}){0,8}", re.ASCII)
_CODE_LIKE = re.compile(r"[_.:#]|.[A-Z]|[a-z]\d")
_PATH = re.compile(r"[\w.@+/-]{3,300}")
_MESSAGE = re.compile(r"(?:Error|Exception|Warning|\berror|\bpanic)\]?: (.{12,200})")
_COMMENT = re.compile(r"<!--.{0,1000}?-->", re.DOTALL)


class Reading(NamedTuple):
    title: str
    """Its first line."""
    words: dict[str, float]
    """Whole identifiers and their parts, each with its weight, the heaviest first."""
    title_words: frozenset[str]
    names: dict[str, float]
    """What may be a symbol or a module, dotted: `Cart.total`."""
    paths: list[str]
    """What may be a path. Those of the frames are not among them."""
    messages: list[str]
    """Runs of words from error messages."""
    frames: list[Frame]


def read(task: str) -> Reading:
    if len(task) > _HEAD + _TAIL:
        task = f"{task[:_HEAD]}\n{task[-_TAIL:]}"
    task = task.encode(errors="replace").decode().replace("\0", " ")
    text = _COMMENT.sub(" ", task).strip("\ufeff \t\r\n")
    title = text.partition("\n")[0][:_LONGEST_TITLE]
    frames, title_words = frames_in(text), frozenset(_words(title))
    return Reading(
        title,
        _weighed(_words(text), title_words, _MOST_WORDS),
        title_words,
        _weighed(_names(text, title), frozenset(_names(title, title)), _MOST_NAMES),
        _paths(text, frames),
        _messages(text),
        frames,
    )


def _weighed(found: list[str], in_title: frozenset[str], most: int) -> dict[str, float]:
    weights = {
        word: 1 + math.log(count) / 2 + _TITLE_BONUS * (word in in_title)
        for word, count in Counter(found).items()
    }
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:most])


def _words(text: str) -> list[str]:
    # Scripts without spaces are looked for by each pair of characters.
    words: list[str] = _UNSPACED.findall(text)
    for identifier in _IDENTIFIER.findall(_UNSPACED.sub(" ", text) if words else text):
        parts = Term(identifier).words
        words += [part.lower() for part in parts]
        if len(parts) > 1:
            words.append(identifier.strip("_"))
    return [word for word in words if len(word) > 1 and word not in fillers()]


def _names(text: str, title: str) -> list[str]:
    """A plain word counts only where it is called, quoted as code, capitalised or in the title."""
    names = []
    for found in _DOTTED.finditer(text):
        name, before = found[0], text[found.start() - 1 : found.start()]
        is_marked = before in ("`", ".") or text.startswith("(", found.end())
        is_word = name[0].isupper() or found.end() <= len(title)
        if is_marked or _CODE_LIKE.search(name) or (is_word and name.lower() not in fillers()):
            names.append(re.sub("::|#", ".", name).removeprefix("self.").removeprefix("this."))
    return [name for name in names if len(name.strip("_")) > 1]


def _paths(text: str, frames: list[Frame]) -> list[str]:
    framed = {frame.path.rpartition("/")[2] for frame in frames}
    found = (word.rstrip(".").lstrip("@") for word in _PATH.findall(text.replace("\\", "/")))
    paths = (word for word in found if "/" in word or "." in word or word.endswith("file"))
    apart = [path for path in dict.fromkeys(paths) if path.rpartition("/")[2] not in framed]
    return sorted(apart, key=lambda path: "/" not in path)[:_MOST_PATHS]


def _messages(text: str) -> list[str]:
    """In runs, since the code has placeholders where a message has values."""
    runs = []
    for message in reversed(_MESSAGE.findall(text)):
        words = re.findall(r"[^\W_]+", message)
        starts = range(0, len(words) - _MESSAGE_WORDS + 1, 2)
        runs += [" ".join(words[start : start + _MESSAGE_WORDS]) for start in starts]
    return list(dict.fromkeys(runs))[:_MOST_MESSAGES]

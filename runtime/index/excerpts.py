"""The lines of a hit that best show why it was found."""

import re
import unicodedata
from typing import NamedTuple

from ctxstats.runtime.captures import Capture
from ctxstats.runtime.index.words import Term

_MOST_LINES = 2
_WIDTH = 160
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ies|es|s|e|y|ions?)$")


class Hit(NamedTuple):
    origin: str | Capture
    """A file's path from the top, or a capture."""
    first_line: int
    last_line: int
    symbol: str
    text: str
    column: int = 0
    """How much of its first line comes before `text`."""


class Line(NamedTuple):
    number: int
    column: int
    """Where `text` starts, if that is far into a long line. Otherwise 0."""
    text: str


def best_lines(hit: Hit, terms: list[Term]) -> list[Line]:
    """Its first line, if it was found by its path alone."""
    wholes = [_folded(term.text) for term in terms]
    stems = _stems(terms)
    lines = hit.text.split("\n")
    scores = [
        2 * sum(whole in line for whole in wholes) + sum(stem in line for stem in stems)
        for line in map(_folded, lines)
    ]
    best = sorted(range(len(lines)), key=lambda index: -scores[index])[:_MOST_LINES]
    chosen = [index for index in best if 2 * scores[index] > scores[best[0]]] or [0]
    return [
        _window(hit.first_line + index, 0 if index else hit.column, lines[index], wholes + stems)
        for index in sorted(chosen)
    ]


def shows_a_term(hit: Hit, terms: list[Term]) -> bool:
    text = _folded(hit.text)
    return any(stem in text for stem in _stems(terms))


def _stems(terms: list[Term]) -> list[str]:
    """Roughly as SQLite's, which can't be asked for."""
    return [_ENDING.sub("", _folded(word)) for term in terms for word in term.words]


def _window(number: int, column: int, line: str, needles: list[str]) -> Line:
    found = (re.search(re.escape(needle), line, re.IGNORECASE) for needle in needles)
    first = next((match.start() for match in found if match), 0)
    start = max(first - _WIDTH // 4, 0) if len(line.strip()) > _WIDTH else 0
    rest = line[start:].strip()
    text = "…" * bool(column + start) + rest[:_WIDTH] + "…" * (len(rest) > _WIDTH)
    return Line(number, column + start if column else 0, text)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFD", text.lower())
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))

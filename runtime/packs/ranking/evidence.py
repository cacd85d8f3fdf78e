"""What speaks for each file, and how much each kind of evidence weighs."""

from collections import defaultdict
from enum import StrEnum, auto


class Kind(StrEnum):
    WORDS = auto()
    TITLE = auto()
    PASSAGE = auto()
    FILE_NAME = auto()
    PATH = auto()
    MODULE = auto()
    FRAME = auto()
    DEFINITION = auto()
    MESSAGE = auto()
    IMPORTED = auto()
    TESTED = auto()
    TOGETHER = auto()
    BUSY = auto()
    SIZE = auto()
    SOURCE = auto()


WEIGHTS = {
    Kind.WORDS: 1.5,
    Kind.TITLE: 2.5,
    Kind.PASSAGE: 5.0,
    Kind.FILE_NAME: 1.5,
    Kind.PATH: 2.0,
    Kind.MODULE: 1.5,
    Kind.FRAME: 2.0,
    Kind.DEFINITION: 1.5,
    Kind.MESSAGE: 1.0,
    Kind.IMPORTED: 1.0,
    Kind.TESTED: 1.5,
    Kind.TOGETHER: 1.5,
    Kind.BUSY: 0.5,
    Kind.SIZE: 2.0,
    Kind.SOURCE: 5.0,
}
"""For a strength of 1. One point more makes a file e times as likely."""


class Evidence:
    def __init__(self) -> None:
        self.found: dict[str, dict[Kind, tuple[float, str]]] = defaultdict(dict)

    def add(self, path: str, kind: Kind, strength: float, reason: str = "") -> None:
        """Of each kind, a file keeps its strongest."""
        if strength > self.found[path].get(kind, (0, ""))[0]:
            self.found[path][kind] = (strength, reason)

    def points(self, path: str) -> float:
        return sum(WEIGHTS[kind] * strength for kind, (strength, _) in self.found[path].items())

    def best(self, most: int) -> list[str]:
        return sorted(self.found, key=lambda path: (-self.points(path), path))[:most]

    def reasons(self, path: str) -> tuple[str, ...]:
        weighed = [
            (WEIGHTS[kind] * strength, reason)
            for kind, (strength, reason) in self.found[path].items()
            if reason
        ]
        return tuple(reason for _, reason in sorted(weighed, reverse=True)[:3])

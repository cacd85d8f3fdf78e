"""What speaks for each file, and how much each kind of evidence weighs."""

from enum import StrEnum, auto

_MOST_REASONS = 3
_WORTH_SAYING = 0.15


class Kind(StrEnum):
    """What tells a reader the most comes first."""

    PATH = auto()
    FRAME = auto()
    MODULE = auto()
    DEFINITION = auto()
    MESSAGE = auto()
    WORDS = auto()
    TOGETHER = auto()
    IMPORTED = auto()
    TESTED = auto()
    FILE_NAME = auto()
    TITLE = auto()
    PASSAGE = auto()
    BUSY = auto()
    SIZE = auto()
    SOURCE = auto()


WEIGHTS = {
    Kind.WORDS: 1.5,
    Kind.TITLE: 2.0,
    Kind.PASSAGE: 5.5,
    Kind.FILE_NAME: 1.0,
    Kind.PATH: 2.0,
    Kind.MODULE: 1.5,
    Kind.FRAME: 2.0,
    Kind.DEFINITION: 1.5,
    Kind.MESSAGE: 1.0,
    Kind.IMPORTED: 1.0,
    Kind.TESTED: 1.0,
    Kind.TOGETHER: 1.5,
    Kind.BUSY: 0.5,
    Kind.SIZE: 2.0,
    Kind.SOURCE: 5.5,
}
"""For a strength of 1. One point more makes a file e times as likely."""


class Evidence:
    def __init__(self) -> None:
        self.found: dict[str, dict[Kind, tuple[float, str]]] = {}

    def add(self, path: str, kind: Kind, strength: float, reason: str = "") -> None:
        """Of each kind, a file keeps its strongest."""
        self.consider(path)
        if strength > self.found[path].get(kind, (0, ""))[0]:
            self.found[path][kind] = (strength, reason)

    def points(self, path: str) -> float:
        return sum(WEIGHTS[kind] * strength for kind, (strength, _) in self.found[path].items())

    def consider(self, path: str) -> None:
        self.found.setdefault(path, {})

    def keep(self, paths: list[str]) -> None:
        self.found = {path: self.found[path] for path in paths}

    def in_order(self) -> list[str]:
        return sorted(self.found, key=lambda path: (-self.points(path), path))

    def reasons(self, path: str) -> tuple[str, ...]:
        found = self.found[path]
        given = [found[kind] for kind in Kind if kind in found and found[kind][1]]
        strong = [reason for strength, reason in given if strength >= _WORTH_SAYING]
        return tuple(strong or [reason for _, reason in given])[:_MOST_REASONS]

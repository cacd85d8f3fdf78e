"""What a ranking gives back."""

from typing import NamedTuple

from ctxstats.runtime.index import FileChunk


class Frame(NamedTuple):
    """One call of a stack trace."""

    path: str
    """As the task wrote it or, in a `Ranking`, from the project's top."""
    line: int
    function: str = ""


class Definition(NamedTuple):
    name: str
    """As the task wrote it."""
    chunk: FileChunk


class Ranked(NamedTuple):
    path: str
    score: float
    """From 0 to 1: its share of all the evidence."""
    reasons: tuple[str, ...]
    """Clauses, the most telling first. They may quote words of the task."""
    chunks: tuple[FileChunk, ...]
    """The best first. Empty if no one place stands out."""


class Ranking(NamedTuple):
    files: list[Ranked]
    """The best first."""
    confidence: float
    """From 0 to 1: how far the first five stand out, and how much of the task they explain."""
    paths: tuple[str, ...] = ()
    """The project's files that the task names."""
    definitions: tuple[Definition, ...] = ()
    """Of the names in the task, the most telling first."""
    frames: tuple[Frame, ...] = ()
    """Those that are in the project, the innermost first."""

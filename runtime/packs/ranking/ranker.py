"""Weighing the evidence for each file."""

from collections.abc import Callable

from ...index import FileChunk, Tree, terms_of
from .model import Ranked, Ranking


def rank(
    tree: Tree, task: str, most: int = 20, may_read: Callable[[str], bool] = lambda _: True
) -> Ranking:
    """Call it within `snapshot`. A file that fails `may_read` is named nowhere in the answer."""
    found: dict[str, list[FileChunk]] = {}
    for chunk in tree.ranked(terms_of(task[:20_000])):
        if chunk.path in found or (len(found) < most and may_read(chunk.path)):
            found.setdefault(chunk.path, []).append(chunk)
    total = sum(chunks[0].score for chunks in found.values())
    files = [
        Ranked(path, chunks[0].score / total, ("has words of the task",), tuple(chunks[:3]))
        for path, chunks in found.items()
    ]
    return Ranking(files, sum(file.score for file in files[:5]))

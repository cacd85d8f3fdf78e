"""Asking the index about one work tree's files."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import json

from ...store.words import for_people
from ..outline import Import, Outline, Symbol
from .ranking import WEIGHTS, any_of
from .updating import tree_number
from .words import Term

_RANKED = f"""
SELECT c.id, f.path, first_line, last_line, symbol, -bm25(chunk_words, {WEIGHTS}) AS score
FROM chunk_words CROSS JOIN chunks c ON c.id = chunk_words.rowid
CROSS JOIN tree_files f INDEXED BY tree_files_by_version ON f.version = c.version AND f.tree = ?
WHERE chunk_words MATCH ? ORDER BY score DESC, f.path, first_line
"""
_VERSIONS = "tree_files f JOIN versions ON id = version WHERE tree = ?"


class FileChunk(NamedTuple):
    id: int
    path: str
    first_line: int
    last_line: int
    symbol: str
    score: float


class Tree:
    """Paths are from the top. Use it within `snapshot`, since others write meanwhile."""

    TABLE = "chunk_words"

    def __init__(self, db: Connection, top: str, outdated: Collection[str] = ()) -> None:
        """`outdated` files are treated as if they were not there."""
        self._db, self._tree, self._outdated = db, tree_number(db, top), outdated

    def sizes(self) -> dict[str, int]:
        query = "SELECT path, size FROM tree_files WHERE tree = ? AND version IS NOT NULL"
        rows = self._db.execute(query, (self._tree,))
        return {path: size for path, size in rows if path not in self._outdated}

    def matching(self, expression: str) -> Iterator[FileChunk]:
        """The best first, by BM25."""
        rows = self._db.execute(_RANKED, (self._tree, expression))
        return (FileChunk(*row) for row in rows if row[1] not in self._outdated)

    def ranked(self, terms: Iterable[Term]) -> Iterator[FileChunk]:
        """For a long text, such as a task: the chunks that have any of its rarer terms."""
        expression = any_of(self._db, self.TABLE, terms)
        return self.matching(expression) if expression else iter(())

    def text(self, chunk: FileChunk) -> str:
        [(body,)] = self._db.execute("SELECT body FROM chunk_words WHERE rowid = ?", (chunk.id,))
        return for_people(body)

    def outline(self, path: str) -> Outline:
        query = f"SELECT symbols, imports FROM {_VERSIONS} AND f.path = ?"
        row = self._db.execute(query, (self._tree, path)).fetchone()
        if not row or path in self._outdated:
            return Outline([], [])
        return Outline(json.decode(row[0], type=list[Symbol]), _imports(row[1]))

    def imports(self) -> dict[str, list[Import]]:
        query = f"SELECT f.path, imports FROM {_VERSIONS} AND imports != '[]'"
        rows = self._db.execute(query, (self._tree,))
        return {path: _imports(packed) for path, packed in rows if path not in self._outdated}


@contextmanager
def snapshot(db: Connection) -> Iterator[None]:
    """All that is read inside is of one moment. It keeps no writer waiting."""
    db.execute("BEGIN")
    with db:
        yield


def _imports(packed: str) -> list[Import]:
    return json.decode(packed, type=list[Import])

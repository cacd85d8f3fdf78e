"""Query the index for one work tree's files."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct, json

from ...store.cjk import from_index
from ..outline.outliner import Import, Outline, Symbol
from .file_updates import VERSION_OF_FILE, worktree_id
from .terms import BM25_WEIGHTS, Term, exact_name_token

_RANKED = f"""
SELECT c.id, f.path, first_line, last_line, symbol, -bm25(chunk_words, {BM25_WEIGHTS}) AS score
FROM chunk_words CROSS JOIN chunks c ON c.id = chunk_words.rowid
CROSS JOIN tree_files f INDEXED BY tree_files_by_version ON f.version = c.version AND f.tree = ?
WHERE chunk_words MATCH ? ORDER BY score DESC, f.path, first_line
"""
_MATCHING_IDS = """
SELECT json_group_array(rowid)
FROM (SELECT rowid FROM chunk_words WHERE chunk_words MATCH ? LIMIT ?)
"""
_SPANS = """
SELECT json_group_array(json_array(path, size, first, last))
FROM tree_files WHERE tree = ? AND first NOTNULL
"""
_CHUNKS = """
SELECT c.id, f.path, first_line, last_line, symbol, 0.0
FROM json_each(?2) CROSS JOIN chunks c ON c.id = value
CROSS JOIN tree_files f INDEXED BY tree_files_by_version ON f.version = c.version AND f.tree = ?1
"""
_CHANGED_TOGETHER = """
SELECT b.path, count(*) FROM commit_files a INDEXED BY commit_files_by_path
CROSS JOIN commit_files b USING (tree, hash) WHERE a.tree = ? AND a.path = ? GROUP BY b.path
"""


class FileChunk(NamedTuple):
    id: int
    path: str
    first_line: int
    last_line: int
    symbol: str
    score: float


class ChunkSpan(Struct, frozen=True, array_like=True, gc=False):
    """A file and the ids of its first and last chunk. A file's chunks have consecutive ids."""

    path: str
    size: int
    first: int
    last: int


class FileIndex:
    """One work tree's indexed files. Use it within `read_transaction`, as others may write."""

    TABLE = "chunk_words"

    def __init__(self, db: Connection, top: str, outdated: Collection[str] = ()) -> None:
        """Open a work tree's index, treating the `outdated` files as if they were not there."""
        self._db, self._tree, self._outdated = db, worktree_id(db, top), outdated

    @cached_property
    def sizes(self) -> dict[str, int]:
        query = "SELECT path, size FROM tree_files WHERE tree = ? AND version IS NOT NULL"
        rows = self._db.execute(query, (self._tree,))
        return {path: size for path, size in rows if path not in self._outdated}

    def matching(self, expression: str) -> Iterator[FileChunk]:
        """Yield the chunks that match, best first by BM25."""
        rows = self._db.execute(_RANKED, (self._tree, expression))
        return (FileChunk(*row) for row in rows if row[1] not in self._outdated)

    def spans(self) -> list[ChunkSpan]:
        [(packed,)] = self._db.execute(_SPANS, (self._tree,))
        spans = json.decode(packed, type=list[ChunkSpan])
        return [span for span in spans if span.path not in self._outdated]

    def matching_ids(self, expression: str, limit: int) -> list[int]:
        """Return the ids of matching chunks in any work tree. It is far quicker than ranking."""
        [(packed,)] = self._db.execute(_MATCHING_IDS, (expression, limit))
        return json.decode(packed, type=list[int])

    def chunks(self, numbers: Iterable[int]) -> list[FileChunk]:
        """Return the given chunks that are in this work tree, with no score."""
        rows = self._db.execute(_CHUNKS, (self._tree, json.encode(list(numbers)).decode()))
        return [FileChunk(*row) for row in rows if row[1] not in self._outdated]

    def chunks_of(self, path: str) -> list[FileChunk]:
        query = """
            SELECT c.id, f.path, first_line, last_line, symbol, 0 FROM tree_files f
            JOIN chunks c USING (version) WHERE tree = ? AND f.path = ? ORDER BY c.id
        """
        rows = () if path in self._outdated else self._db.execute(query, (self._tree, path))
        return [FileChunk(*row) for row in rows]

    def commits(self, path: str) -> int:
        """Return how many of the latest commits changed a file."""
        query = "SELECT count(*) FROM commit_files WHERE tree = ? AND path = ?"
        return int(self._db.execute(query, (self._tree, path)).fetchone()[0])

    def changed_with(self, path: str) -> dict[str, int]:
        """Return how many of a file's commits changed each other path, which may be gone."""
        rows = self._db.execute(_CHANGED_TOGETHER, (self._tree, path))
        return {other: count for other, count in rows if other != path}

    def imports_of(self, path: str) -> list[Import]:
        return json.decode(self._outline_column("imports", path), type=list[Import])

    def text(self, chunk: FileChunk) -> str:
        [(body,)] = self._db.execute("SELECT body FROM chunk_words WHERE rowid = ?", (chunk.id,))
        return from_index(body)

    def defining(self, name: str, owner: str, limit: int) -> list[FileChunk]:
        """Return the chunks that define exactly this name, or none if there are over `limit`."""
        within = f" AND place: {Term(owner).expression}" if owner else ""
        numbers = self.matching_ids(f'"{exact_name_token(name)}"{within}', limit + 1)
        chunks = self.chunks(numbers) if 0 < len(numbers) <= limit else []
        return [chunk for chunk in chunks if not owner or owner in chunk.symbol.split(".")]

    def outline(self, path: str) -> Outline:
        symbols = json.decode(self._outline_column("symbols", path), type=list[Symbol])
        return Outline(symbols, self.imports_of(path))

    def _outline_column(self, column: str, path: str) -> str:
        row = self._db.execute(f"SELECT {column} {VERSION_OF_FILE}", (self._tree, path)).fetchone()
        return row[0] if row and path not in self._outdated else "[]"


@contextmanager
def read_transaction(db: Connection) -> Iterator[None]:
    """Make the block read one consistent state, without blocking any writer."""
    db.execute("BEGIN")
    with db:
        yield

"""The index of captured output and fetched pages."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from ...store.cjk import for_index
from ..storage import captures
from ..storage.captures import Capture
from ..storage.transactions import transaction
from .chunking import Chunk, chunk_by_size
from .file_updates import batches
from .terms import BM25_WEIGHTS, camel_case_parts, with_parts

TABLE = "capture_words"

_MAX_SOURCE_CHARS = 300
_PENDING = """
SELECT id FROM captures INDEXED BY captures_by_session
WHERE id NOT IN (SELECT capture FROM indexed_captures WHERE is_whole) ORDER BY id DESC
"""
_RANKED = f"""
SELECT c.id, capture, first_line, last_line, start, stop,
    -bm25(capture_words, {BM25_WEIGHTS})
    * (1 + (capture IN (SELECT id FROM captures WHERE session = ?))) AS score
FROM capture_words CROSS JOIN capture_chunks c ON c.id = capture_words.rowid
WHERE capture_words MATCH ? ORDER BY score DESC, capture DESC, start
"""


class CaptureChunk(NamedTuple):
    id: int
    capture: int
    first_line: int
    last_line: int
    start: int
    stop: int
    score: float


def matching(db: Connection, expression: str, session: str) -> Iterator[CaptureChunk]:
    """Yield the chunks that match, best first by BM25. The session's own count double."""
    return (CaptureChunk(*row) for row in db.execute(_RANKED, (session, expression)))


def pending(db: Connection) -> list[int]:
    """Return the ids of the captures that are not fully indexed, newest first."""
    return [number for (number,) in db.execute(_PENDING)]


def catch_up(db: Connection) -> Iterator[None]:
    """Index the pending captures, yielding after each transaction so that the caller can stop."""
    for number in pending(db):
        done = _indexed_chars(db, number)
        capture = captures.find(db, captures.handle_of(number))
        if capture is None or done is None:
            continue
        for chunks in batches(chunk_by_size(capture.text, done), lambda c: c.stop - c.start):
            if not _add_chunks(db, capture, done, chunks):
                break
            done = chunks[-1].stop
            yield
        else:
            _add_chunks(db, capture, done, [])
            yield


def _indexed_chars(db: Connection, number: int) -> int | None:
    """Return how much of a capture is indexed, or None if it is finished or gone."""
    query = """
        SELECT coalesce(up_to, 0) FROM captures LEFT JOIN indexed_captures ON capture = id
        WHERE id = ? AND is_whole IS NOT 1
    """
    row = db.execute(query, (number,)).fetchone()
    return int(row[0]) if row else None


def _add_chunks(db: Connection, capture: Capture, done: int, chunks: list[Chunk]) -> bool:
    """Store chunks, or with none mark it finished. Return False if another process was first."""
    place = with_parts(capture.source[:_MAX_SOURCE_CHARS])
    bodies = [capture.text[chunk.start : chunk.stop].replace("\0", " ") for chunk in chunks]
    words = [(place, for_index(body), camel_case_parts(body)) for body in bodies]
    with transaction(db):
        if _indexed_chars(db, capture.id) != done:
            return False
        [(first,)] = db.execute("SELECT coalesce(max(id), 0) + 1 FROM capture_chunks")
        db.executemany(
            "INSERT INTO capture_chunks VALUES (?, ?, ?, ?, ?, ?)",
            [(number, capture.id, *chunk[:4]) for number, chunk in enumerate(chunks, first)],
        )
        db.executemany(
            "INSERT INTO capture_words (rowid, place, body, parts) VALUES (?, ?, ?, ?)",
            [(number, *columns) for number, columns in enumerate(words, first)],
        )
        progress = (capture.id, chunks[-1].stop if chunks else done, not chunks)
        db.execute("INSERT OR REPLACE INTO indexed_captures VALUES (?, ?, ?)", progress)
    return True

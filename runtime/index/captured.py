"""The index of captured output and fetched pages."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.runtime import captures
from ctxstats.runtime.captures import Capture
from ctxstats.runtime.database import transaction
from ctxstats.runtime.index.chunking import Chunk, plain
from ctxstats.runtime.index.ranking import WEIGHTS
from ctxstats.runtime.index.updating import batches
from ctxstats.runtime.index.words import parts_of, with_parts
from ctxstats.store.cjk import for_index

TABLE = "capture_words"

_LONGEST_SOURCE = 300
_WAITING = """
SELECT id FROM captures INDEXED BY captures_by_session
WHERE id NOT IN (SELECT capture FROM indexed_captures WHERE is_whole) ORDER BY id DESC
"""
_RANKED = f"""
SELECT c.id, capture, first_line, last_line, start, stop,
    -bm25(capture_words, {WEIGHTS}) * (1 + (capture IN (SELECT id FROM captures WHERE session = ?)))
    AS score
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
    """The best first, by BM25. The session's own count double."""
    return (CaptureChunk(*row) for row in db.execute(_RANKED, (session, expression)))


def waiting(db: Connection) -> list[int]:
    return [number for (number,) in db.execute(_WAITING)]


def catch_up(db: Connection) -> Iterator[None]:
    """Yields after each transaction, so that the caller can stop. The newest first."""
    for number in waiting(db):
        done = _progress(db, number)
        capture = captures.find(db, captures.handle_of(number))
        if capture is None or done is None:
            continue
        rest = plain(capture.text, done, line=capture.text.count("\n", 0, done) + 1)
        for chunks in batches(rest, lambda chunk: chunk.stop - chunk.start):
            if not _add(db, capture, done, chunks):
                break
            done = chunks[-1].stop
            yield
        else:
            _add(db, capture, done, [])
            yield


def _progress(db: Connection, number: int) -> int | None:
    """None if it is done, or gone."""
    query = """
        SELECT coalesce(up_to, 0) FROM captures LEFT JOIN indexed_captures ON capture = id
        WHERE id = ? AND is_whole IS NOT 1
    """
    row = db.execute(query, (number,)).fetchone()
    return int(row[0]) if row else None


def _add(db: Connection, capture: Capture, done: int, chunks: list[Chunk]) -> bool:
    """With no chunks, marks it as whole. False if another process got there first."""
    place = with_parts(capture.source[:_LONGEST_SOURCE])
    bodies = [capture.text[chunk.start : chunk.stop].replace("\0", " ") for chunk in chunks]
    words = [(place, for_index(body), parts_of(body)) for body in bodies]
    with transaction(db):
        if _progress(db, capture.id) != done:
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

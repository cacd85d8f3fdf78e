"""Compressed blocks, which hold most of the store's texts and the facts of its commonest events.

A value of `texts.body` or `events.facts` is either the text itself, or a BLOB that names a piece
of a block: see `_PLACE`. So SQL must read those columns through `BODY`, `FACTS` or `unpacked`.

A block holds one session's pieces, which never move. When a row lets go of its piece, a trigger
lists it in `dropped_pieces`, and `packing.py` overwrites it before the transaction ends.
"""

import struct
from functools import lru_cache, partial
from sqlite3 import Connection, DatabaseError

_PLACE = struct.Struct(">IHH")  # The block's number, and the piece's start and size in bytes.
_TO_THE_END = 0xFFFF  # The size of a piece that is too long to state. It is its block's last.
_CACHED_BLOCKS = 32


def unpacked(column: str) -> str:
    """Return SQL for the text of a column that may be packed."""
    return f"iif(typeof({column}) = 'blob', piece({column}), {column})"


BODY, FACTS = unpacked("body"), unpacked("facts")


def in_stored_order(table: str, condition: str) -> str:
    """Return the condition so that rows are read by number, which unpacks each block once."""
    return f"number IN (SELECT number FROM {table} WHERE {condition})"


def may_hold(texts: str) -> str:
    """Return SQL that rules out, a block at a time, the bodies that lack the text in a parameter.

    `texts` is the FROM and WHERE of the rows to test. The LIMIT keeps SQLite from testing each.
    """
    block = "substr(body, 1, 4)"
    blocks = f"SELECT DISTINCT {block} AS block FROM {texts} AND typeof(body) = 'blob' LIMIT -1"
    holding = f"SELECT block FROM ({blocks}) WHERE block_holds(block, ?)"
    return f"(typeof(body) = 'text' OR {block} IN ({holding}))"


def place_of(block: int, start: int, size: int) -> bytes:
    return _PLACE.pack(block, start, min(size, _TO_THE_END))


def span_at(place: bytes) -> tuple[int, slice]:
    """Return a piece's block, and where in it the piece is."""
    block, start, size = _PLACE.unpack(place)
    return block, slice(start, None if size == _TO_THE_END else start + size)


def decompress(packed: bytes) -> bytes:
    from zstandard import ZstdError, decompress  # Many questions read no block.

    try:
        return decompress(packed)
    except ZstdError as error:
        raise DatabaseError("a block of text can't be unpacked") from error


class Pieces:
    """Reads pieces, and gives a connection's SQL the functions that do."""

    def __init__(self, db: Connection) -> None:
        self._block = lru_cache(_CACHED_BLOCKS)(partial(_read_block, db))
        db.create_function("piece", 1, self.text)
        db.create_function("piece_bytes", 1, self._stored_bytes)
        db.create_function("block_holds", 2, self._holds)

    def text(self, place: bytes) -> str:
        block, span = span_at(place)
        return self._block(block)[0][span].decode()

    def forget(self) -> None:
        """Empty the cache. After a rollback, a block's number is used again."""
        self._block.cache_clear()

    def _stored_bytes(self, place: bytes) -> float:
        """Return the piece's share of its block's compressed size."""
        block, span = span_at(place)
        data, size = self._block(block)
        return size * len(data[span]) / len(data)

    def _holds(self, block: bytes, text: str) -> bool:
        """Return whether the block holds the text, with ASCII letters in any case, as LIKE does."""
        return text.encode().lower() in self._block(int.from_bytes(block))[0].lower()


def _read_block(db: Connection, number: int) -> tuple[bytes, int]:
    """Return a block's content and its compressed size."""
    [(packed,)] = db.execute("SELECT packed FROM blocks WHERE number = ?", (number,))
    return decompress(packed), len(packed)

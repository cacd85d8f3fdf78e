"""Putting texts and facts into compressed blocks, and taking them out. See `blocks.py`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from zstandard import ZstdCompressor

from .blocks import decompress, place_of, span_at
from .connection import Db

PACKED_KINDS = ("reply", "tool_use", "tool_result")
"""The kinds of event that are packed. They are nine in ten, and no index reads their facts."""

# A search unpacks a block of texts for each candidate, while facts are read by the session.
TEXT_BLOCK_BYTES, FACTS_BLOCK_BYTES = 32_000, 64_000
_LEAST_BYTES = 4_000  # Less than this stays plain, until its session goes idle.
_GONE = b"\xff"  # What a dropped piece is overwritten with. No text has this byte.

_PACKED_COLUMNS = [
    ("texts", "body", "1", TEXT_BLOCK_BYTES),
    ("events", "facts", f"kind IN {PACKED_KINDS!r}", FACTS_BLOCK_BYTES),
]


async def pack(db: Db, values: Sequence[str], block_bytes: int) -> Sequence[str | bytes]:
    """Store one session's values in new blocks, and return what their rows are to hold.

    Each place that no row comes to hold must be given to `drop`.
    """
    if sum(map(len, values)) < _LEAST_BYTES:
        return values
    used = await db.column("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'")
    number, size = max(used, default=0), block_bytes
    blocks: dict[int, list[bytes]] = defaultdict(list)
    places = []
    for value in values:
        if size >= block_bytes:
            number, size = number + 1, 0
        blocks[number].append(piece := value.encode())
        places.append(place_of(number, size, len(piece)))
        size += len(piece)
    await _write(db, ((number, b"".join(pieces)) for number, pieces in blocks.items()))
    return places


async def pack_session(db: Db, session: str) -> None:
    """Pack what was stored plain of a session, since it came a little at a time."""
    for table, column, condition, block_bytes in _PACKED_COLUMNS:
        rows = await db.run(
            f"SELECT number, {column} FROM {table} WHERE {condition} AND typeof({column}) = 'text' "
            "AND session = (SELECT number FROM sessions WHERE id = ?) ORDER BY number",
            session,
        )
        plain = [value for _, value in rows]
        if (places := await pack(db, plain, block_bytes)) is not plain:
            update = f"UPDATE {table} SET {column} = ? WHERE number = ?"
            await db.executemany(update, zip(places, (number for number, _ in rows), strict=True))


async def drop(db: Db, places: Iterable[bytes]) -> None:
    await db.executemany("INSERT INTO dropped_pieces VALUES (?)", zip(places))


async def clear_dropped(db: Db) -> None:
    """Overwrite the pieces that no row holds any more, and delete blocks that are then empty."""
    spans = defaultdict(list)
    for place in await db.column("DELETE FROM dropped_pieces RETURNING place"):
        block, span = span_at(place)
        spans[block].append(span)
    for block, own in spans.items():
        for packed in await db.column(
            "DELETE FROM blocks WHERE number = ? RETURNING packed", block
        ):
            data = bytearray(decompress(packed))
            for span in own:
                data[span] = _GONE * len(data[span])
            if data.strip(_GONE):
                await _write(db, [(block, bytes(data))])


async def _write(db: Db, blocks: Iterable[tuple[int, bytes]]) -> None:
    compress = ZstdCompressor(write_checksum=True).compress
    rows = ((number, compress(data)) for number, data in blocks)
    await db.executemany("INSERT INTO blocks VALUES (?, ?)", rows)

"""Dropping old text. The events, and so every number, stay."""

from .connection import Db

_BYTES_STORED_PER_BYTE = 1.4
"""A text's row and its share of the index."""

_OLDEST_THAT_FREE = """
SELECT min(at), (SELECT max(at) FROM texts) FROM (
    SELECT at, sum(length(CAST(body AS BLOB)) + 60) OVER (ORDER BY at) AS freed FROM texts
) WHERE freed >= ?
"""


async def cutoff_to_free(db: Db, size: float) -> float:
    """The time before which text must go to free about this many bytes, or all if that can't."""
    [(enough, newest)] = await db.execute_fetchall(
        _OLDEST_THAT_FREE, (size / _BYTES_STORED_PER_BYTE,)
    )
    return float(newest or 0 if enough is None else enough) + 0.001


async def sessions_with_text_before(db: Db, before: float) -> list[int]:
    # A fork's copies are older than its own start.
    rows = await db.execute_fetchall(
        "SELECT number FROM sessions s WHERE (shares OR coalesce(started_at, 0) < ?1) "
        "AND EXISTS (SELECT 1 FROM texts WHERE session = s.number AND at < ?1)",
        (before,),
    )
    return [number for (number,) in rows]


async def prune_session(db: Db, session: int, before: float) -> int:
    """Returns how many texts went. Its readings may quote them, so they are worked out again."""
    await db.execute_fetchall(
        "UPDATE sessions SET text_since = ?, stale = 1, revision = revision + 1 WHERE number = ?",
        (before, session),
    )
    return await delete_texts(db, session, before)


async def prune_samples(db: Db, before: float) -> None:
    await db.execute_fetchall(
        "UPDATE problems SET sample = '' WHERE at < ? AND sample != ''", (before,)
    )


async def delete_texts(db: Db, session: int, before: float = float("inf"), under: str = "") -> int:
    """With `under`, only those whose key begins so."""
    chosen = "FROM texts WHERE session = ?1 AND at < ?2 AND substr(key, 1, length(?3)) = ?3"
    await db.execute_fetchall(
        f"INSERT INTO text_index (text_index, rowid, body) SELECT 'delete', number, body {chosen} "
        "ORDER BY number",
        (session, before, under),
    )
    async with db.execute(f"DELETE {chosen}", (session, before, under)) as cursor:
        return cursor.rowcount

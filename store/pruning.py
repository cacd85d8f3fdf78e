"""Dropping old text. The events, and so every number, stay."""

from collections.abc import Iterable

from .bookkeeping import name_hash
from .connection import Db

_WITH_TEXT_PAST_CUTOFF = """
SELECT id FROM sessions s WHERE text_since > 0
AND EXISTS (SELECT 1 FROM texts WHERE session = s.number AND at < s.text_since)
"""
_LOGS_OF_PRUNED_SESSIONS = """
SELECT path_hash FROM sources JOIN sessions s ON s.number = session WHERE s.text_since = ?
"""


async def set_cutoff(db: Db, sessions: Iterable[str], before: float) -> None:
    """Keep these sessions' older text out from now on. A cut-off never moves back."""
    await db.executemany(
        "UPDATE sessions SET text_since = max(text_since, ?) WHERE id = ?",
        [(before, session) for session in sessions],
    )


async def sessions_past_cutoff(db: Db) -> list[str]:
    """Return the sessions that still hold text from before their cut-off."""
    return [session for (session,) in await db.execute_fetchall(_WITH_TEXT_PAST_CUTOFF)]


async def prune_session(db: Db, session: str) -> int:
    """Delete the text from before this session's cut-off, and return how many texts went."""
    query = "SELECT number, text_since FROM sessions WHERE id = ?"
    rows = await db.execute_fetchall(query, (session,))
    return sum([await delete_texts(db, number, before) for number, before in rows])


async def prune_samples(db: Db, before: float) -> bool:
    """Empty the samples of unreadable lines that are as old, and return whether there were any.

    A sample is dated by when it was read, so those from the log of a pruned session go too.
    """
    logs = {log for (log,) in await db.execute_fetchall(_LOGS_OF_PRUNED_SESSIONS, (before,))}
    samples = await db.execute_fetchall("SELECT rowid, source, at FROM problems WHERE sample != ''")
    old = [(row,) for row, source, at in samples if at < before or name_hash(source) in logs]
    await db.executemany("UPDATE problems SET sample = '' WHERE rowid = ?", old)
    return bool(old)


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

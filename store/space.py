"""How much room the store takes, and giving it back."""

from pathlib import Path

from ctxstats.store.connection import BUSY_MS, Db
from ctxstats.store.database import wal_of

REBUILD_INDEX = "INSERT INTO text_index (text_index) VALUES ('rebuild')"

_PAGES_A_STEP = 400


def wal_size(database: Path) -> int:
    try:
        return wal_of(database).stat().st_size
    except FileNotFoundError:
        return 0


async def empty_wal(db: Db, timeout_ms: int) -> bool:
    """False if a reader was in the way."""
    await db.execute_fetchall(f"PRAGMA busy_timeout = {timeout_ms}")
    try:
        [(busy, _, _)] = await db.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        await db.execute_fetchall(f"PRAGMA busy_timeout = {BUSY_MS}")
    return not busy


async def merge_index(db: Db, *, begin: bool) -> bool:
    """One step toward an index without the words of deleted text. False when there is no more."""
    before = db.total_changes
    await db.execute_fetchall(
        "INSERT INTO text_index (text_index, rank) VALUES ('merge', ?)",
        (-_PAGES_A_STEP if begin else _PAGES_A_STEP,),
    )
    return db.total_changes - before > 1


async def release_pages(db: Db) -> bool:
    """One step toward a file with no free page. False when there is none left."""
    [(before,)] = await db.execute_fetchall("PRAGMA freelist_count")
    await db.executescript(f"PRAGMA incremental_vacuum({_PAGES_A_STEP * 5})")
    [(free,)] = await db.execute_fetchall("PRAGMA freelist_count")
    # Another tool may have turned auto_vacuum off, and then none is ever released.
    return bool(0 < free < before)


async def rewrite_file(db: Db) -> bool:
    """Leave no trace of what was deleted. False if a reader kept the old pages in the WAL."""
    await db.execute_fetchall("INSERT INTO text_index (text_index) VALUES ('optimize')")
    await db.execute_fetchall("VACUUM")
    return await empty_wal(db, timeout_ms=10_000)


async def rebuild_index(db: Db) -> None:
    await db.execute_fetchall(REBUILD_INDEX)

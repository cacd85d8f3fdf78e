"""The writer's connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
import anyio
from ctxstats.store.database import prepare, wal_of

Db = aiosqlite.Connection

BUSY_MS = 2_000
"""Only another program can be in the writer's way, and a question must not wait long behind it."""

_PRAGMAS = """
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16000000;
"""


@asynccontextmanager
async def connect(file: Path) -> AsyncIterator[Db]:
    prepare(file)
    db = await aiosqlite.connect(file, isolation_level=None, timeout=BUSY_MS / 1000)
    try:
        await db.executescript(_PRAGMAS)
        yield db
    finally:
        # Its thread would keep the process alive.
        with anyio.CancelScope(shield=True):
            await db.close()


@asynccontextmanager
async def in_bulk(db: Db) -> AsyncIterator[None]:
    """Each batch of history touches most pages of the indexes, so keep them and copy them less."""
    await db.execute_fetchall("PRAGMA cache_size = -12000")
    await db.execute_fetchall("PRAGMA wal_autocheckpoint = 3000")
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await db.execute_fetchall("PRAGMA cache_size = -2000")
            await db.execute_fetchall("PRAGMA wal_autocheckpoint = 1000")


@asynccontextmanager
async def transaction(db: Db) -> AsyncIterator[None]:
    """All or nothing, and never cut short by a shutdown."""
    with anyio.CancelScope(shield=True):
        await db.execute_fetchall("BEGIN IMMEDIATE")
        try:
            yield
            await db.commit()
        except BaseException:
            await db.rollback()
            raise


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

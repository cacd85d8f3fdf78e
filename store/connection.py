"""The writer's connection: its transactions, and keeping the store's file and WAL small."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
import anyio
from ctxstats.store.database import prepare, wal_of

Db = aiosqlite.Connection

BUSY_MS = 2_000
"""How long to wait for a lock. Only another program can hold one, and questions wait too."""

REBUILD_INDEX = "INSERT INTO text_index (text_index) VALUES ('rebuild')"
_PAGES_PER_STEP = 400
_PRAGMAS = """
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16000000;
"""


@asynccontextmanager
async def connect(file: Path) -> AsyncIterator[Db]:
    """Open the store for writing, creating or migrating it first."""
    prepare(file)
    db = await aiosqlite.connect(file, isolation_level=None, timeout=BUSY_MS / 1000)
    try:
        await db.executescript(_PRAGMAS)
        yield db
    finally:
        # Close it even when cancelled, or its thread would keep the process alive.
        with anyio.CancelScope(shield=True):
            await db.close()


@asynccontextmanager
async def in_bulk(db: Db) -> AsyncIterator[None]:
    """Use a larger cache and fewer checkpoints: a batch of history touches most index pages."""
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
    """Commit all or nothing. A shutdown waits for the transaction to end."""
    with anyio.CancelScope(shield=True):
        await db.execute_fetchall("BEGIN IMMEDIATE")
        try:
            yield
            await db.commit()
        except BaseException:
            await db.rollback()
            raise


def wal_size(database: Path) -> int:
    try:
        return wal_of(database).stat().st_size
    except FileNotFoundError:
        return 0


async def empty_wal(db: Db, timeout_ms: int) -> bool:
    """Move the WAL into the store's file. Return False if a reader was in the way."""
    await db.execute_fetchall(f"PRAGMA busy_timeout = {timeout_ms}")
    try:
        [(busy, _, _)] = await db.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        await db.execute_fetchall(f"PRAGMA busy_timeout = {BUSY_MS}")
    return not busy


async def merge_index(db: Db, *, begin: bool) -> bool:
    """Take one step toward a search index without deleted words. Return whether more remain."""
    before = db.total_changes
    await db.execute_fetchall(
        "INSERT INTO text_index (text_index, rank) VALUES ('merge', ?)",
        (-_PAGES_PER_STEP if begin else _PAGES_PER_STEP,),
    )
    return db.total_changes - before > 1


async def release_pages(db: Db) -> bool:
    """Take one step toward a file with no free pages. Return whether more remain."""
    [(before,)] = await db.execute_fetchall("PRAGMA freelist_count")
    await db.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP * 5})")
    [(free,)] = await db.execute_fetchall("PRAGMA freelist_count")
    # Another tool may have turned auto_vacuum off, and then none is ever released.
    return bool(0 < free < before)


async def rewrite_file(db: Db) -> bool:
    """Rewrite the file with no trace of deleted rows. Return False if a reader kept old pages.

    This needs free space for two copies of the file. `secure_delete` alone leaves text behind.
    """
    await db.execute_fetchall("INSERT INTO text_index (text_index) VALUES ('optimize')")
    await db.execute_fetchall("VACUUM")
    return await empty_wal(db, timeout_ms=10_000)


async def rebuild_index(db: Db) -> None:
    await db.execute_fetchall(REBUILD_INDEX)

"""The writer's connection."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
import anyio
from ctxstats.store.database import prepare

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

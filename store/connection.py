"""The writer's connection: its transactions, and keeping the store's file and WAL small."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite
import anyio

from .blocks import BODY, Pieces
from .database import prepare

# FTS5's own `rebuild` would index the places of packed texts, and not their words.
REBUILD_INDEX = (
    "INSERT INTO text_index (text_index) VALUES ('delete-all')",
    f"INSERT INTO text_index (rowid, body) SELECT number, {BODY} FROM texts",
)
_BUSY_MS = 2_000  # Short, since only another program can hold a lock, and questions wait too.
_PAGES_PER_STEP = 400
_PRAGMAS = """
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16000000;
"""


class Db(aiosqlite.Connection):
    """The writer's connection. A function that takes one expects to have it to itself."""

    pieces: Pieces

    async def run(self, sql: str, *values: object) -> list[Any]:
        return list(await self.execute_fetchall(sql, values))

    async def column(self, sql: str, *values: object) -> list[Any]:
        """Run one statement, and return the first value of each row."""
        return [row[0] for row in await self.execute_fetchall(sql, values)]

    async def set_note(self, name: str, value: str) -> None:
        await self.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    async def drop_note(self, name: str) -> None:
        await self.run("DELETE FROM notes WHERE name = ?", name)


@asynccontextmanager
async def connect(file: Path) -> AsyncIterator[Db]:
    """Open the store for writing, creating or migrating it first."""
    prepare(file)

    def open_file() -> sqlite3.Connection:
        opened = sqlite3.connect(file, isolation_level=None, timeout=_BUSY_MS / 1000)
        db.pieces = Pieces(opened)
        return opened

    db = Db(open_file, iter_chunk_size=64)
    await db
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
    await db.run("PRAGMA cache_size = -4000")
    await db.run("PRAGMA wal_autocheckpoint = 3000")
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await db.run("PRAGMA cache_size = -2000")
            await db.run("PRAGMA wal_autocheckpoint = 1000")


@asynccontextmanager
async def transaction(db: Db) -> AsyncIterator[None]:
    """Commit all or nothing. A shutdown waits for the transaction to end."""
    with anyio.CancelScope(shield=True):
        await db.run("BEGIN IMMEDIATE")
        try:
            yield
            await db.commit()
        except BaseException:
            await db.rollback()
            raise
        finally:
            db.pieces.forget()


async def empty_wal(db: Db, timeout_ms: int) -> bool:
    """Move the WAL into the store's file. Return False if a reader was in the way."""
    await db.run(f"PRAGMA busy_timeout = {timeout_ms}")
    try:
        [(busy, _, _)] = await db.run("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        await db.run(f"PRAGMA busy_timeout = {_BUSY_MS}")
    return not busy


async def merge_index(db: Db, *, begin: bool) -> bool:
    """Take one step toward a search index without deleted words. Return whether more remain."""
    before, pages = db.total_changes, -_PAGES_PER_STEP if begin else _PAGES_PER_STEP
    await db.run("INSERT INTO text_index (text_index, rank) VALUES ('merge', ?)", pages)
    return db.total_changes - before > 1


async def release_pages(db: Db) -> bool:
    """Take one step toward a file with no free pages. Return whether more remain."""
    [(before,)] = await db.run("PRAGMA freelist_count")
    await db.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP * 5})")
    [(free,)] = await db.run("PRAGMA freelist_count")
    # Another tool may have turned auto_vacuum off, and then none is ever released.
    return bool(0 < free < before)


async def rewrite_file(db: Db) -> bool:
    """Rewrite the file with no trace of deleted rows. Return False if a reader kept old pages.

    This needs free space for two copies of the file. `secure_delete` alone leaves text behind.
    """
    await db.run("INSERT INTO text_index (text_index) VALUES ('optimize')")
    await db.run("VACUUM")
    return await empty_wal(db, timeout_ms=10_000)

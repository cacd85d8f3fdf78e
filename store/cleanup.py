"""Marks of the clean-up that must follow a change of stored text. They outlast a crash."""

import time
from collections.abc import Iterable
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.store.connection import Db

REWRITE_PENDING = "rewrite_owed"
"""The note that says that the store's file may still hold deleted text."""

_OWE_REWRITE = f"INSERT OR REPLACE INTO notes VALUES ('{REWRITE_PENDING}', 'yes')"
# By number and not by id, which `store forget` must leave no trace of.
_MARK_SESSION = """
INSERT OR REPLACE INTO notes SELECT 'files_owed:' || number, ? FROM sessions WHERE id = ?
"""
_MARKED_SESSIONS = """
SELECT n.name, n.value, s.id FROM notes n
LEFT JOIN sessions s ON s.number = CAST(substr(n.name, length('files_owed:') + 1) AS INTEGER)
WHERE n.name GLOB 'files_owed:*'
"""
_DROP_STUCK_READINGS = """
DELETE FROM readings WHERE session IN (
    SELECT number FROM sessions s
    JOIN problems ON source = CAST('session ' || s.id AS BLOB)
    JOIN notes ON name = 'files_owed:' || s.number
)
"""


class Mark(NamedTuple):
    name: str
    made_at: str
    session: str | None
    """None if it has been forgotten since."""


async def mark_text_changed(db: Db, sessions: Iterable[str]) -> None:
    """Mark these sessions' readings and files as outdated, in the transaction that changed them."""
    now, rows = str(time.time_ns()), [(session,) for session in sessions]
    await db.executemany(
        "UPDATE sessions SET stale = 1, revision = revision + 1 WHERE id = ?", rows
    )
    await db.executemany(_MARK_SESSION, [(now, *row) for row in rows])
    await db.execute_fetchall(_OWE_REWRITE)


def marked_sessions(db: Connection) -> list[Mark]:
    return [Mark(*row) for row in db.execute(_MARKED_SESSIONS)]


async def drop_marks(db: Db, marks: Iterable[Mark]) -> None:
    """Drop these marks. One that has been made again meanwhile stays."""
    await db.executemany(
        "DELETE FROM notes WHERE name = ? AND value = ?", [mark[:2] for mark in marks]
    )
    await db.execute_fetchall(_OWE_REWRITE)  # The readings that were replaced left pages behind.


async def drop_stuck_readings(db: Db) -> None:
    """Delete the readings of marked sessions that a fault keeps from being recomputed."""
    await db.execute_fetchall(_DROP_STUCK_READINGS)

"""Notes of the clean-up that must follow a change of stored text, so that a crash can't skip it.

Text that is pruned, masked or forgotten may survive in files made from it, and in unused pages of
the store's file. `daemon/text_cleanup.py` clears both.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

from .lifecycle import mark_stale

if TYPE_CHECKING:  # Questions import this module, and the writer's connection is slow to import.
    from .connection import Db

REWRITE_PENDING = "rewrite_owed"  # The note that the store's file may still hold deleted text.
# A session's number follows, and not its id, of which `store forget` must leave no trace.
_FILES_PENDING = "files_owed:"

_MARK_SESSION = f"""
INSERT OR REPLACE INTO notes SELECT '{_FILES_PENDING}' || number, ? FROM sessions WHERE id = ?
"""
_MARKED_SESSIONS = f"""
SELECT n.name, n.value, s.id FROM notes n
LEFT JOIN sessions s ON s.number = CAST(substr(n.name, {len(_FILES_PENDING) + 1}) AS INTEGER)
WHERE n.name GLOB '{_FILES_PENDING}*'
"""
_DROP_STUCK_READINGS = f"""
DELETE FROM readings WHERE session IN (
    SELECT number FROM sessions s
    JOIN problems ON source = CAST('session ' || s.id AS BLOB)
    JOIN notes ON name = '{_FILES_PENDING}' || s.number
)
"""


class Mark(NamedTuple):
    """The note that one session's files are outdated."""

    name: str
    made_at: str
    session: str | None  # None if it has been forgotten since.


async def mark_text_changed(db: Db, sessions: Collection[str]) -> None:
    """Note, in the transaction that changed these sessions' text, that clean-up is pending."""
    now = str(time.time_ns())
    await mark_stale(db, sessions)
    await db.executemany(_MARK_SESSION, [(now, session) for session in sessions])
    await db.set_note(REWRITE_PENDING, "yes")


def is_cleanup_pending(db: Connection) -> bool:
    """Return whether a file may still hold text that has left the store."""
    query = f"SELECT 1 FROM notes WHERE name = '{REWRITE_PENDING}' OR name GLOB '{_FILES_PENDING}*'"
    return db.execute(query).fetchone() is not None


def marked_sessions(db: Connection) -> list[Mark]:
    return [Mark(*row) for row in db.execute(_MARKED_SESSIONS)]


async def drop_marks(db: Db, marks: Iterable[Mark]) -> None:
    """Drop these marks. One that has been made again meanwhile stays."""
    await db.executemany("DELETE FROM notes WHERE name = ? AND value = ?", [m[:2] for m in marks])
    await db.set_note(REWRITE_PENDING, "yes")  # The replaced readings left pages behind.


async def drop_stuck_readings(db: Db) -> None:
    """Delete the readings of marked sessions that an error keeps from being recomputed."""
    await db.run(_DROP_STUCK_READINGS)

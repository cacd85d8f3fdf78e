"""Counts: a session's totals, stored ahead of its events.

A count is made from a session's logs by the same readers and the same session model as ever, but
with no text and few facts. It gives the session's row and the tables that `usage` sums. Its logs
are then listed in `counted_logs`, until they have been read in full and the session recomputed.

A count knows of one session's logs alone. So it holds, and `sessions.counted` is set, only until
anything else bears on the session: another log, a hook, new prices, or a message that a second
session has too. Such a session is read in full before totals are given.
"""

import json
import os
from collections.abc import Collection
from typing import NamedTuple

from . import derived, lifecycle
from .bookkeeping import HAS_FORGOTTEN
from .connection import Db
from .derived import TotalsRows
from .rows import Row, Rows

_ADD_LOG = "INSERT OR REPLACE INTO counted_logs VALUES (?, ?, ?, ?, 0)"
_ADD_MESSAGES = "INSERT OR IGNORE INTO counted_messages SELECT value, ? FROM json_each(?)"

_SHARING_WITH_COUNTS = """
SELECT session FROM json_each(?2) j CROSS JOIN counted_messages ON hash = value WHERE session != ?1
"""
_SHARES_WITH_EVENTS = """
SELECT 1 FROM json_each(?) j
WHERE EXISTS (SELECT 1 FROM events WHERE line = j.value)
   OR EXISTS (SELECT 1 FROM events WHERE identity = j.value)
LIMIT 1
"""
_SHARING_WITH_NEW_EVENTS = """
SELECT m.session FROM events e NOT INDEXED
CROSS JOIN counted_messages m ON m.hash IN (e.line, e.identity)
WHERE e.number > ? AND m.session != e.session
"""


class Count(NamedTuple):
    """One session as it was counted, ready to be sent from a worker to the writer."""

    totals: TotalsRows
    logs: list[tuple[str, int, int]]  # The path, size and mtime of each.
    messages: str  # The keys that a copy of any of its messages would have, as a JSON list.
    events: list[Row]  # The few that are stored at once: names and usage limits.


async def save(db: Db, counts: list[Count]) -> tuple[dict[str, int], list[Count]]:
    """Store the counts of new sessions. Return those sessions' numbers, and those counts."""
    numbers, saved = {}, []
    has_replies = await db.run("SELECT 1 FROM sources LIMIT 1")
    for count in () if await db.run(HAS_FORGOTTEN) else counts:
        if (number := await lifecycle.save_counted(db, count.totals.overview)) is None:
            continue
        numbers[count.totals.overview.id] = number
        saved.append(count)
        logs = [(os.fsencode(path), number, *stamp) for path, *stamp in count.logs]
        await db.executemany(_ADD_LOG, logs)
        await db.run(_ADD_MESSAGES, number, count.messages)
        others = set(await db.column(_SHARING_WITH_COUNTS, number, count.messages))
        if others or (has_replies and await db.run(_SHARES_WITH_EVENTS, count.messages)):
            await _void(db, {number, *others})
    await derived.write_totals(db, {numbers[c.totals.overview.id]: c.totals for c in saved})
    return numbers, saved


async def mark_read(db: Db, rows: Rows) -> set[str] | None:
    """Note the counted logs that end in `rows`.

    Return the sessions that get only what was counted, or None if there is no count.
    """
    if not await db.run("SELECT 1 FROM counted_logs LIMIT 1"):
        return None
    same: set[str] = set()
    changed: set[str] = set()
    for log, _ in rows.sources:
        update = "UPDATE counted_logs SET is_read = ? WHERE path = ? RETURNING size, mtime_ns"
        stamps = await db.run(update, log.is_finished, log.path)
        is_same = stamps and (not log.is_finished or stamps == [(log.size, log.mtime_ns)])
        (same if is_same else changed).add(rows.session_of.get(log.path, ""))
        if stamps and not is_same:
            # It may give no event at all, as when it was deleted.
            counted = await db.column("SELECT session FROM counted_logs WHERE path = ?", log.path)
            await _void(db, counted)
    return same - changed


async def void_copied(db: Db, after_event: int) -> None:
    """Void the counts of the sessions that have a message of any event after this one."""
    await _void(db, set(await db.column(_SHARING_WITH_NEW_EVENTS, after_event)))


async def _void(db: Db, sessions: Collection[int]) -> None:
    update = "UPDATE sessions SET counted = 0 WHERE number IN (SELECT value FROM json_each(?))"
    await db.run(update, json.dumps([*sessions]))

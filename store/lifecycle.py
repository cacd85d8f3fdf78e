"""A session's life cycle in the store: when it is recomputed, and when listeners hear of it.

Theory of operation
-------------------

A session's events are the truth, and all its readings are derived from them in two ways.
*Streaming* updates a few cheap readings in the transaction that appends a live event.
*Recomputing* derives everything from all its events, later and often in another process.
Five columns of `sessions` say how far each has got:

    revision   rises with every change that could alter the derived rows
    stale      the derived rows lag behind the events, so the session must be recomputed
    streamed   readings that are newer than the recomputed ones (JSON), or NULL
    unrested   it has run since listeners were last told that it is idle
    counted    though it is stale, its totals are exact: see counts.py

    transition              revision  stale  streamed    unrested                      counted
    save_counted            0         1                                                1
    mark_appended           +1        1                                                0 [+]
    save_streamed                            readings    1, or 0 if it is old history
    mark_history_appended                    not NULL    1 (only if our hook saw it)
    mark_stale              +1        1                                                0
    save_recomputed                   0 [*]  NULL                                      0
    mark_failed                       0                                                0
    mark_idle                                            0

    [*] It stays 1 while time alone can still change the readings.
    [+] It stays 1 if the events are the very ones that were counted.

A live session thus goes: appended and streamed, many times; recomputed, now and then; idle, once
it has ended or gone quiet with nothing left in `streamed`. A new event starts the cycle again.

A recomputation starts from a `Revision`, and its result is saved only if that is still the
session's revision. So a slow worker can't overwrite newer state, and after a crash the columns
say what is left to do.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Iterable
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from ..core.stages import Stage
from ..signals.report import Overview

if TYPE_CHECKING:  # Questions import this module, and the writer's connection is slow to import.
    from ..signals.reading import Reading
    from .connection import Db

IS_STALE = "s.stale"  # SQL for a session `s` whose derived rows may change at any time.
AWAITS_READINGS = "(s.stale AND s.streamed IS NULL)"  # Its latest events are in no reading yet.
# SQL for a past session that has totals at most, since an import has yet to come to it.
IS_UNREAD = f"({AWAITS_READINGS} AND s.number NOT IN (SELECT session FROM readings))"
# SQL for a past session that an import or an upgrade has yet to make replayable.
AWAITS_TRACE = """
(s.stale AND s.requests AND NOT s.live AND NOT EXISTS (SELECT 1 FROM traces WHERE session = number))
"""
# SQL for a value that changes with a session's derived rows, and is NULL while it is stale.
FINAL_VERSION = """
CASE WHEN NOT s.stale THEN printf('%d %d %f %f %s', number, revision, last_at, cost_usd, gaps) END
"""

_MARK_STALE = "UPDATE sessions SET stale = 1, counted = 0, revision = revision + 1"
_MARK_APPENDED = """
INSERT INTO sessions (id) VALUES (?)
ON CONFLICT (id) DO UPDATE SET revision = revision + 1, stale = 1, counted = counted AND ?
RETURNING number, text_since, shares
"""

# A counted session waits for all its logs, or its totals would fall.
_STALE_SESSIONS = """
SELECT number, id, revision FROM sessions s INDEXED BY stale_sessions
WHERE stale AND (? OR NOT counted)
  AND NOT EXISTS (SELECT 1 FROM counted_logs WHERE session = s.number AND NOT is_read)
ORDER BY last_at DESC, number
"""

_OVERVIEW_FIELDS = [name for name in Overview.__struct_fields__ if name != "project_label"]
# Once a session has a place, its project is set from that. See derived.py.
_SAVE_OVERVIEW = "UPDATE sessions SET " + ", ".join(
    "project = iif(place ISNULL, ?, project)" if name == "project" else f"{name} = ?"
    for name in _OVERVIEW_FIELDS
)


class Revision(NamedTuple):
    number: int
    id: str
    revision: int


class ChangeMarker(NamedTuple):
    """A value that differs whenever a session's events or readings do."""

    number: int
    revision: int
    is_stale: int
    is_recomputed: int


async def save_counted(db: Db, overview: Overview) -> int | None:
    """Create a session from its count, and return its number. Return None if it exists already."""
    create = "INSERT INTO sessions (id, counted) VALUES (?, 1) ON CONFLICT DO NOTHING"
    for number in await db.column(f"{create} RETURNING number", overview.id):
        await db.run(f"{_SAVE_OVERVIEW} WHERE number = ?", *_values(overview), number)
        return int(number)
    return None


async def mark_appended(db: Db, session: str, *, as_counted: bool) -> tuple[int, float, bool]:
    """Create or update a session that gets events. Return its number, text_since and shares."""
    [(number, text_since, shares)] = await db.run(_MARK_APPENDED, session, as_counted)
    return number, text_since, bool(shares)


async def save_streamed(
    db: Db, number: int, overview: Overview, readings: dict[str, Reading], *, is_recent: bool
) -> None:
    """Save the readings of a live event. Listeners will hear of it only if it `is_recent`."""
    update = f"{_SAVE_OVERVIEW}, streamed = ?, unrested = ? WHERE number = ?"
    streamed = msgspec.json.encode(readings).decode()
    await db.run(update, *_values(overview), streamed, is_recent, number)


async def mark_history_appended(db: Db, numbers: Iterable[int]) -> None:
    """Have listeners hear again of the hooked ones among these, once they are recomputed."""
    update = "UPDATE sessions SET unrested = 1, streamed = coalesce(streamed, '{}')"
    await db.executemany(f"{update} WHERE live AND number = ?", zip(numbers))


async def mark_stale(db: Db, sessions: Collection[str]) -> None:
    """Have these sessions recomputed, though they got no new event."""
    if sessions:
        await db.executemany(f"{_MARK_STALE} WHERE id = ?", zip(sessions))


async def mark_all_stale(db: Db) -> None:
    await db.run(_MARK_STALE)


def has_stale_sessions(db: Connection, *, counted: bool = True) -> bool:
    """Return whether any session is stale, or may become so once its copies have owners."""
    query = """
    SELECT 1 FROM sessions WHERE stale AND (? OR NOT counted)
    UNION ALL SELECT 1 FROM sessions WHERE undecided
    """
    return db.execute(query, (counted,)).fetchone() is not None


async def stale_sessions(db: Db, goal: Stage) -> list[Revision]:
    """Return the sessions that must be recomputed to reach this stage, the latest first."""
    return [Revision(*row) for row in await db.run(_STALE_SESSIONS, goal is Stage.SIGNALS)]


async def event_counts(db: Db, sessions: Iterable[Revision]) -> dict[int, int]:
    """Return how many events each of these sessions has, by its number."""
    query = "SELECT value, (SELECT count(*) FROM events WHERE session = value) FROM json_each(?)"
    return dict(await db.run(query, json.dumps([each.number for each in sessions])))


async def current_revisions(db: Db, sessions: Collection[str]) -> list[Revision]:
    """Return the revisions of these sessions now. A forgotten session has none."""
    marks = ", ".join("?" * len(sessions))
    query = f"SELECT number, id, revision FROM sessions WHERE id IN ({marks})"
    return [Revision(*row) for row in await db.run(query, *sessions)]


async def save_recomputed(db: Db, results: list[tuple[Revision, Overview, bool]]) -> set[Revision]:
    """Save each (revision, overview, is final) that is still current. Return those revisions."""
    current = set(await current_revisions(db, [session.id for session, _, _ in results]))
    await db.executemany(
        f"{_SAVE_OVERVIEW}, streamed = NULL, counted = 0, stale = ? WHERE number = ?",
        [(*_values(row), not final, s.number) for s, row, final in results if s in current],
    )
    return current.intersection(session for session, _, _ in results)


async def mark_failed(db: Db, session: Revision) -> bool:
    """Stop recomputing a session until it changes. Return False if it already has, or is gone."""
    query = "UPDATE sessions SET stale = 0, counted = 0 WHERE id = ? AND revision = ? RETURNING 1"
    return bool(await db.run(query, session.id, session.revision))


def active_transcripts(db: Connection) -> list[tuple[str, str]]:
    """Return the working folder and transcript of each hooked session that is not idle yet."""
    return db.execute(
        "SELECT coalesce(cwd, ''), coalesce(log, '') FROM sessions INDEXED BY unrested_sessions "
        "WHERE unrested AND live"
    ).fetchall()


async def newly_idle_sessions(db: Db, quiet_since: float) -> list[str]:
    """Return the recomputed sessions that have ended or gone quiet since they were last idle."""
    return await db.column(
        "SELECT id FROM sessions INDEXED BY unrested_sessions WHERE unrested AND streamed IS NULL "
        "AND (state = 'ended' OR coalesce(last_at, 0) < ?)",
        quiet_since,
    )


async def mark_idle(db: Db, session: str) -> None:
    await db.run("UPDATE sessions SET unrested = 0 WHERE id = ?", session)


def change_marker(db: Connection, session: str) -> ChangeMarker:
    query = "SELECT number, revision, stale, streamed IS NULL FROM sessions WHERE id = ?"
    return ChangeMarker(*db.execute(query, (session,)).fetchone())


def due_for_commit_check(db: Connection) -> set[int]:
    """Return the sessions to check for a commit: their repository changed, or their time is up.

    A session that edited files waits a day for a git commit. Meanwhile the table `awaited` lists
    files in its repository that a commit would touch, so this costs only a few `stat` calls.
    """
    rows, now = db.execute("SELECT * FROM awaited").fetchall(), time.time()
    times = {path: mtime_ns(path) for path in {path for _, path, _, _ in rows}}
    return {number for number, path, was, deadline in rows if deadline < now or was != times[path]}


async def mark_for_commit_check(db: Db, numbers: Collection[int]) -> None:
    """Have these sessions recomputed, which checks for a commit and lists their files again."""
    await db.executemany("DELETE FROM awaited WHERE session = ?", zip(numbers))
    await db.executemany(f"{_MARK_STALE} WHERE number = ?", zip(numbers))


def mtime_ns(path: str | bytes) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _values(overview: Overview) -> list[Any]:
    return [getattr(overview, name) for name in _OVERVIEW_FIELDS]

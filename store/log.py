"""Appending to the event log."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from . import counts, lifecycle
from .bookkeeping import FORGOTTEN, name_hash
from .connection import Db
from .copies import mark_forks_of_new_totals, mark_sharers
from .forgetting import keep_out_forgotten
from .owners import mark_changed_ranks
from .pruning import keep_out_pruned_copies, lost_its_samples
from .redacting import mask_repeats, share_with_forks
from .rereading import drop_replaced
from .rewriting import replace_shortened
from .rows import Rows

# The same rule as `Event.supersedes`.
_APPEND_EVENT = """
INSERT INTO events (session, kind, id, at, position, reader, line, identity, facts)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (session, kind, id) DO UPDATE
SET at = excluded.at, position = excluded.position, reader = excluded.reader,
    line = excluded.line, identity = excluded.identity, facts = excluded.facts
WHERE (excluded.position, excluded.at) <= (position, at)
  AND (excluded.position, excluded.at, excluded.reader, excluded.facts)
      != (position, at, reader, facts)
"""

# A text that several logs repeat has its earliest time, whichever of them is read first.
_APPEND_TEXT = """
INSERT INTO texts VALUES (NULL, ?, ?, ?, ?, ?)
ON CONFLICT (session, key) DO UPDATE SET at = excluded.at WHERE excluded.at < at
"""

_ADVANCE_SOURCE = f"""
INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (path_hash) DO UPDATE
SET size = ?2, mtime_ns = ?3, reader = ?4, cursor = ?5, session = coalesce(?6, session)
WHERE reader != '{FORGOTTEN}'
"""

# Keep only 100 samples, or a client that changes its format would leave a copy of every session.
_KEEP_LATEST_SAMPLES = """
UPDATE problems SET sample = ''
WHERE rowid <= (SELECT max(rowid) FROM problems) - 100 AND rowid > ? - 100 AND sample != ''
"""

_LAST_NUMBERS = """
SELECT (SELECT coalesce(max(number), 0) FROM events), (SELECT coalesce(max(number), 0) FROM texts)
"""


class Appended(NamedTuple):
    numbers: dict[str, int]  # The number of each session that got events, by id.
    sharers: set[str]  # Sessions that got a message which another holds too.
    outdated: set[str]  # Sessions to load again: a secret was masked, or a parent logged a total.


async def append(db: Db, rows: Rows, now: float) -> Appended:
    """Append events and texts, with known secrets masked, and advance their logs' cursors."""
    await keep_out_forgotten(db, rows)
    numbers, text_since, shared_before = {}, {}, set()
    as_counted = await counts.mark_read(db, rows)
    for session in rows.events:
        numbers[session], text_since[session], shares = await lifecycle.mark_appended(
            db, session, as_counted=session in (as_counted or ())
        )
        if shares:
            shared_before.add(session)
    outdated = await drop_replaced(db, rows, numbers)
    [(last_event, last_text)] = await db.run(_LAST_NUMBERS)
    outdated |= await mask_repeats(db, rows)
    await append_events(db, rows, numbers)
    # Only a log can hold copies.
    pairs = await mark_sharers(db, last_event) if rows.sources else []
    if as_counted is not None and rows.sources and numbers.keys() - as_counted:
        await counts.void_copied(db, last_event)
    sharers = {new for new, _ in pairs}
    if shared_before:
        await mark_changed_ranks(db, last_event)
        outdated |= await mark_forks_of_new_totals(db, last_event)
    await keep_out_pruned_copies(db, rows, (sharers | shared_before) & numbers.keys())

    texts = []
    for session, number in numbers.items():
        new = [row for row in rows.texts.get(session, ()) if row[2] >= text_since[session]]
        texts += [(number, *row) for row in new]
        if await replace_shortened(db, session, number, new):
            outdated.add(session)
    if texts:
        await db.executemany(_APPEND_TEXT, texts)
        # In one statement: a trigger would make the index write a segment for each row.
        add = "INSERT INTO text_index (rowid, body) SELECT number, body FROM texts WHERE number > ?"
        await db.run(add, last_text)
    outdated |= await share_with_forks(db, pairs)
    await _advance_sources(db, rows, numbers, now)
    for name, value in rows.notes.items():
        await db.set_note(name, value)
    return Appended(numbers, sharers, outdated)


async def append_events(db: Db, rows: Rows, numbers: dict[str, int]) -> None:
    """Insert the events alone. One that is stored already is replaced only by a better version."""
    if events := [(numbers[session], *row) for session, own in rows.events.items() for row in own]:
        await db.executemany(_APPEND_EVENT, events)


async def _advance_sources(db: Db, rows: Rows, numbers: dict[str, int], now: float) -> None:
    if rows.sources:
        sources = [
            (name_hash(path), *state, numbers.get(rows.session_of.get(path, "")))
            for (path, *state), _ in rows.sources
        ]
        await db.executemany(_ADVANCE_SOURCE, sources)
        await db.executemany(
            "DELETE FROM problems WHERE source = ? AND (line > ? OR line = 0)",
            [(source.path, lines_before) for source, lines_before in rows.sources],
        )
    if rows.problems:
        [(last,)] = await db.run("SELECT coalesce(max(rowid), 0) FROM problems")
        pruned = {log.path for log, _ in rows.sources if await lost_its_samples(db, log.path)}
        problems = [
            (source, each.line, now, each.reason, "" if source in pruned else each.sample)
            for source, each in rows.problems
        ]
        await db.executemany("INSERT OR REPLACE INTO problems VALUES (?, ?, ?, ?, ?)", problems)
        await db.run(_KEEP_LATEST_SAMPLES, last)


async def remember_roots(db: Db, roots: Iterable[str], since: float) -> None:
    insert = "INSERT INTO roots VALUES (?, ?) ON CONFLICT DO UPDATE SET since = min(since, ?2)"
    await db.executemany(insert, [(os.fsencode(root), since) for root in roots])

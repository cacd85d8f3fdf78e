"""Appending to the event log."""

import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from . import counts, lifecycle, packing
from .bookkeeping import FORGOTTEN, name_hash
from .connection import Db
from .copies import mark_forks_of_new_totals, mark_sharers
from .forgetting import keep_out_forgotten
from .owners import mark_changed_ranks
from .packing import PACKED_KINDS
from .pruning import keep_out_pruned_copies, lost_its_samples
from .redacting import mask_repeats, share_with_forks
from .rereading import drop_replaced
from .rewriting import replace_shortened
from .rows import Row, Rows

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

_FACTS_OF = """
SELECT facts FROM json_each(?) j CROSS JOIN events e ON e.session = json_extract(j.value, '$[0]')
AND e.kind = json_extract(j.value, '$[1]') AND e.id = json_extract(j.value, '$[2]')
"""

_KNOWN_KEYS = """
SELECT t.key FROM json_each(?) j CROSS JOIN texts t ON t.session = ? AND t.key = j.value
"""
# A text that several logs repeat has its earliest time, whichever of them is read first.
_KEEP_EARLIEST_TIME = "UPDATE texts SET at = ?1 WHERE session = ?2 AND key = ?3 AND at > ?1"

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

_LAST_EVENT = "SELECT coalesce(max(number), 0) FROM events"
_LAST_TEXT = "SELECT coalesce(max(number), 0) FROM texts"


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
    [(last_event,)] = await db.run(_LAST_EVENT)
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

    texts = {}
    for session, number in numbers.items():
        texts[number] = [
            row for row in rows.texts.get(session, ()) if row[2] >= text_since[session]
        ]
        if await replace_shortened(db, session, number, texts[number]):
            outdated.add(session)
    await _append_texts(db, texts)
    outdated |= await share_with_forks(db, pairs)
    await _advance_sources(db, rows, numbers, now)
    for name, value in rows.notes.items():
        await db.set_note(name, value)
    return Appended(numbers, sharers, outdated)


async def append_events(db: Db, rows: Rows, numbers: dict[str, int]) -> None:
    """Insert the events alone. One that is stored already is replaced only by a better version."""
    events: list[Row] = []
    for session, own in rows.events.items():
        bulky = [row[-1] for row in own if row[0] in PACKED_KINDS]
        facts = iter(await packing.pack(db, bulky, packing.FACTS_BLOCK_BYTES))
        events += [
            (numbers[session], *row[:-1], next(facts) if row[0] in PACKED_KINDS else row[-1])
            for row in own
        ]
    if not events:
        return
    packed = {row[-1]: row for row in events if type(row[-1]) is bytes}
    [(last,)] = await db.run(_LAST_EVENT) if packed else [(0,)]
    cursor = await db.executemany(_APPEND_EVENT, events)
    if packed and cursor.rowcount < len(events):
        added = set(await db.column("SELECT facts FROM events WHERE number > ?", last))
        others = json.dumps([row[:3] for place, row in packed.items() if place not in added])
        await packing.drop(db, packed.keys() - added - set(await db.column(_FACTS_OF, others)))


async def _append_texts(db: Db, texts: dict[int, list[Row]]) -> None:
    """Insert and index the texts of sessions, given by number. The first with a key is kept."""
    [(number,)] = await db.run(_LAST_TEXT) if any(texts.values()) else [(0,)]
    added, indexed, repeats = [], [], []
    for session, own in texts.items():
        keys = json.dumps([row[0] for row in own])
        known, new = set(await db.column(_KNOWN_KEYS, keys, session) if own else ()), []
        for key, kind, at, body in own:
            if key in known:
                repeats.append((at, session, key))
            else:
                known.add(key)
                new.append((key, kind, at, body))
        bodies = await packing.pack(db, [row[-1] for row in new], packing.TEXT_BLOCK_BYTES)
        for row, stored in zip(new, bodies, strict=True):
            number += 1
            added.append((number, session, *row[:-1], stored))
            indexed.append((number, row[-1]))
    if added:
        await db.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?)", added)
        await db.executemany("INSERT INTO text_index (rowid, body) VALUES (?, ?)", indexed)
    if repeats:
        await db.executemany(_KEEP_EARLIEST_TIME, repeats)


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

"""Deleting old text, and keeping it from coming back. The events, and so every number, stay."""

import json
from collections.abc import Iterable

from .blocks import BODY, in_stored_order
from .bookkeeping import name_hash
from .connection import Db
from .copies import MATCHES, match_parameters
from .owners import owned_since
from .rows import Rows

_WITH_TEXT_PAST_CUTOFF = """
SELECT id FROM sessions s WHERE text_since > 0
AND EXISTS (SELECT 1 FROM texts WHERE session = s.number AND at < s.text_since)
"""
_LOGS_OF_PRUNED_SESSIONS = """
SELECT path_hash FROM sources JOIN sessions s ON s.number = session WHERE s.text_since = ?
"""

_LOST_ITS_SAMPLES = """
SELECT 1 FROM sources JOIN sessions s ON s.number = session WHERE path_hash = ? AND text_since > 0
UNION ALL SELECT 1 FROM notes WHERE name = ?
"""
# A copy may bear a later time than the message that it repeats.
_PRUNED_COPIES = f"""
SELECT DISTINCT line, identity FROM events e CROSS JOIN sessions s ON s.number = e.session
WHERE {MATCHES} AND e.at < s.text_since
"""


async def keep_out_pruned_copies(db: Db, rows: Rows, sharers: Iterable[str]) -> None:
    """Take out of `rows` the texts that a fork or a resume copied from a pruned session."""
    if not (sessions := [each for each in sharers if rows.texts.get(each)]):
        return
    [(cutoff,)] = await db.run("SELECT max(text_since) FROM sessions WHERE shares")
    if not cutoff:
        return
    keys = {(line, identity) for s in sessions for *_, line, identity, _ in rows.events[s]}
    # If a message's owner is newer than every cut-off, its other holders need no look.
    keys -= await owned_since(db, keys, cutoff)
    found = await db.run(_PRUNED_COPIES, *match_parameters(keys))
    pruned = {key for row in found for key in row if key}
    for session in sessions:
        # A text has the time of the event that it belongs to.
        times = {row[2] for row in rows.events[session] if not pruned.isdisjoint(row[-3:-1])}
        rows.texts[session] = [text for text in rows.texts[session] if text[2] not in times]


async def set_cutoff(db: Db, sessions: Iterable[str], before: float) -> None:
    """Keep these sessions' older text out from now on. A cut-off never moves back."""
    update = "UPDATE sessions SET text_since = max(text_since, ?) WHERE id = ?"
    await db.executemany(update, [(before, session) for session in sessions])


async def sessions_past_cutoff(db: Db) -> list[str]:
    return await db.column(_WITH_TEXT_PAST_CUTOFF)


async def prune_session(db: Db, session: str) -> int:
    """Delete the text from before this session's cut-off, and return how many texts went."""
    rows = await db.run("SELECT number, text_since FROM sessions WHERE id = ?", session)
    return sum([await delete_texts(db, number, before) for number, before in rows])


async def prune_samples(db: Db, before: float) -> bool:
    """Empty the older samples of unreadable lines, and return whether there were any."""
    # A sample is dated by when it was read, so those from the log of a pruned session go too.
    logs = set(await db.column(_LOGS_OF_PRUNED_SESSIONS, before))
    samples = await db.run("SELECT rowid, source, at FROM problems WHERE sample != ''")
    old = {row: source for row, source, at in samples if at < before or name_hash(source) in logs}
    await db.executemany("UPDATE problems SET sample = '' WHERE rowid = ?", zip(old))
    notes = map(_samples_note, old.values())
    await db.executemany("INSERT OR IGNORE INTO notes VALUES (?, '')", zip(notes))
    return bool(old)


async def lost_its_samples(db: Db, log: bytes) -> bool:
    """Return whether this log's samples or its session's text were pruned. It then keeps none."""
    return bool(await db.run(_LOST_ITS_SAMPLES, name_hash(log), _samples_note(log)))


def _samples_note(log: bytes) -> str:
    """Return the note that marks a log's samples as pruned, since it may have no session."""
    return f"samples_pruned:{name_hash(log).hex()}"


async def delete_texts(db: Db, session: int, before: float = float("inf"), under: str = "") -> int:
    """Delete a session's texts and return how many. `under` limits it to keys that start so."""
    where = "session = ?1 AND at < ?2 AND substr(key, 1, length(?3)) = ?3"
    return await _delete_where(db, where, session, before, under)


async def delete_numbered_texts(db: Db, numbers: list[int]) -> None:
    await _delete_where(db, "number IN (SELECT value FROM json_each(?))", json.dumps(numbers))


async def _delete_where(db: Db, where: str, *values: object) -> int:
    unindex = f"INSERT INTO text_index (text_index, rowid, body) SELECT 'delete', number, {BODY}"
    chosen = in_stored_order("texts", where)
    await db.run(f"{unindex} FROM texts WHERE {chosen} ORDER BY number", *values)
    async with db.execute(f"DELETE FROM texts WHERE {where}", values) as cursor:
        return cursor.rowcount

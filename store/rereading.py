"""Removing what an earlier reader took from lines that have just been read again.

A new reader may give a line other events, or the same ones under other ids, and both versions
would then count. An old event goes only if it has the offset and the time of a line that is still
there, so a log that was cut or rewritten costs the store nothing.
"""

import json
from collections.abc import Collection

from ..events.collector import TextKind, text_key
from ..events.types import LOG_KINDS, LogRank
from .blocks import BODY, FACTS
from .connection import Db
from .pruning import delete_numbered_texts
from .rows import Reread, Row, Rows, short_reader_version

_SAME_START = 200  # Texts are compared by this many characters, since one may be shortened.

_IN_RANGE = f"""
SELECT number, kind, id, at, position, coalesce(json_extract({FACTS}, '$.agent'), '') FROM events
WHERE number IN (
    SELECT number FROM events
    WHERE session = ? AND position & {LogRank.AGENT_LOG.position(0) - 1} BETWEEN ? AND ?
      AND kind IN {LOG_KINDS!r} AND reader != ?
)
"""
_DELETE = """
DELETE FROM events WHERE number IN (SELECT value FROM json_each(?))
RETURNING kind, id, iif(kind = 'prompt', json_extract(facts, '$.text'), NULL)
"""
_TEXT_KINDS = {
    "prompt": TextKind.PROMPT,
    "reply": TextKind.REPLY,
    "tool_use": TextKind.COMMAND,
    "tool_result": TextKind.RESULT,
    "api_error": TextKind.RESULT,
}
_STILL_NAMED = """
SELECT 1 FROM events WHERE session = ?1 AND kind IN ('call_started', 'call_finished') AND id = ?2
UNION ALL
SELECT 1 FROM events
WHERE session = ?1 AND kind = 'prompt' AND ?3 = 'prompt' AND json_extract(facts, '$.text') = ?2
"""
_TEXTS = f"""
SELECT number, key, kind, at, substr({BODY}, 1, {_SAME_START}) FROM texts
WHERE number IN (
    SELECT number FROM texts
    WHERE session = ? AND (at BETWEEN ? AND ? OR key IN (SELECT value FROM json_each(?)))
)
"""


async def drop_replaced(db: Db, rows: Rows, numbers: dict[str, int]) -> set[str]:
    """Delete the events and texts that these rows replace. Return the sessions that lost any."""
    changed = set()
    for reread in rows.rereads:
        if number := numbers.get(session := reread.session):
            gone = await _drop_events(db, number, reread, rows.events[session])
            await _drop_texts(db, number, gone, rows.texts.get(session, []))
            if gone:
                changed.add(session)
    return changed


async def _drop_events(db: Db, session: int, reread: Reread, new: list[Row]) -> list[Row]:
    """Delete the earlier reader's events from the lines that were read again, and return them."""
    restated = {(kind, name, position) for kind, name, _, position, *_ in new}
    reader = short_reader_version(reread.reader)
    stored = await db.run(_IN_RANGE, session, reread.start, reread.end - 1, reader)
    old = [
        number
        for number, kind, name, at, position, agent in stored
        if (kind, name, position) not in restated and reread.contains(agent, at)
    ]
    return await db.run(_DELETE, json.dumps(old))


async def _drop_texts(db: Db, session: int, gone: Collection[Row], new: list[Row]) -> None:
    """Delete the texts of the deleted events, and those that come again as another key or kind."""
    orphans = set()
    for kind, name, prompt in gone:
        owner = prompt if kind == "prompt" else name
        if kind in _TEXT_KINDS and not await db.run(_STILL_NAMED, session, owner, kind):
            orphans.add(text_key(_TEXT_KINDS[kind], owner))
    kinds = {key: kind for key, kind, _, _ in new}
    renamed = {(kind, at, body[:_SAME_START]) for _, kind, at, body in new}
    times = [at for _, at, _ in renamed]
    first, last = min(times, default=0), max(times, default=0)
    stored = await db.run(_TEXTS, session, first, last, json.dumps([*orphans]))
    old = [
        number
        for number, key, kind, at, start in stored
        if (kinds[key] != kind if key in kinds else key in orphans or (kind, at, start) in renamed)
    ]
    await delete_numbered_texts(db, old)

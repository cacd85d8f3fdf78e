"""Removing sessions for good. Only hashes remain, which keep them from being read again."""

from ..checkout import find_checkout
from ..events.harvest import TextKind, text_key
from .bookkeeping import FORGOTTEN, name_hash
from .connection import Db
from .copies import release_copies
from .derived import TABLES
from .pruning import delete_texts
from .rows import Rows, SourceRow

_DROP_ORIGIN = """
UPDATE events SET facts = json_remove(facts, '$.origin')
WHERE session = (SELECT number FROM sessions WHERE id = ?) AND json_extract(facts, '$.origin') = ?
"""

_JUDGEMENTS_THAT_READ = """
SELECT e.session, e.id FROM sessions s
CROSS JOIN events e ON e.session = s.number AND e.kind = 'judged'
WHERE json_extract(e.facts, '$.report.other_session') = ?
"""


async def forget_session(db: Db, session: str, now: float) -> set[str]:
    """Returns the other sessions that hold copies of its messages."""
    await remember_forgotten(db, session, now)
    found = await db.execute_fetchall("SELECT number FROM sessions WHERE id = ?", (session,))
    holders = set()
    for (number,) in found:
        holders = await release_copies(db, number)
        await db.executemany(_DROP_ORIGIN, [(holder, session) for holder in holders])
        await delete_texts(db, number)
        for other, judgement in await db.execute_fetchall(_JUDGEMENTS_THAT_READ, (session,)):
            await delete_texts(db, other, under=text_key(TextKind.REPORT, judgement))
        await _forget_sources(db, number, session)
        for table in ("events", "readings", "fingerprints", *TABLES):
            await db.execute_fetchall(f"DELETE FROM {table} WHERE session = ?", (number,))
        await db.execute_fetchall("DELETE FROM sessions WHERE number = ?", (number,))
    return holders


async def remember_forgotten(db: Db, name: str, now: float) -> None:
    await db.execute_fetchall(
        "INSERT OR REPLACE INTO forgotten VALUES (?, ?)", (name_hash(name), now)
    )


async def keep_out_forgotten(db: Db, rows: Rows) -> None:
    """Take out of `rows` the forgotten sessions, and the past sessions of forgotten projects."""
    [(any_forgotten,)] = await db.execute_fetchall("SELECT EXISTS (SELECT 1 FROM forgotten)")
    if not any_forgotten:
        return
    gone = {session for session in list(rows.events) if await _is_forgotten(db, session, rows)}
    for session in gone:
        del rows.events[session]
    sources = {source for source, session in rows.session_of.items() if session in gone}
    rows.problems = [(source, each) for source, each in rows.problems if source not in sources]
    rows.sources = [
        (SourceRow(row.path, 0, 0, FORGOTTEN, b"") if row.path in sources else row, lines)
        for row, lines in rows.sources
    ]


async def _is_forgotten(db: Db, session: str, rows: Rows) -> bool:
    query = "SELECT at FROM forgotten WHERE hash = ?"
    if await db.execute_fetchall(query, (name_hash(session),)):
        return True
    place = rows.places.get(session)
    if not place or await db.execute_fetchall("SELECT 1 FROM sessions WHERE id = ?", (session,)):
        return False
    checkout = find_checkout(place.cwd)
    for folder in {place.cwd, checkout.project if checkout else place.cwd}:
        for (at,) in await db.execute_fetchall(query, (name_hash(folder),)):
            if place.at < at:
                await remember_forgotten(db, session, at)
                return True
    return False


async def _forget_sources(db: Db, number: int, session: str) -> None:
    rows = await db.execute_fetchall(
        f"UPDATE sources SET reader = '{FORGOTTEN}', cursor = x'', session = NULL "
        "WHERE session = ? RETURNING path_hash",
        (number,),
    )
    hashes = {path_hash for (path_hash,) in rows}
    sources = await db.execute_fetchall("SELECT DISTINCT source FROM problems")
    await db.executemany(
        "DELETE FROM problems WHERE source = ?",
        [(source,) for (source,) in sources if name_hash(source) in hashes],
    )
    await db.execute_fetchall(
        "DELETE FROM problems WHERE instr(CAST(source AS TEXT) || sample, ?)", (session,)
    )
    await db.execute_fetchall(
        "DELETE FROM roots WHERE instr(CAST(path AS TEXT), '/' || ? || '.jsonl')", (session,)
    )

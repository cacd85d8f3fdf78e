"""Writing the tables that are derived from the log."""

import zlib
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import msgspec
from ctxstats.signals.reading import Reading
from ctxstats.signals.report import Bill, Overview, SessionResults
from ctxstats.store.connection import Db
from ctxstats.store.filters import is_session
from ctxstats.store.projects import IDENTIFIED
from ctxstats.store.rows import Row
from msgspec.structs import asdict, astuple

_OWN_FIELDS = [name for name in Overview.__struct_fields__ if name != "project_label"]
_own_values = attrgetter(*_OWN_FIELDS)
# Once a session has a place, its project is for `_move` and `write_projects` to say.
_OVERVIEW = ", ".join(
    "project = iif(place ISNULL, ?, project)" if name == "project" else f"{name} = ?"
    for name in _OWN_FIELDS
)
_PROJECTS_AT = """
SELECT place, project, project_label FROM sessions WHERE number IN (
    SELECT (SELECT number FROM sessions WHERE place = value LIMIT 1) FROM json_each(?)
)
"""
TABLES = {
    "requests": 11,
    "gaps": 5,
    "calls": 9,
    "compactions": 4,
    "files": 2,
    "fixes": 5,
    "bills": 4,
    "awaited": 4,
}
"""Those with rows per session, and how many columns each has."""


class Stale(NamedTuple):
    number: int
    id: str
    revision: int


class DerivedRows(NamedTuple):
    """A settlement as rows, ready to cross from a worker to the writer."""

    session: Stale
    overview: Row
    place: str | None
    packed: bytes
    tables: dict[str, list[Row]]
    final: bool
    """False if the readings will still change with no new event."""


def derived_rows(
    session: Stale, settlement: SessionResults, final: bool, awaited: Iterable[Row] = ()
) -> DerivedRows:
    number, report = session.number, settlement.report
    readings = {"signals": report.signals, "details": report.details}
    tables: dict[str, list[Row]] = {
        "requests": [(number, *astuple(row)) for row in settlement.requests],
        "gaps": [(number, *astuple(row)) for row in settlement.gaps],
        "calls": [(number, *astuple(row)) for row in settlement.calls],
        "compactions": [(number, row.at, None, row.model) for row in report.details.compactions],
        "files": [(number, path) for path in settlement.files],
        "bills": [(number, b.kind, b.name, _figures(b)) for b in settlement.bills],
        "fixes": [
            (number, f.failed, f.passed, f.at, "\n".join(f.edited)) for f in settlement.fixes
        ],
        "awaited": [(number, *row) for row in awaited],
    }
    packed = zlib.compress(msgspec.json.encode(readings), 3)
    has_place = settlement.place and is_session(report.session)
    place = msgspec.json.encode(settlement.place).decode() if has_place else None
    return DerivedRows(session, _own_values(report.session), place, packed, tables, final)


def _figures(bill: Bill) -> str:
    figures = {k: v for k, v in asdict(bill).items() if v and k not in ("kind", "name")}
    return msgspec.json.encode(figures).decode()


async def write_streamed(
    db: Db, session: int, overview: Overview, readings: dict[str, Reading], is_current: bool
) -> None:
    """Only a session that `is_current`, and so no piece of history, is owed a summary."""
    await db.execute_fetchall(
        f"UPDATE sessions SET {_OVERVIEW}, streamed = ?, unrested = ? WHERE number = ?",
        (*_own_values(overview), msgspec.json.encode(readings).decode(), is_current, session),
    )


async def write_recomputed(db: Db, batch: list[DerivedRows]) -> dict[str, int]:
    """Returns the sessions written. One that has changed meanwhile is left stale."""
    marks = ", ".join("?" * len(batch))
    numbers = [each.session.number for each in batch]
    rows = await db.execute_fetchall(
        f"SELECT id, revision, place FROM sessions WHERE number IN ({marks})", numbers
    )
    current = {(session, revision): place for session, revision, place in rows}
    batch = [each for each in batch if (each.session.id, each.session.revision) in current]
    await db.executemany(
        f"UPDATE sessions SET {_OVERVIEW}, streamed = NULL, stale = ? WHERE number = ?",
        [(*each.overview, not each.final, each.session.number) for each in batch],
    )
    before = {session: place for (session, _), place in current.items()}
    if moved := [each for each in batch if each.place != before[each.session.id]]:
        await _move(db, moved, left_a_place=any(before[each.session.id] for each in moved))
    await db.executemany(
        "INSERT OR REPLACE INTO readings VALUES (?, ?)",
        [(each.session.number, each.packed) for each in batch],
    )
    for table, width in TABLES.items():
        await db.executemany(
            f"DELETE FROM {table} WHERE session = ?", [(each.session.number,) for each in batch]
        )
        await db.executemany(
            f"INSERT INTO {table} VALUES ({', '.join('?' * width)})",
            [row for each in batch for row in each.tables[table]],
        )
    await db.executemany(
        "DELETE FROM problems WHERE source = ?", [(_as_source(each.session),) for each in batch]
    )
    return {each.session.id: each.session.number for each in batch}


async def _move(db: Db, moved: list[DerivedRows], *, left_a_place: bool) -> None:
    """Store their places. Most are known already, and then so is the project."""
    wanted = {each.place for each in moved}
    rows = await db.execute_fetchall(_PROJECTS_AT, (msgspec.json.encode(wanted).decode(),))
    known = {place: (project, label) for place, project, label in rows}
    await db.executemany(
        "UPDATE sessions SET place = ?1, project = coalesce(?2, json_extract(?1, '$.folder')), "
        "project_label = ?3 WHERE number = ?4",
        [(e.place, *known.get(e.place, (None, None)), e.session.number) for e in moved],
    )
    if left_a_place or wanted - known.keys():
        await invalidate_projects(db)


async def invalidate_projects(db: Db) -> None:
    """Have every session's project worked out again."""
    await db.execute_fetchall("DELETE FROM notes WHERE name = ?", (IDENTIFIED,))


async def places(db: Db) -> list[str]:
    rows = await db.execute_fetchall("SELECT DISTINCT place FROM sessions WHERE place NOTNULL")
    return [place for (place,) in rows]


async def write_projects(db: Db, projects: Iterable[tuple[str, str, str]]) -> None:
    """Give a folder and a label to the sessions of each place."""
    await db.executemany(
        "UPDATE sessions SET project = ?1, project_label = ?2 "
        "WHERE place = ?3 AND (project, project_label) IS NOT (?1, ?2)",
        projects,
    )


async def mark_stale_at(db: Db, place: str) -> list[tuple[str, int]]:
    """Return the id and number of each session of this place."""
    rows = await db.execute_fetchall(
        "UPDATE sessions SET stale = 1, revision = revision + 1 WHERE place = ? "
        "RETURNING id, number",
        (place,),
    )
    return [(session, number) for session, number in rows]


def _as_source(session: Stale) -> bytes:
    return f"session {session.id}".encode()


async def give_up(db: Db, session: Stale, now: float) -> None:
    """Leave a session that can't be worked out until its next event, and let `doctor` say so."""
    unchanged = await db.execute_fetchall(
        "UPDATE sessions SET stale = 0 WHERE id = ? AND revision = ? RETURNING 1",
        (session.id, session.revision),
    )
    if not unchanged:
        return  # That event has come meanwhile, or the session has been forgotten.
    await db.execute_fetchall(
        "INSERT OR REPLACE INTO problems VALUES (?, 0, ?, ?, '')",
        (_as_source(session), now, "a fault in ctx-stats: see the daemon's log"),
    )


async def stale_sessions(db: Db) -> list[Stale]:
    """The most recent first."""
    rows = await db.execute_fetchall(
        "SELECT number, id, revision FROM sessions INDEXED BY stale_sessions "
        "WHERE stale ORDER BY last_at DESC, number"
    )
    return [Stale(*row) for row in rows]


async def refreshed(db: Db, session: Stale) -> Stale | None:
    """The session as it stands now, or None if it has been forgotten."""
    rows = await db.execute_fetchall(
        "SELECT number, id, revision FROM sessions WHERE id = ?", (session.id,)
    )
    return next((Stale(*row) for row in rows), None)


async def stop_awaiting(db: Db, sessions: Iterable[int]) -> None:
    """Have these worked out again, which tells whether they still wait for a commit."""
    rows = [(number,) for number in sessions]
    await db.executemany("DELETE FROM awaited WHERE session = ?", rows)
    await db.executemany(
        "UPDATE sessions SET stale = 1, revision = revision + 1 WHERE number = ?", rows
    )


async def mark_all_stale(db: Db) -> None:
    await db.execute_fetchall("UPDATE sessions SET stale = 1, revision = revision + 1")
    await invalidate_projects(db)


async def resting_sessions(db: Db, idle_since: float) -> list[str]:
    """Those that have ended or gone idle since their followers were last told."""
    rows = await db.execute_fetchall(
        "SELECT id FROM sessions INDEXED BY unrested_sessions WHERE unrested AND streamed IS NULL "
        "AND (state = 'ended' OR coalesce(last_at, 0) < ?)",
        (idle_since,),
    )
    return [session for (session,) in rows]


async def mark_rested(db: Db, session: str) -> None:
    await db.execute_fetchall("UPDATE sessions SET unrested = 0 WHERE id = ?", (session,))

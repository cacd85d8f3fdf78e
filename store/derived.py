"""Writing the tables that are derived from a session's events, and each session's project."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from ..signals.bill_sums import figures_of
from ..signals.report import Overview, SessionResults
from . import lifecycle
from .connection import Db
from .filters import is_session
from .lifecycle import Revision
from .parts import part_row
from .projects import PROJECTS_GROUPED
from .rows import Row
from .traces import pack

_PROJECTS_AT = """
SELECT place, project, project_label FROM sessions WHERE number IN (
    SELECT (SELECT number FROM sessions WHERE place = value LIMIT 1) FROM json_each(?)
)
"""
# The derived tables with several rows per session.
TABLES: tuple[str, ...] = (
    "requests",
    "gaps",
    "calls",
    "compactions",
    "files",
    "fixes",
    "bills",
    "awaited",
)
TABLES += ("parts", "fits", "traces")


class DerivedRows(NamedTuple):
    """A recomputed session as rows, ready to be sent from a worker to the writer."""

    session: Revision
    overview: Overview
    place: str | None  # Where it ran, as JSON.
    packed: bytes  # Its readings, as compressed JSON.
    tables: dict[str, list[Row]]
    final: bool  # False if time alone can still change the readings.


def derived_rows(
    session: Revision, results: SessionResults, final: bool, awaited: Iterable[Row]
) -> DerivedRows:
    """Turn a session's results into rows. `awaited` has the files to watch for a commit."""
    number, report = session.number, results.report
    readings = {"signals": report.signals, "details": report.details}
    compactions = zip(report.details.compactions, results.compaction_branches, strict=True)
    tables: dict[str, list[Row]] = {
        "requests": [(number, *astuple(row)) for row in results.requests],
        "gaps": [(number, *astuple(row)) for row in results.gaps],
        "calls": [(number, *astuple(row)) for row in results.calls],
        "compactions": [(number, row.at, None, row.model, branch) for row, branch in compactions],
        "parts": [part_row(number, row) for row in results.parts],
        "fits": [(number, *astuple(row)) for row in results.fits],
        "traces": [(number, pack(results.trace))] if results.trace else [],
        "files": [(number, path) for path in results.files],
        "bills": [
            (number, b.kind, b.name, msgspec.json.encode(figures_of(b)).decode())
            for b in results.bills
        ],
        "fixes": [(number, f.failed, f.passed, f.at, "\n".join(f.edited)) for f in results.fixes],
        "awaited": [(number, *row) for row in awaited],
    }
    packed = zlib.compress(msgspec.json.encode(readings), 3)
    has_place = results.place and is_session(report.session)
    place = msgspec.json.encode(results.place).decode() if has_place else None
    return DerivedRows(session, report.session, place, packed, tables, final)


async def write_recomputed(db: Db, batch: list[DerivedRows]) -> dict[str, int]:
    """Write the sessions that have not changed meanwhile, and return their numbers by id."""
    saved = await lifecycle.save_recomputed(db, [(e.session, e.overview, e.final) for e in batch])
    batch = [each for each in batch if each.session in saved]
    numbers = {each.session.id: each.session.number for each in batch}
    await _save_places(db, batch)
    readings = [(each.session.number, each.packed) for each in batch]
    await db.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", readings)
    for table in TABLES:
        await db.executemany(f"DELETE FROM {table} WHERE session = ?", zip(numbers.values()))
        if rows := [row for each in batch for row in each.tables[table]]:
            marks = ", ".join("?" * len(rows[0]))
            await db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    await db.executemany("DELETE FROM problems WHERE source = ?", zip(map(_as_source, numbers)))
    return numbers


async def _save_places(db: Db, batch: list[DerivedRows]) -> None:
    """Save the places that have changed. A session at a known place gets that place's project."""
    numbers = [each.session.number for each in batch]
    query = f"SELECT number, place FROM sessions WHERE number IN ({', '.join('?' * len(batch))})"
    before = dict(await db.run(query, *numbers))
    if not (moved := [each for each in batch if each.place != before[each.session.number]]):
        return
    wanted = {each.place for each in moved}
    rows = await db.run(_PROJECTS_AT, msgspec.json.encode(wanted).decode())
    known = {place: (project, label) for place, project, label in rows}
    await db.executemany(
        "UPDATE sessions SET place = ?1, project = coalesce(?2, json_extract(?1, '$.folder')), "
        "project_label = ?3 WHERE number = ?4",
        [(e.place, *known.get(e.place, (None, None)), e.session.number) for e in moved],
    )
    if wanted - known.keys() or any(before[each.session.number] for each in moved):
        await db.drop_note(PROJECTS_GROUPED)


async def places(db: Db) -> list[str]:
    return await db.column("SELECT DISTINCT place FROM sessions WHERE place NOTNULL")


async def write_projects(db: Db, projects: Iterable[tuple[str, str, str]]) -> None:
    """Set the project of each place's sessions, from rows of a folder, a label and a place."""
    await db.executemany(
        "UPDATE sessions SET project = ?1, project_label = ?2 "
        "WHERE place = ?3 AND (project, project_label) IS NOT (?1, ?2)",
        projects,
    )


async def sessions_at(db: Db, place: str) -> dict[str, int]:
    return dict(await db.run("SELECT id, number FROM sessions WHERE place = ?", place))


async def record_failure(db: Db, session: Revision, now: float) -> None:
    """Give up on a session until its next event, and record the problem for `doctor`."""
    if await lifecycle.mark_failed(db, session):
        insert = "INSERT OR REPLACE INTO problems VALUES (?, 0, ?, ?, '')"
        reason = "a fault in ctx-stats: see the daemon's log"
        await db.run(insert, _as_source(session.id), now, reason)


async def invalidate_all(db: Db) -> None:
    await lifecycle.mark_all_stale(db)
    await db.drop_note(PROJECTS_GROUPED)


def _as_source(session: str) -> bytes:
    return f"session {session}".encode()

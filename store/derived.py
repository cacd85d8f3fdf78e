"""Writing the tables that are derived from a session's events, and each session's project."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from ..signals.bill_sums import figures_of
from ..signals.report import Overview, SessionResults, SessionTotals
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
TABLES: tuple[str, ...] = ("requests", "gaps", "calls", "compactions", "files", "fixes", "bills")
TABLES += ("awaited", "parts", "fits", "traces")

_Tables = dict[str, list[Row]]  # Each table's rows, without the session's number.


class TotalsRows(NamedTuple):
    """A session's totals as rows, ready to be sent from a worker to the writer."""

    overview: Overview
    place: str | None  # Where it ran, as JSON.
    tables: _Tables


class DerivedRows(NamedTuple):
    """A recomputed session, likewise."""

    session: Revision
    totals: TotalsRows
    packed: bytes  # Its readings, as compressed JSON.
    tables: _Tables
    final: bool  # False if time alone can still change the readings.


def totals_rows(totals: SessionTotals) -> TotalsRows:
    tables: _Tables = {
        "requests": list(map(astuple, totals.requests)),
        "gaps": list(map(astuple, totals.gaps)),
        "calls": list(map(astuple, totals.calls)),
        "compactions": list(map(astuple, totals.compactions)),
    }
    has_place = totals.place and is_session(totals.overview)
    place = msgspec.json.encode(totals.place).decode() if has_place else None
    return TotalsRows(totals.overview, place, tables)


def derived_rows(
    session: Revision, results: SessionResults, final: bool, awaited: Iterable[Row]
) -> DerivedRows:
    """Turn a session's results into rows. `awaited` has the files to watch for a commit."""
    readings = {"signals": results.report.signals, "details": results.report.details}
    tables: _Tables = {
        "parts": list(map(part_row, results.parts)),
        "fits": list(map(astuple, results.fits)),
        "traces": [(pack(results.trace),)] if results.trace else [],
        "files": list(zip(results.files)),
        "bills": [
            (b.kind, b.name, msgspec.json.encode(figures_of(b)).decode()) for b in results.bills
        ],
        "fixes": [(f.failed, f.passed, f.at, "\n".join(f.edited)) for f in results.fixes],
        "awaited": list(awaited),
    }
    packed = zlib.compress(msgspec.json.encode(readings), 3)
    return DerivedRows(session, totals_rows(results.totals), packed, tables, final)


async def write_recomputed(db: Db, batch: list[DerivedRows]) -> dict[str, int]:
    """Write the sessions that have not changed meanwhile, and return their numbers by id."""
    overviews = [(each.session, each.totals.overview, each.final) for each in batch]
    saved = await lifecycle.save_recomputed(db, overviews)
    batch = [each for each in batch if each.session in saved]
    numbers = {each.session.id: each.session.number for each in batch}
    for table in TABLES:
        await db.executemany(f"DELETE FROM {table} WHERE session = ?", zip(numbers.values()))
    await write_totals(db, {each.session.number: each.totals for each in batch})
    await _insert(db, {each.session.number: each.tables for each in batch})
    readings = [(each.session.number, each.packed) for each in batch]
    await db.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", readings)
    await db.executemany("DELETE FROM problems WHERE source = ?", zip(map(_as_source, numbers)))
    await _drop_counts(db, numbers.values())
    return numbers


async def write_totals(db: Db, batch: dict[int, TotalsRows]) -> None:
    """Write the totals and places of sessions, given by number, that have no derived rows."""
    await _save_places(db, {number: each.place for number, each in batch.items()})
    await _insert(db, {number: each.tables for number, each in batch.items()})


async def _insert(db: Db, batch: dict[int, _Tables]) -> None:
    for table in TABLES:
        if rows := [(number, *row) for number, own in batch.items() for row in own.get(table, ())]:
            marks = ", ".join("?" * len(rows[0]))
            await db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


async def _drop_counts(db: Db, numbers: Iterable[int]) -> None:
    """Drop what is left of these sessions' counts. See `counts.py`."""
    await db.executemany("DELETE FROM counted_logs WHERE session = ? AND is_read", zip(numbers))
    if not await db.run("SELECT 1 FROM counted_logs LIMIT 1"):
        await db.run("DELETE FROM counted_messages")


async def _save_places(db: Db, batch: dict[int, str | None]) -> None:
    """Save the places that have changed. A session at a known place gets that place's project."""
    query = f"SELECT number, place FROM sessions WHERE number IN ({', '.join('?' * len(batch))})"
    before = dict(await db.run(query, *batch))
    if not (moved := {n: place for n, place in batch.items() if place != before[n]}):
        return
    wanted = set(moved.values())
    rows = await db.run(_PROJECTS_AT, msgspec.json.encode(wanted).decode())
    known = {place: (project, label) for place, project, label in rows}
    await db.executemany(
        "UPDATE sessions SET place = ?1, project = coalesce(?2, json_extract(?1, '$.folder')), "
        "project_label = ?3 WHERE number = ?4",
        [(place, *known.get(place, (None, None)), number) for number, place in moved.items()],
    )
    if wanted - known.keys() or any(before[number] for number in moved):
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
        await _drop_counts(db, [session.number])


async def invalidate_all(db: Db) -> None:
    await lifecycle.mark_all_stale(db)
    await db.drop_note(PROJECTS_GROUPED)


def _as_source(session: str) -> bytes:
    return f"session {session}".encode()

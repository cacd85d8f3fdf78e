"""Removing sessions for good. Only hashes remain, which keep them from being read again."""

import json
import os
from collections.abc import Collection, Sequence
from itertools import islice, product

from ..clients import registry
from ..core.checkout import nearest_checkout, worktrees_of
from ..events.collector import TextKind, text_key
from ..signals.projects import Place, Project, ancestors, path_key, slug, without_dot_git
from ..signals.session_info import SessionInfo
from .blocks import FACTS
from .bookkeeping import FORGOTTEN, HAS_FORGOTTEN, name_hash
from .connection import Db
from .copies import holders_of_copies
from .derived import TABLES, places
from .filters import IS_SESSION
from .owners import drop_ranks
from .projects import ANY_NAME, PROJECTS_GROUPED, decode_place, name_marker
from .pruning import delete_texts
from .rows import Rows, SourceRow, events_of

_MAX_LEVELS = 100
_TABLES = ("events", "readings", "fingerprints", "standings", "counted_logs", "counted_messages")
_PLACE_EVENTS = ("whereabouts", "folder_noted")

# Prefixes of the other names that are remembered as hashes, besides sessions and folders.
_REMOTE, _REPOSITORY, _SLUG = "remote ", "repository ", "slug "

_DROP_ORIGIN = f"""
UPDATE events SET facts = json_remove({FACTS}, '$.origin')
WHERE session IN (SELECT s.number FROM json_each(?1) j CROSS JOIN sessions s ON s.id = j.value)
  AND json_extract({FACTS}, '$.origin') IN (SELECT value FROM json_each(?2))
"""

_FORGET_SOURCES = f"""
UPDATE sources SET reader = '{FORGOTTEN}', cursor = x'', session = NULL WHERE session = ?
RETURNING path_hash
"""

_JUDGEMENTS_THAT_READ = """
SELECT e.session, e.id FROM sessions s
CROSS JOIN events e ON e.session = s.number AND e.kind = 'judged'
WHERE json_extract(e.facts, '$.report.other_session') = ?
"""


async def forget_sessions(db: Db, sessions: Sequence[str], now: float) -> set[str]:
    """Delete these sessions. Return the other sessions that hold copies of their messages."""
    holders = await holders_of_copies(db, sessions)
    await db.run(_DROP_ORIGIN, json.dumps([*holders]), json.dumps(sessions))
    # Their ranks name these sessions, and one that named a holder may now win.
    await drop_ranks(db, holders)
    for session in sessions:
        await _forget_session(db, session, now)
    await db.drop_note(PROJECTS_GROUPED)
    return holders


async def _forget_session(db: Db, session: str, now: float) -> None:
    """Delete every row of a session, including the usage limits that it reported."""
    await remember_forgotten(db, session, now)
    for number in await db.column("SELECT number FROM sessions WHERE id = ?", session):
        await delete_texts(db, number)
        for other, judgement in await db.run(_JUDGEMENTS_THAT_READ, session):
            await delete_texts(db, other, under=text_key(TextKind.REPORT, judgement))
        await _forget_sources(db, number, session)
        for table in (*_TABLES, *TABLES):
            await db.run(f"DELETE FROM {table} WHERE session = ?", number)
        await db.run("DELETE FROM sessions WHERE number = ?", number)


async def empty_ids_in(db: Db, folders: Collection[str]) -> list[str]:
    """Return the ids in these folders that never became a session, and so are in no list."""
    query = f"SELECT id, project, cwd FROM sessions s WHERE project NOTNULL AND NOT {IS_SESSION}"
    rows = await db.run(query)
    return [name for name, project, cwd in rows if project in folders or cwd in folders]


async def forget_folders(
    db: Db, folders: Collection[str], projects: Sequence[Project], now: float
) -> None:
    """Remember these folders as forgotten, with what tells their repositories from any other."""
    keys = set(map(path_key, folders))
    ours: set[str] = set()
    others: set[str] = set()
    for place in (place for project in projects for place in project.places):
        (ours if path_key(place.folder) in keys else others).update(_markers(place))
    listed = (top for folder in folders if os.path.isabs(folder) for top in worktrees_of(folder))
    ours.update(_REPOSITORY + path_key(top) for top in listed)
    for name in keys | (ours - others):
        await remember_forgotten(db, name, now)


async def remember_repositories(db: Db, before: Sequence[Project], now: float) -> None:
    """Remember each emptied project's names, so `exclude_projects` still covers its clones."""
    left = set(map(decode_place, await places(db)))
    for project in (each for each in before if left.isdisjoint(each.places)):
        paths = "/".join((project.label, *project.folders, *project.remotes))
        names = {ANY_NAME, *without_dot_git(paths).replace("\\", "/").casefold().split("/")}
        marks = {mark for each in project.places for mark in (each.remote, each.first_commit)}
        for name, mark in product(names, {"", slug(project.folder), *marks}):
            await remember_forgotten(db, name_marker(name, mark), now)


def _markers(place: Place) -> list[str]:
    """Return the names by which a later session could be recognised as being at this place."""
    marks = [_SLUG + slug(place.folder)] if place.folder.isascii() else []
    if place.in_repository:
        marks += [_REPOSITORY + path_key(top) for top in (place.folder, place.top) if top]
    return [*marks, _REMOTE + place.remote] if place.remote else marks


async def remember_forgotten(db: Db, name: str, now: float) -> None:
    await db.run("INSERT OR REPLACE INTO forgotten VALUES (?, ?)", name_hash(name), now)


async def keep_out_forgotten(db: Db, rows: Rows) -> None:
    """Take out of `rows` the forgotten sessions, and the past sessions of forgotten projects."""
    if not await db.run(HAS_FORGOTTEN):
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
    """Return whether this session was forgotten, or began in a project before that was."""
    if await db.run("SELECT 1 FROM forgotten WHERE hash = ?", name_hash(session)):
        return True
    place = rows.places.get(session)
    if not place or await db.run("SELECT 1 FROM sessions WHERE id = ?", session):
        return False
    info = SessionInfo(registry.traits())
    for event in events_of(row for row in rows.events[session] if row[0] in _PLACE_EVENTS):
        info.add(event)
    at = await _forgotten_at(db, info.place) if info.place else 0
    if place.at < at:
        await remember_forgotten(db, session, at)
    return place.at < at


async def _forgotten_at(db: Db, place: Place) -> float:
    """Return when the place's project was forgotten, or 0, by `signals/projects.py`'s rules."""
    checkout = nearest_checkout(place.cwd)
    own = [*place.folders, *map(path_key, place.folders)]
    main = [checkout.project, path_key(checkout.project)] if checkout else []
    if checkout and os.path.isdir(place.cwd):
        return await _latest(db, [*own, *main])
    if at := await _latest(db, [*own, _REMOTE + place.remote, _SLUG + place.main_slug]):
        return at
    if place.remote:
        return 0  # It has another remote, so it was a repository of its own.
    key = path_key(place.folder)
    above = [*islice(ancestors(key), _MAX_LEVELS)]
    names = [_REPOSITORY + each for each in above] + main
    if not await _latest(db, names):
        return 0
    # It is below a forgotten repository, but may be of a project that lies within that one.
    known = list(map(decode_place, await places(db)))
    repositories = {path_key(each.folder) for each in known if each.in_repository}
    for folder in (key, *above):
        if checkout and folder == path_key(checkout.top):
            return await _latest(db, main)
        if (at := await _latest(db, [_REPOSITORY + folder])) or folder in repositories:
            return at
    return 0


async def _latest(db: Db, names: Sequence[str]) -> float:
    """Return when any of these names was last forgotten, or 0."""
    marks = ", ".join("?" * len(names))
    query = f"SELECT coalesce(max(at), 0) FROM forgotten WHERE hash IN ({marks})"
    [(at,)] = await db.run(query, *map(name_hash, names))
    return float(at)


async def _forget_sources(db: Db, number: int, session: str) -> None:
    hashes = set(await db.column(_FORGET_SOURCES, number))
    sources = await db.column("SELECT DISTINCT source FROM problems")
    own = [source for source in sources if name_hash(source) in hashes]
    await db.executemany("DELETE FROM problems WHERE source = ?", zip(own))
    await db.run("DELETE FROM problems WHERE instr(CAST(source AS TEXT) || sample, ?)", session)
    await db.run("DELETE FROM roots WHERE instr(CAST(path AS TEXT), ?)", f"/{session}.jsonl")

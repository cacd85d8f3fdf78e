"""Giving every session its project, whenever a place, a repository or the user's choices change.

The rules are in `signals/projects.py`. This module adds what only the disk can tell.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import msgspec
from anyio import to_thread
from ctxstats.core.checkout import worktrees_of
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.daemon.writer import Writer
from ctxstats.events.types import RepositoryFound
from ctxstats.signals.projects import (
    Place,
    Project,
    ProjectChoices,
    ancestors,
    group_into_projects,
    last_name,
    path_key,
)
from ctxstats.store import derived, lifecycle, log
from ctxstats.store.connection import Db
from ctxstats.store.projects import (
    IDENTIFIED,
    Identified,
    changing_choices,
    choices_stamp,
    decode_place,
    has_git,
    load_choices,
)
from ctxstats.store.repositories import (
    existing_repositories,
    find_repository,
    first_commit_at,
    remote_at,
)
from ctxstats.store.rows import Rows
from msgspec.structs import replace

logger = logging.getLogger(__name__)


class _Grouping(NamedTuple):
    projects: list[tuple[str, str, str]]
    """Rows of a project's folder, its label, and one of its places as stored."""
    found: dict[str, RepositoryFound]
    """The repository of each deleted worktree that git still lists, by stored place."""
    note: Identified


async def identify_projects(writer: Writer, paths: Paths) -> None:
    """Group all sessions' places into projects, and store the result."""
    async with writer.transaction() as db:
        grouping = await to_thread.run_sync(_group, await derived.places(db), paths)
        await derived.write_projects(db, grouping.projects)
        await _append_as_events(db, writer, grouping.found)
        await log.set_note(db, IDENTIFIED, msgspec.json.encode(grouping.note).decode())


def drop_choices(
    paths: Paths, before: list[Project], after: list[Project], excluded: Collection[str]
) -> list[str]:
    """Remove the user's joins and names of projects that were just forgotten. Return warnings."""
    left = {key for project in after for key in project.keys}
    gone = {key for project in before for key in project.keys} - left
    if not (gone and paths.project_choices.exists()):
        return []
    # A join that passes through a forgotten folder still holds the rest of its project together.
    folders = {project.folder for project in after}
    gone -= {key for project in before if project.folder in folders for key in project.keys}
    in_use, warnings = {name.strip().casefold() for name in excluded}, []
    try:
        with changing_choices(paths) as choices:
            choices.apart = [each for each in choices.apart if path_key(each) not in gone]
            choices.joined = {a: b for a, b in choices.joined.items() if path_key(a) not in gone}
            for folder in [each for each in choices.names if path_key(each) in gone]:
                if kept := [
                    name for name in choices.names.pop(folder) if name.casefold() in in_use
                ]:
                    choices.names[folder] = kept
                    warnings.append(
                        f"{paths.project_choices} keeps the name {kept[-1]} and its folder, "
                        "because `exclude_projects` uses it."
                    )
    except UserError as error:
        return [str(error)]
    return warnings


async def _append_as_events(db: Db, writer: Writer, found: dict[str, RepositoryFound]) -> None:
    """Store the repositories of deleted worktrees as events, before git prunes its list of them."""
    rows, numbers = Rows(), {}
    for place, event in found.items():
        for session, number in (await derived.sessions_at(db, place)).items():
            rows.add_event(session, event, writer.settings.rules.version)
            numbers[session] = number
    await lifecycle.mark_stale(db, numbers)
    await log.append_events(db, rows, numbers)
    writer.unload(numbers)


def _group(stored: list[str], paths: Paths) -> _Grouping:
    stamp = choices_stamp(paths)
    try:
        choices = load_choices(paths)
    except UserError as error:
        # Recording goes on. `projects` and `team push` refuse to, and say why.
        logger.warning("%s", error)
        choices = ProjectChoices()
    places = {text: decode_place(text) for text in stored}
    existing = existing_repositories(places.values())
    found = _listed_worktrees(places, existing)
    for text, event in found.items():
        places[text] = replace(
            places[text], folder=event.folder, top=event.top, probed=True, is_above=False
        )
    moved = _moved_from_reused_folders(places, existing)
    places = _with_first_commits(places, existing)
    note = Identified(stamp, _clones(places.values()))
    for text, folder in moved.items():
        places[text] = replace(places[text], folder=folder, is_above=False)
    projects = group_into_projects(set(places.values()), existing, choices, os.path.expanduser("~"))
    of_place = {place: project for project in projects for place in project.places}
    rows = [(of_place[place].folder, of_place[place].label, text) for text, place in places.items()]
    return _Grouping(rows, found, note)


def _listed_worktrees(
    places: dict[str, Place], existing: Collection[str]
) -> dict[str, RepositoryFound]:
    """Return the repository of each place in a deleted worktree that git still lists.

    A folder that exists is skipped, since a repository's list is no proof that it owns it.
    """
    unplaced = {text: place for text, place in places.items() if place.is_above or not place.probed}
    mains = defaultdict(set)
    for main in existing if unplaced else ():
        for top in worktrees_of(main):
            if not os.path.exists(top):
                mains[top].add(main)
    found = {}
    for text, place in unplaced.items():
        top = next((each for each in (place.cwd, *ancestors(place.cwd)) if each in mains), "")
        if len(mains.get(top, ())) == 1 and (event := find_repository(place.cwd, *mains[top])):
            found[text] = replace(event, top=top)
    return found


def _moved_from_reused_folders(
    places: dict[str, Place], existing: Collection[str]
) -> dict[str, str]:
    """Return, by stored place, where its repository is now, if another has taken its folder.

    One that only changed its remote has the first commit of its clones, and keeps its sessions.
    """
    identities = {
        text: identity
        for text, place in places.items()
        if (identity := place.remote or place.first_commit) and place.folder in existing
    }
    holders = defaultdict(set)
    for text, identity in identities.items():
        holders[identity].add(places[text].folder)

    def has(folder: str, identity: str) -> bool:
        return identity == remote_at(folder) or identity == first_commit_at(folder)

    moved = {}
    for text, identity in identities.items():
        folder = places[text].folder
        if len(holders[identity]) > 1 and has_git(folder) and not has(folder, identity):
            clones = [each for each in sorted(holders[identity]) if has(each, identity)]
            if clones and first_commit_at(folder) not in map(first_commit_at, clones):
                moved[text] = clones[0]
    return moved


def _with_first_commits(places: dict[str, Place], existing: Collection[str]) -> dict[str, Place]:
    """Add the first commit to places whose repository may have moved and then got a remote."""
    moved = {
        last_name(place.folder)
        for place in places.values()
        if place.first_commit and place.folder not in existing
    }
    return {
        text: replace(place, first_commit=first_commit_at(place.folder))
        if place.remote and place.folder in existing and last_name(place.folder) in moved
        else place
        for text, place in places.items()
    }


def _clones(places: Collection[Place]) -> dict[str, bool]:
    """Return whether each folder still has git, of those that share a remote or a first commit."""
    holders = defaultdict(set)
    for place in places:
        for identity in filter(None, (place.remote, place.first_commit) if place.probed else ()):
            holders[identity].add(place.folder)
    return {
        folder: has_git(folder) for same in holders.values() if len(same) > 1 for folder in same
    }

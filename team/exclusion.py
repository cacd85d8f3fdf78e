"""The sessions that are never sent: each that belongs, or may belong, to an excluded project."""

import os
import re
from collections.abc import Sequence
from enum import StrEnum
from sqlite3 import Connection
from typing import NamedTuple

from ..checkout import worktrees_of
from ..config import TeamSettings
from ..signals.projects import (
    Choices,
    Place,
    Project,
    client_worktree,
    is_windows_path,
    is_within,
    last_name,
    path_key,
    slug,
)
from ..store.outgoing import Listed, folders_worked_in
from ..store.projects import known_projects
from ..store.repositories import place_at
from .identity import names_of, team_label


class Reason(StrEnum):
    EXCLUDED = "excluded"
    WORKED_THERE = "worked in an excluded folder"
    SAME_REPOSITORY = "has the remote or first commit of an excluded project"
    SIMILAR_NAME = "its folder is gone, and is named like an excluded project"
    UNKNOWN = "its project is not known"


class Sorted(NamedTuple):
    sendable: list[Listed]
    held: list[tuple[str, Reason]]
    """For each session that stays: the label of its project, and why."""


def sort_out(
    db: Connection, sessions: Sequence[Listed], settings: TeamSettings, choices: Choices
) -> Sorted:
    if not settings.exclude_projects:
        return Sorted(list(sessions), [])
    projects = known_projects(db)
    excluded = _Excluded(settings, choices, projects)
    verdicts = {each.folder: (each.label, excluded.reason(each)) for each in projects}
    worked_in = folders_worked_in(db)
    guessed = {p.cwd for each in projects for p in each.places if excluded.may_be_misplaced(p)}
    result = Sorted([], [])
    for session in sessions:
        label, reason = verdicts.get(session.project or "", ("no folder", Reason.UNKNOWN))
        if not reason and any(map(excluded.covers, worked_in.get(session.id, ()))):
            reason = Reason.WORKED_THERE
        if not reason and guessed.intersection(worked_in.get(session.id, ())):
            reason = Reason.SIMILAR_NAME
        if reason:
            result.held.append((label, reason))
        else:
            result.sendable.append(session)
    return result


class _Excluded:
    """An entry is a name or a folder. It covers all below it, in any letter case."""

    def __init__(self, settings: TeamSettings, choices: Choices, projects: list[Project]) -> None:
        self._settings, self._choices = settings, choices
        entries = [os.path.expanduser(name.strip()) for name in settings.exclude_projects]
        folders = [each for each in entries if os.path.isabs(each) or is_windows_path(each)]
        self._parts = [_enclosed(each) for each in entries if each not in folders]
        folders += [os.path.realpath(each) for each in folders if os.path.isabs(each)]
        self._starts = tuple(map(_enclosed, folders))

        named = [each for each in projects if self._is_named(each)]
        self._named = {each.folder for each in named}
        # An excluded folder need not have had a session of its own.
        on_disk = [p for p in map(place_at, folders) if p and p.cwd in (p.folder, p.top)]
        places = [*on_disk, *(place for each in named for place in each.places)]
        self._marks = {mark for p in places for mark in (p.remote, p.first_commit) if mark}
        self._remotes = {place.remote for place in places if place.remote}
        mains = {place.folder for place in places if not client_worktree(place.folder)}
        self._slugs = set(map(slug, (*mains, *folders)))
        listed = [top for main in mains if os.path.isabs(main) for top in worktrees_of(main)]
        own = [*listed, *(place.folder for place in on_disk), *self._named]
        self._starts += tuple(map(_enclosed, own))

        others = (*mains, *self._remotes)
        names = {last_name(each).casefold() for each in (*entries, *self._named, *others)}
        self._names = names - {""}
        self._words = {words for name in self._names if (words := _words(name)).strip()}
        beside = (os.path.expanduser("~/x"), *self._named, *folders)
        self._parents = {above for each in beside for above in _folders_above(each)}

    def covers(self, folder: str) -> bool:
        enclosed = _enclosed(folder)
        return enclosed.startswith(self._starts) or any(part in enclosed for part in self._parts)

    def reason(self, project: Project) -> Reason | None:
        if project.folder in self._named or self.covers(project.folder):
            return Reason.EXCLUDED
        if any(map(self._shares_repository, project.places)):
            return Reason.SAME_REPOSITORY
        if not any(place.cwd for place in project.places):
            return Reason.UNKNOWN
        is_repository = any(place.in_repository for place in project.places)
        was_seen = any(place.probed for place in project.places)
        if os.path.isdir(project.folder) and (was_seen or not is_repository):
            return None
        # Whoever gave it a name for the team has said that it is a project of its own.
        if team_label(self._settings, names_of(project)):
            return None
        names = {last_name(each).casefold() for each in (*project.folders, *project.remotes)}
        if names & self._names:
            return Reason.SIMILAR_NAME
        if was_seen or (project.remotes and self._remotes):
            return None
        own = self._own_words(project.folder)
        if any(words in own for words in self._words):
            return Reason.SIMILAR_NAME
        is_stray = "worktree" in own or all(place.is_worktree for place in project.places)
        return Reason.UNKNOWN if is_stray and not project.remotes else None

    def may_be_misplaced(self, place: Place) -> bool:
        """Return whether it is named like an excluded one, and only its path gave it a project."""
        if place.is_above:
            own = _words(_enclosed(place.cwd).removeprefix(_enclosed(place.folder)))
        elif client_worktree(place.folder) and not (place.probed or place.remote):
            own = _words(last_name(place.folder).casefold())
        else:
            return False
        return any(words in own for words in self._words)

    def _own_words(self, folder: str) -> str:
        """Take all of the path, as a session may begin in a subfolder, but for what is shared."""
        shared = max(self._parents.intersection(_folders_above(folder)), key=len, default="")
        return _words(_enclosed(folder).removeprefix(shared))

    def _is_named(self, project: Project) -> bool:
        outside = [each for each in project.folders if not is_within(each, project.folder)]
        keys = project.keys
        given = (n for f, own in self._choices.names.items() if path_key(f) in keys for n in own)
        names = filter(None, (project.label, team_label(self._settings, names_of(project)), *given))
        return (
            any(map(self.covers, (project.folder, *outside)))
            or any(_enclosed(name) in self._parts for name in names)
            or any(_enclosed(r).endswith(tuple(self._parts)) for r in project.remotes)
        )

    def _shares_repository(self, place: Place) -> bool:
        return bool({place.remote, place.first_commit} & self._marks) or (
            place.main_slug in self._slugs
        )


def _words(name: str) -> str:
    """Return its words and numbers between spaces, so that `shop` is in `shop-fix` and `shop2`."""
    return " ".join(["", *re.findall(r"[^\W\d_]+|\d+", name), ""])


def _folders_above(folder: str) -> list[str]:
    enclosed = _enclosed(folder)
    return [enclosed[: end + 1] for end, sign in enumerate(enclosed[:-1]) if sign == "/"]


def _enclosed(path: str) -> str:
    plain = os.path.normpath(path.replace("\\", "/"))
    return f"/{plain.strip('/')}/".casefold()

"""Decide which sessions a push must not send.

A session is withheld if it belongs, or may belong, to a project in `exclude_projects`. In doubt it
is withheld, because what is sent can't always be taken back.
"""

import fnmatch
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from sqlite3 import Connection
from typing import NamedTuple

from ..core.checkout import worktrees_of
from ..core.config import TeamSettings
from ..core.formatting import counted
from ..core.paths import Paths
from ..core.sanitize import one_line
from ..events.redaction import redact
from ..events.remotes import stored_remote
from ..queries.team_push import (
    PushCandidate,
    files_used,
    folders_worked_in,
    forgotten_hashes,
    push_candidates,
)
from ..signals.projects import (
    Place,
    Project,
    ProjectChoices,
    ancestors,
    client_worktree,
    is_windows_path,
    is_within,
    last_name,
    path_key,
    slug,
    without_dot_git,
)
from ..store.bookkeeping import name_hash
from ..store.filters import Filters
from ..store.projects import ANY_NAME, known_projects, load_choices, name_marker
from ..store.repositories import place_at
from .identity import project_names, team_label

_MAX_LISTED = 30
_HOME_VARIABLE = re.compile(r"^\$(?:HOME|\{HOME\})(?=/|$)")


class WithheldReason(StrEnum):
    """Why a session is not sent, in the words that `team push` prints."""

    EXCLUDED = "excluded"
    WORKED_THERE = "worked in an excluded folder"
    USED_FILES = "read or edited a file in an excluded folder"
    SAME_REPOSITORY = "has the remote or first commit of an excluded project"
    SIMILAR_NAME = "its folder is gone, and is named like an excluded project"
    UNKNOWN = "its project is not known"


class SelectedSessions(NamedTuple):
    sendable: list[PushCandidate]
    withheld: list[tuple[str, WithheldReason]]  # For each session, its project's label and why.
    projects: list[Project]  # All that are known, so that the push need not read them again.
    unmatched: str | None = None  # A warning about the entries that match no project.


def select_sessions(
    db: Connection, paths: Paths, settings: TeamSettings, filters: Filters
) -> SelectedSessions:
    """Split the sessions that the filters select by `exclude_projects`."""
    sessions, projects = push_candidates(db, filters), known_projects(db)
    choices = load_choices(paths)
    if not settings.exclude_projects:
        return SelectedSessions(sessions, [], projects)
    excluded = _Exclusions(settings, choices, projects, set(forgotten_hashes(db)))
    repositories = {
        each.folder: tuple(map(_normalized, each.folders))
        for each in projects
        if any(place.in_repository for place in each.places)
    }
    by_project = {each.folder: (each.label, excluded.reason(each)) for each in projects}
    worked_in = folders_worked_in(db)
    guessed = {p.cwd for each in projects for p in each.places if excluded.may_be_misplaced(p)}
    result = SelectedSessions([], [], projects, unmatched_warning(db, settings, choices, projects))
    for session in sessions:
        label, reason = by_project.get(session.project or "", ("no folder", WithheldReason.UNKNOWN))
        folders = worked_in.get(session.id, ())
        if not reason and any(map(excluded.covers, folders)):
            reason = WithheldReason.WORKED_THERE
        if not reason and guessed.intersection(folders):
            reason = WithheldReason.SIMILAR_NAME
        if not reason:
            own = repositories.get(session.project or "", ())
            used = _folders_of(files_used(db, session.id), folders)
            if any(excluded.covers(folder, own) for folder in used):
                reason = WithheldReason.USED_FILES
        if reason:
            result.withheld.append((label, reason))
        else:
            result.sendable.append(session)
    return result


def withheld_summary(withheld: list[tuple[str, WithheldReason]]) -> str:
    lines = [f"Left out: {counted(len(withheld), 'session')} of `exclude_projects` under [team]."]
    for (label, reason), count in Counter(withheld).most_common(_MAX_LISTED):
        doubt = "" if reason is WithheldReason.EXCLUDED else "may belong to one: "
        lines.append(f"  {one_line(label)}, {counted(count, 'session')}: {doubt}{reason}")
    if (more := len(set(withheld)) - _MAX_LISTED) > 0:
        lines.append(f"  and {counted(more, 'other project')}")
    return "\n".join(lines)


def unmatched_warning(
    db: Connection,
    settings: TeamSettings,
    choices: ProjectChoices,
    projects: list[Project] | None = None,
) -> str | None:
    """Return a sentence that names the entries which match no project, kept or forgotten."""
    if not settings.exclude_projects:
        return None
    projects = known_projects(db) if projects is None else projects
    forgotten = set(forgotten_hashes(db))
    known = [(each, _given_names(each, settings, choices)) for each in projects]
    unmatched = [
        repr(redact(entry.text))
        for entry in map(_Pattern, settings.exclude_projects)
        if not any(entry.matches_project(*each) for each in known)
        and not any(entry.covers(key) for each in projects for key in each.keys)
        and (entry.name == ANY_NAME or name_hash(name_marker(entry.name)) not in forgotten)
    ]
    if not unmatched:
        return None
    return f"No recorded project matches {', '.join(unmatched)} of `exclude_projects` under [team]."


class _Pattern:
    """One entry of `exclude_projects`: a name, folder or remote, and all below it, in any case."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Expand no other variable, since the daemon's environment is not the shell's.
        path = os.path.expanduser(_HOME_VARIABLE.sub("~", text.strip()))
        self.is_folder = _is_absolute(path)
        if self.is_folder:
            self.spellings = [path, os.path.realpath(path)] if os.path.isabs(path) else [path]
        else:
            self.spellings = [path, stored_remote(path) or path]
        last = last_name(_normalized(self.spellings[-1]))
        self.name = ANY_NAME if "*" in last else last
        patterns = [_escape_but_stars(_normalized(each)) for each in self.spellings]
        start = "" if self.is_folder else "*"
        self._whole, self._ending, self._above = (
            re.compile("|".join(fnmatch.translate(before + each + after) for each in patterns))
            for before, after in (("", ""), (start, ""), (start, "*"))
        )

    def covers(self, folder: str) -> bool:
        return bool(self._above.match(_normalized(folder)))

    def matches_project(self, project: Project, given_names: Iterable[str]) -> bool:
        outside = [each for each in project.folders if not is_within(each, project.folder)]
        return (
            any(map(self.covers, (project.folder, *outside)))
            or (not self.is_folder and any(self._whole.match(_normalized(n)) for n in given_names))
            or any(self._ending.match(_normalized(remote)) for remote in project.remotes)
        )

    def folders_on_disk(self, parents: Iterable[str]) -> Iterator[str]:
        """Yield the existing folders that it matches. A name is sought in each parent."""
        below = self.spellings[0]
        for path in self.spellings if self.is_folder else (f"{p}/{below}" for p in parents):
            if os.path.isabs(path):
                yield from glob.glob(_escape_but_stars(os.path.normpath(path)))


class _Exclusions:
    """All the entries, with the folders, repositories and names of the projects they match."""

    def __init__(
        self,
        settings: TeamSettings,
        choices: ProjectChoices,
        projects: list[Project],
        forgotten: set[bytes],
    ) -> None:
        self._settings, self._forgotten = settings, forgotten
        self._entries = list(map(_Pattern, settings.exclude_projects))
        entries = [spelling for entry in self._entries for spelling in entry.spellings]
        folders = [each for entry in self._entries if entry.is_folder for each in entry.spellings]

        named = []
        for project in projects:
            given = _given_names(project, settings, choices)
            if any(entry.matches_project(project, given) for entry in self._entries):
                named.append(project)
        self._matched_folders = {each.folder for each in named}
        # An excluded folder need not have had a session of its own, as when it was just renamed.
        parents = {above for each in projects for above in ancestors(each.folder)}
        parents.update([os.path.expanduser("~")], (each.folder for each in projects))
        found = {folder for entry in self._entries for folder in entry.folders_on_disk(parents)}
        on_disk = [p for p in map(place_at, found) if p and p.cwd in (p.folder, p.top)]
        places = [*on_disk, *(place for each in named for place in each.places)]
        self._repository_ids = {mark for p in places for mark in (p.remote, p.first_commit) if mark}
        self._remotes = {place.remote for place in places if place.remote}
        mains = {place.folder for place in places if not client_worktree(place.folder)}
        self._slugs = set(map(slug, (*mains, *folders)))
        listed = [top for main in mains if os.path.isabs(main) for top in worktrees_of(main)]
        own = [*listed, *(place.folder for place in on_disk), *self._matched_folders]
        self._prefixes = tuple(map(_normalized, own))

        sources = (*entries, *self._matched_folders, *mains, *self._remotes)
        names = {last_name(_normalized(each)) for each in sources}
        self._names = {name for name in names if name.strip(".") and "*" not in name}
        self._words = {words for name in self._names if (words := _words(name)).strip()}
        beside = (os.path.expanduser("~/x"), *self._matched_folders, *folders)
        self._parents = {above for each in beside for above in _folders_above(each)}

    def covers(self, folder: str, own: tuple[str, ...] = ()) -> bool:
        enclosed = _normalized(folder)
        # Inside the session's `own` repository, names don't count: any project may have a `docs/`.
        is_own = enclosed.startswith(own)
        return enclosed.startswith(self._prefixes) or any(
            entry.covers(folder) for entry in self._entries if entry.is_folder or not is_own
        )

    def reason(self, project: Project) -> WithheldReason | None:
        """Return why the project's sessions are withheld, or None if they may be sent."""
        if project.folder in self._matched_folders or self.covers(project.folder):
            return WithheldReason.EXCLUDED
        if any(map(self._shares_repository, project.places)):
            return WithheldReason.SAME_REPOSITORY
        if not any(place.cwd for place in project.places):
            return WithheldReason.UNKNOWN
        is_repository = any(place.in_repository for place in project.places)
        was_seen = any(place.probed for place in project.places)
        if os.path.isdir(project.folder) and (was_seen or not is_repository):
            return None
        # A team label is the user's word that this is a separate project.
        if team_label(self._settings, project_names(project)):
            return None
        names = {last_name(_normalized(each)) for each in (*project.folders, *project.remotes)}
        if names & self._names:
            return WithheldReason.SIMILAR_NAME
        if was_seen or (project.remotes and self._remotes):
            return None
        own = self._own_words(project.folder)
        if any(words in own for words in self._words):
            return WithheldReason.SIMILAR_NAME
        is_orphan_worktree = "worktree" in own or all(place.is_worktree for place in project.places)
        return WithheldReason.UNKNOWN if is_orphan_worktree and not project.remotes else None

    def may_be_misplaced(self, place: Place) -> bool:
        """Return whether only its path gave it a project, and its name is like an excluded one."""
        if place.is_above:
            own = _words(_normalized(place.cwd).removeprefix(_normalized(place.folder)))
        elif client_worktree(place.folder) and not (place.probed or place.remote):
            own = _words(last_name(place.folder).casefold())
        else:
            return False
        return any(words in own for words in self._words)

    def _own_words(self, folder: str) -> str:
        """Return the words of the path, less the parents it shares with excluded folders."""
        # The last name alone is not enough, as a session may begin in a subfolder.
        shared = max(self._parents.intersection(_folders_above(folder)), key=len, default="")
        return _words(_normalized(folder).removeprefix(shared))

    def _shares_repository(self, place: Place) -> bool:
        """Return whether it is a clone or worktree of an excluded project, even a forgotten one."""
        ids = {place.remote, place.first_commit}
        if ids & self._repository_ids or place.main_slug in self._slugs:
            return True
        return any(
            name_hash(name_marker(entry.name, mark)) in self._forgotten
            for mark in filter(None, (*ids, place.main_slug))
            for entry in self._entries
        )


def _given_names(project: Project, settings: TeamSettings, choices: ProjectChoices) -> list[str]:
    """Return its label, its label for the team, and each name that the user ever gave it."""
    keys = project.keys
    given = (n for f, own in choices.names.items() if path_key(f) in keys for n in own)
    return list(filter(None, (project.label, team_label(settings, project_names(project)), *given)))


def _folders_of(files: Iterable[str], worked_in: Sequence[str]) -> Iterator[str]:
    """Yield the folders of these files. A relative path may start at any that was worked in."""
    for folder in {os.path.dirname(file.replace("\\", "/")) for file in files}:
        path = os.path.expanduser(folder) if folder.partition("/")[0] == "~" else folder
        yield from [path] if _is_absolute(path) else (f"{each}/{path}" for each in worked_in)


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) or is_windows_path(path)


def _escape_but_stars(pattern: str) -> str:
    return "*".join(map(glob.escape, pattern.split("*")))


def _words(name: str) -> str:
    """Return its words and numbers between spaces, so that `shop` is in `shop-fix` and `shop2`."""
    return " ".join(["", *re.findall(r"[^\W\d_]+|\d+", name), ""])


def _folders_above(folder: str) -> list[str]:
    enclosed = _normalized(folder)
    return [enclosed[: end + 1] for end, sign in enumerate(enclosed[:-1]) if sign == "/"]


def _normalized(path: str) -> str:
    """Return the path in lower case and between slashes, so that prefixes compare as folders."""
    plain = os.path.normpath(without_dot_git(path_key(path)).replace("\\", "/"))
    return f"/{plain.strip('/')}/".casefold()

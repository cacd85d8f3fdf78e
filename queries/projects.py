"""Lists the projects, and finds the one that a typed name or folder means.

A word that could mean two projects is refused, with each way to say one of them.
"""

import os
import shlex
from collections.abc import Sequence
from sqlite3 import Connection

from ..core.checkout import find_checkout
from ..core.errors import UserError
from ..signals.projects import (
    Project,
    ProjectActivity,
    ProjectChoices,
    group_into_projects,
    is_windows_path,
    is_within,
    path_key,
    without_dot_git,
)
from ..store.filters import NO_FILTERS
from ..store.projects import has_git, known_projects
from .errors import NotFoundError

LIST_PROJECTS_HINT = "`ctx-stats projects` lists them."
_MAX_MEANINGS = 20


def list_projects(db: Connection) -> list[ProjectActivity]:
    """Return each project that has a session to list, the most recently active first."""
    projects = {each.folder: each for each in known_projects(db)}
    where, values = NO_FILTERS.where_sessions()
    rows = db.execute(
        f"SELECT project, count(*), max(last_at) FROM sessions s WHERE project NOTNULL AND {where} "
        "GROUP BY project ORDER BY 3 DESC, project",
        values,
    )
    return [ProjectActivity(projects[folder], *figures) for folder, *figures in rows]


def find_project(db: Connection, name: str) -> Project | None:
    """Return the project that a label or folder means.

    A subfolder means its repository's project or, without git, the nearest project above it.
    """
    projects = known_projects(db)
    return _by_name_or_folder(projects, name) or _above(projects, name)


def has_own_project(db: Connection, name: str) -> bool:
    """Return whether a label or folder means a project, other than by lying below one."""
    return _by_name_or_folder(known_projects(db), name) is not None


def as_path(folder: str) -> str:
    """Return a spelling of a folder that can't be taken for a project's label."""
    return folder if _is_path(folder) else f"./{folder}"


def whole_project(projects: Sequence[Project], name: str) -> Project:
    """Return the project that `name` names. A part of one, such as a subfolder, is refused."""
    project = _by_name_or_folder(projects, name) or _above(projects, name)
    if not project:
        raise NotFoundError(f"No session is in '{name}'.", "projects")
    spellings = _spellings(name)
    if not _is_path(name) and project in _by_name(projects, name, by_other_folders=False):
        folder = _real_folder(name)
        if folder and project is not (_at_folder(projects, name) or _above(projects, name)):
            raise _ambiguous(
                name, [(as_path(name), "a folder with no session"), _meaning_of(project)]
            )
        return project
    if spellings & _own_spellings(project):
        return project
    raise _only_a_part(name, project.label, project.folder)


def one_folder(projects: Sequence[Project], word: str) -> tuple[Project, str]:
    """Return the folder that `word` is the path or the name of, and the project that it is in."""
    spellings, suffix = _spellings(word), None if _is_path(word) else _path_suffix(word)
    found = [
        (project, folder)
        for project in projects
        for folder in project.folders
        if path_key(folder) in spellings or (suffix and _path_suffix(folder).endswith(suffix))
    ]
    if not found:
        raise NotFoundError(f"'{word}' is not a folder of any project.", "projects")
    if len(found) > 1:
        raise _ambiguous(word, [(folder, f"a folder of {each.label}") for each, folder in found])
    return found[0]


def folders_to_forget(db: Connection, folder: str) -> list[str]:
    """Return the folders of this project, less any that another project uses or now holds."""
    projects = known_projects(db)
    [project] = [each for each in projects if each.folder == folder]
    others = {key for each in projects if each is not project for key in each.keys}
    if has_git(folder):
        others.discard(path_key(folder))  # Another project may have moved out of it.
    own = {project.folder, *(each for place in project.places for each in place.folders)}
    real = set(map(os.path.realpath, filter(os.path.isabs, own)))

    def is_ours(each: str) -> bool:
        if not os.path.isabs(each):
            return True
        checkout = find_checkout(now := os.path.realpath(each))
        holder = checkout.project if checkout else now
        return holder in real | {now} and (
            holder == project.folder or path_key(holder) not in others
        )

    return sorted(f for f in own if path_key(f) not in others and is_ours(f))


def could_be_label(word: str) -> bool:
    """Return whether a word names an existing folder, and could also be a project's label."""
    return bool(_real_folder(word)) and not _is_path(word)


def refuse_other_projects_label(db: Connection, word: str) -> None:
    """Refuse a word that was given as a folder, if it is also another project's label."""
    projects = known_projects(db)
    here = _at_folder(projects, word)
    if others := [each for each in _by_name(projects, word) if each is not here]:
        raise _ambiguous(word, [(as_path(word), "the folder here"), *map(_meaning_of, others)])


def refuse_subfolder(word: str) -> None:
    """Refuse a subfolder of a repository, which would stand for the whole repository."""
    folder = _real_folder(word)
    if folder and (checkout := find_checkout(folder)) and checkout.top != folder:
        raise _only_a_part(word, checkout.project, checkout.project)


def _by_name_or_folder(projects: Sequence[Project], word: str) -> Project | None:
    """Return the project that has this label or is at this folder. Refuse if those differ."""
    at = _at_folder(projects, word)
    named = [] if _is_path(word) else _by_name(projects, word)
    if not named:
        return at
    at = at or _above(projects, word)
    meanings = [_meaning_of(project) for project in named if project is not at]
    if at and meanings:
        meanings.insert(0, (as_path(word), f"the folder here, of the project {at.label}"))
    if len(meanings) > 1:
        raise _ambiguous(word, meanings)
    return named[0]


def _by_name(
    projects: Sequence[Project], name: str, *, by_other_folders: bool = True
) -> list[Project]:
    """Match labels, then the ends of projects' folders, then those of worktrees and old folders."""
    suffix = _path_suffix(name)
    found = [each for each in projects if each.label.casefold() == name.casefold()] or [
        each for each in projects if _path_suffix(each.folder).endswith(suffix)
    ]
    if found or not by_other_folders:
        return found
    return [
        each for each in projects if any(_path_suffix(f).endswith(suffix) for f in each.folders)
    ]


def _at_folder(projects: Sequence[Project], folder: str) -> Project | None:
    """Return the project that this folder is, or whose repository it is in."""
    spellings, real = _spellings(folder), _real_folder(folder)
    checkout = find_checkout(real) if real else None
    main = {path_key(checkout.project)} if checkout else set()
    for wanted in (spellings, main):
        if found := [each for each in projects if path_key(each.folder) in wanted]:
            return found[0]
    for wanted in (main, spellings):
        found = [each for each in projects if wanted & each.keys] if wanted else []
        if len(found) > 1:
            raise _ambiguous(folder, [_meaning_of(each) for each in found])
        if found:
            return found[0]
    return _moved_to(projects, real) if real and checkout else None


def _moved_to(projects: Sequence[Project], folder: str) -> Project | None:
    """Return the project that a first session in this repository would join."""
    from ..store.repositories import existing_repositories, place_at

    new = place_at(folder)
    if not new or not (new.remote or new.first_commit):
        return None
    places = {new: None} | {place: each for each in projects for place in each.places}
    for group in group_into_projects(places, existing_repositories(places), ProjectChoices()):
        if new in group.places:
            return next(filter(None, map(places.get, group.places)), None)
    return None


def _above(projects: Sequence[Project], folder: str) -> Project | None:
    """Return the nearest project that holds a folder which is in no repository."""
    real = _real_folder(folder)
    if not real or find_checkout(real):
        return None
    above = (each for each in projects if each.folder != "/" and is_within(real, each.folder))
    return max(above, key=lambda each: len(each.folder), default=None)


def _own_spellings(project: Project) -> set[str]:
    """Return the spellings of a project's main folder, which may be reached through a link."""
    return _spellings(project.folder) if _is_path(project.folder) else {project.folder}


def _is_path(word: str) -> bool:
    is_relative = word.partition("/")[0] in (".", "..")
    return is_relative or os.path.isabs(os.path.expanduser(word)) or is_windows_path(word)


def _spellings(folder: str) -> set[str]:
    """Return the keys of a folder's absolute path and of its real path."""
    if is_windows_path(folder):
        return {path_key(folder)}
    try:
        typed = os.path.abspath(os.path.expanduser(folder))
        return {path_key(typed), path_key(os.path.realpath(typed))} if folder else set()
    except (OSError, ValueError):
        return set()


def _real_folder(folder: str) -> str | None:
    """Return the real path of a folder, or None if there is no such folder."""
    expanded = os.path.expanduser(folder)
    try:
        return os.path.realpath(expanded) if os.path.isdir(expanded) else None
    except OSError:
        return None


def _path_suffix(path: str) -> str:
    """Normalize a path or a name, so that `endswith` matches only whole path components."""
    return "/" + without_dot_git(path).replace("\\", "/").strip("/").casefold()


def _meaning_of(project: Project) -> tuple[str, str]:
    return project.folder, f"the project {project.label}"


def _only_a_part(word: str, label: str, folder: str) -> UserError:
    return UserError(
        f"'{word}' is only a part of the project {label}, so nothing was changed.",
        f"To mean all of that project, say {shlex.quote(folder)}",
    )


def _ambiguous(word: str, meanings: list[tuple[str, str]]) -> UserError:
    """Return the error for an ambiguous word. Each meaning is what to type, and what that is."""
    lines = [
        f"  {shlex.quote(typed)}  for {meaning}" for typed, meaning in meanings[:_MAX_MEANINGS]
    ]
    lines += [f"  … {LIST_PROJECTS_HINT}"] if len(meanings) > _MAX_MEANINGS else []
    return UserError("\n".join([f"'{word}' could mean more than one thing. Say which:", *lines]))

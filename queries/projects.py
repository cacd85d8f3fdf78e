"""Finding the project that a typed name or folder means. A word that could mean two is refused."""

import os
import shlex
from collections.abc import Sequence
from sqlite3 import Connection

from ctxstats.core.checkout import find_checkout
from ctxstats.core.errors import UserError
from ctxstats.signals.projects import (
    Project,
    ProjectActivity,
    ProjectChoices,
    group_into_projects,
    is_windows_path,
    is_within,
    path_key,
    without_dot_git,
)
from ctxstats.store.filters import Filters
from ctxstats.store.projects import has_git, known_projects
from ctxstats.store.repositories import existing_repositories


def list_projects(db: Connection) -> list[ProjectActivity]:
    """Return each project that has a session to list, the most recently active first."""
    projects = {each.folder: each for each in known_projects(db)}
    where, values = Filters().where("s.started_at")
    rows = db.execute(
        f"SELECT project, count(*), max(last_at) FROM sessions s WHERE project NOTNULL AND {where} "
        "GROUP BY project ORDER BY 3 DESC, project",
        values,
    )
    return [ProjectActivity(projects[folder], *figures) for folder, *figures in rows]


LIST_PROJECTS_HINT = "`ctx-stats projects` lists them."
_MOST_READINGS = 20


def projects_called(db: Connection, name: str, *, guess: bool = False) -> tuple[str, ...]:
    """Return the folder of the project that `name` means, or none, as a filter takes it.

    With `guess`, a folder that is in no repository means the nearest project above it.
    """
    projects = known_projects(db)
    found = _meant(projects, name) or (_above(projects, name) if guess else None)
    return (found.folder,) if found else ()


def projects_at(db: Connection, folder: str, *, guess: bool = False) -> tuple[str, ...]:
    """Like `projects_called`, for what is known to be a folder."""
    return projects_called(db, folder if _is_path(folder) else _as_path(folder), guess=guess)


def whole_project(projects: Sequence[Project], name: str) -> Project:
    """Return the project that `name` names. A part of one, such as a subfolder, is refused."""
    project = _meant(projects, name) or _above(projects, name)
    if not project:
        raise UserError(f"No session is in '{name}'. {LIST_PROJECTS_HINT}")
    spellings = _spellings(name)
    if not _is_path(name) and project in _named(projects, name, by_other_folders=False):
        folder = _existing(name)
        if folder and project is not (_at(projects, name) or _above(projects, name)):
            raise _ambiguous(
                name, [(_as_path(name), "a folder with no session"), _as_name(project)]
            )
        return project
    if spellings & _own_spellings(project):
        return project
    raise UserError(
        f"'{name}' is only a part of the project {project.label}, so nothing was changed.",
        f"To mean all of that project, say {shlex.quote(project.folder)}",
    )


def one_folder(projects: Sequence[Project], word: str) -> tuple[Project, str]:
    """Return the folder that `word` is the path or the name of, and the project that it is in."""
    spellings, ending = _spellings(word), None if _is_path(word) else _ending(word)
    found = [
        (project, folder)
        for project in projects
        for folder in project.folders
        if path_key(folder) in spellings or (ending and _ending(folder).endswith(ending))
    ]
    if not found:
        raise UserError(f"'{word}' is no folder of a project. {LIST_PROJECTS_HINT}")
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


def _meant(projects: Sequence[Project], word: str) -> Project | None:
    at = _at(projects, word)
    named = [] if _is_path(word) else _named(projects, word)
    if not named:
        return at
    at = at or _above(projects, word)
    readings = [_as_name(project) for project in named if project is not at]
    if at and readings:
        readings.insert(0, (_as_path(word), f"the folder here, of the project {at.label}"))
    if len(readings) > 1:
        raise _ambiguous(word, readings)
    return named[0]


def _named(
    projects: Sequence[Project], name: str, *, by_other_folders: bool = True
) -> list[Project]:
    """Match labels, then the ends of projects' folders, then those of worktrees and old folders."""
    ending = _ending(name)
    found = [each for each in projects if each.label.casefold() == name.casefold()] or [
        each for each in projects if _ending(each.folder).endswith(ending)
    ]
    if found or not by_other_folders:
        return found
    return [each for each in projects if any(_ending(f).endswith(ending) for f in each.folders)]


def _at(projects: Sequence[Project], folder: str) -> Project | None:
    """Return the project that this folder is, or whose repository it is in."""
    spellings, real = _spellings(folder), _existing(folder)
    checkout = find_checkout(real) if real else None
    main = {path_key(checkout.project)} if checkout else set()
    for wanted in (spellings, main):
        if found := [each for each in projects if path_key(each.folder) in wanted]:
            return found[0]
    for wanted in (main, spellings):
        found = [each for each in projects if wanted & each.keys] if wanted else []
        if len(found) > 1:
            raise _ambiguous(folder, [_as_name(each) for each in found])
        if found:
            return found[0]
    return _moved_to(projects, real) if real and checkout else None


def _moved_to(projects: Sequence[Project], folder: str) -> Project | None:
    """Return the project that a first session in this repository would join."""
    from ctxstats.store.repositories import place_at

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
    real = _existing(folder)
    if not real or find_checkout(real):
        return None
    above = (each for each in projects if each.folder != "/" and is_within(real, each.folder))
    return max(above, key=lambda each: len(each.folder), default=None)


def _own_spellings(project: Project) -> set[str]:
    """Return the spellings of its own folder, which may have been reached through a link."""
    return _spellings(project.folder) if _is_path(project.folder) else {project.folder}


def _is_path(word: str) -> bool:
    is_relative = word.partition("/")[0] in (".", "..")
    return is_relative or os.path.isabs(os.path.expanduser(word)) or is_windows_path(word)


def _spellings(folder: str) -> set[str]:
    if is_windows_path(folder):
        return {path_key(folder)}
    try:
        typed = os.path.abspath(os.path.expanduser(folder))
        return {path_key(typed), path_key(os.path.realpath(typed))} if folder else set()
    except (OSError, ValueError):
        return set()


def _existing(folder: str) -> str | None:
    """Return its real path, if it is a folder."""
    expanded = os.path.expanduser(folder)
    try:
        return os.path.realpath(expanded) if os.path.isdir(expanded) else None
    except OSError:
        return None


def _ending(path: str) -> str:
    return "/" + without_dot_git(path).replace("\\", "/").strip("/").casefold()


def _as_path(word: str) -> str:
    return f"./{word}"


def _as_name(project: Project) -> tuple[str, str]:
    return project.folder, f"the project {project.label}"


def _ambiguous(word: str, readings: list[tuple[str, str]]) -> UserError:
    lines = [f"  {shlex.quote(say)}  for {meaning}" for say, meaning in readings[:_MOST_READINGS]]
    lines += [f"  … {LIST_PROJECTS_HINT}"] if len(readings) > _MOST_READINGS else []
    return UserError("\n".join([f"'{word}' could mean more than one thing. Say which:", *lines]))

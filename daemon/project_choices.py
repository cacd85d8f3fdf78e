"""Joining, splitting and renaming projects, by changing the file of the user's choices.

The writer regroups the projects at its next catch-up. Each change returns what to tell the user.
"""

import os
import shlex
from collections.abc import Callable
from sqlite3 import Connection

from ..core.errors import UserError
from ..core.paths import Paths
from ..queries.projects import one_folder, whole_project
from ..signals.projects import Project, ProjectChoices, group_into_projects, path_key
from ..store.projects import changing_choices, known_projects, load_choices
from ..store.repositories import existing_repositories

Change = Callable[[list[Project], ProjectChoices], str]  # One of the functions below, partly bound.


def check_choices(paths: Paths) -> None:
    """Raise if the file of choices is damaged."""
    load_choices(paths)


def apply_change(db: Connection, paths: Paths, change: Change) -> str:
    projects = known_projects(db)
    with changing_choices(paths) as choices:
        return change(projects, choices)


def join_projects(
    name: str, others: list[str], projects: list[Project], choices: ProjectChoices
) -> str:
    """Make the `others` a part of the project `name`."""
    target = whole_project(projects, name)
    lines = []
    for other in (whole_project(projects, each) for each in others):
        if other is target:
            lines.append(f"{other.folder} is named twice, or is a part of {target.label} already.")
            continue
        choices.joined[other.folder] = target.folder
        undo = f"ctx-stats projects split {shlex.quote(other.folder)}"
        lines.append(f"{other.label} is now a part of {target.label}. To undo that: {undo}")
    return "\n".join(lines)


def split_project(word: str, projects: list[Project], choices: ProjectChoices) -> str:
    """Make the folder that `word` names a project of its own."""
    project, folder = one_folder(projects, word)
    key = path_key(folder)
    if key == path_key(project.folder):
        raise UserError(
            f"{folder} is the project {project.label} itself.",
            "Name one of its other folders, which `ctx-stats projects` lists.",
        )
    if joins := [source for source in choices.joined if path_key(source) == key]:
        for source in joins:
            del choices.joined[source]
    elif any(path_key(place.folder) == key for place in project.places):
        choices.apart = sorted({*choices.apart, folder})
    else:
        raise UserError(f"{folder} is a git worktree of {project.label}, and stays a part of it.")
    places = {place for each in projects for place in each.places}
    existing = existing_repositories(places)
    after = group_into_projects(places, existing, choices, os.path.expanduser("~"))
    if key not in {path_key(each.folder) for each in after}:
        raise UserError(
            f"{folder} is a part of {project.label} through another of its folders.",
            "Split off the one that was joined.",
        )
    undo = shlex.join(["ctx-stats", "projects", "join", project.folder, folder])
    return f"{folder} is now a project of its own. To undo that: {undo}"


def rename_project(old: str, name: str, projects: list[Project], choices: ProjectChoices) -> str:
    """Give the project `old` another label. An empty `name` labels it after its folder again."""
    project = whole_project(projects, old)
    for other in projects:
        if other is not project and other.label.casefold() == name.casefold():
            raise UserError(
                f"{other.folder} is called {other.label} already.",
                "Choose another name, or make the two one with `ctx-stats projects join`.",
            )
    earlier = [each for each in choices.names.get(project.folder, []) if each and each != name]
    choices.names[project.folder] = [*earlier, name]
    if not name:
        return f"{project.folder} is labelled after its folder again."
    undo = f"ctx-stats projects rename {shlex.quote(project.folder)} --reset"
    return f"{project.folder} is now called {name}. To undo that: {undo}"

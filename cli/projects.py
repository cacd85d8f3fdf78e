"""`ctx-stats projects`: list the projects, and join, split or rename them."""

import argparse
import os
import shlex
from collections.abc import Callable
from sqlite3 import Connection

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import iso_timestamp
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import one_line, sanitize
from ctxstats.queries.projects import list_projects, one_folder, whole_project
from ctxstats.signals.projects import (
    EVERY_PROJECT,
    Project,
    ProjectChoices,
    group_into_projects,
    is_windows_path,
    path_key,
)
from ctxstats.store.projects import changing_choices, known_projects, load_choices
from ctxstats.store.repositories import existing_repositories

_LONGEST_NAME = 60

_Change = Callable[[argparse.Namespace, list[Project], ProjectChoices], str]
"""Changes the choices, and returns what to tell the user."""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    parser.set_defaults(change=None)
    actions = parser.add_subparsers(dest="action")

    join = actions.add_parser("join", help="make other projects a part of one")
    join.add_argument("project", metavar="PROJECT", help="the one that stays: a label or a folder")
    join.add_argument("others", nargs="+", metavar="OTHER", help="those that become a part of it")
    join.set_defaults(change=_join)

    split = actions.add_parser("split", help="make a folder a project of its own; undo a join")
    split.add_argument("folder", metavar="FOLDER", help="as `ctx-stats projects` shows it")
    split.set_defaults(change=_split)

    rename = actions.add_parser("rename", help="give a project another label")
    rename.add_argument("project", metavar="PROJECT", help="its label or its folder")
    new = rename.add_mutually_exclusive_group(required=True)
    new.add_argument("name", nargs="?", type=_name, metavar="NAME", help="the new label")
    new.add_argument("--reset", action="store_true", help="label it after its folder again")
    rename.set_defaults(change=_rename)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    load_choices(paths)  # So that a damaged file is reported.
    with read_store(paths) as store:
        if not args.change:
            if args.json:
                store.print_json(projects=_entries(store.db))
            else:
                _show(store.db)
            return 0
        projects = known_projects(store.db)
    change: _Change = args.change
    with changing_choices(paths) as choices:
        said = change(args, projects, choices)
    with read_store(paths) as store:
        if args.json:
            store.print_json(projects=_entries(store.db))
        else:
            print(sanitize(said))
    return 0


def _entries(db: Connection) -> list[dict[str, object]]:
    return [
        {
            "project": each.project.folder,
            "label": each.project.label,
            "folders": each.project.folders,
            "remotes": sorted(each.project.remotes),
            "sessions": each.sessions,
            "last_at": iso_timestamp(each.last_at),
        }
        for each in list_projects(db)
    ]


def _show(db: Connection) -> None:
    from ctxstats.views.listings import show_nothing, show_projects
    from ctxstats.views.terminal import Screen

    if listed := list_projects(db):
        show_projects(Screen(), listed)
    else:
        show_nothing(Screen(), recording=is_recording())


def _join(args: argparse.Namespace, projects: list[Project], choices: ProjectChoices) -> str:
    target = whole_project(projects, args.project)
    lines = []
    for other in (whole_project(projects, name) for name in args.others):
        if other is target:
            lines.append(f"{other.folder} is named twice, or is a part of {target.label} already.")
            continue
        choices.joined[other.folder] = target.folder
        undo = f"ctx-stats projects split {shlex.quote(other.folder)}"
        lines.append(f"{other.label} is now a part of {target.label}. To undo that: {undo}")
    return "\n".join(lines)


def _split(args: argparse.Namespace, projects: list[Project], choices: ProjectChoices) -> str:
    project, folder = one_folder(projects, args.folder)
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
    after = group_into_projects(
        places, existing_repositories(places), choices, os.path.expanduser("~")
    )
    if key not in {path_key(each.folder) for each in after}:
        raise UserError(
            f"{folder} is a part of {project.label} through another of its folders.",
            "Split off the one that was joined.",
        )
    undo = shlex.join(["ctx-stats", "projects", "join", project.folder, folder])
    return f"{folder} is now a project of its own. To undo that: {undo}"


def _rename(args: argparse.Namespace, projects: list[Project], choices: ProjectChoices) -> str:
    project, name = whole_project(projects, args.project), args.name or ""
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


def _name(text: str) -> str:
    is_line = text and text == one_line(text, _LONGEST_NAME) and text.isprintable()
    if not is_line or text[0] in ".~-" or {"/", "\\"} & set(text) or is_windows_path(text):
        raise argparse.ArgumentTypeError(
            f"a name is one line of 1 to {_LONGEST_NAME} characters, with no slash, "
            "that does not start with . ~ or -"
        )
    if text.casefold() == EVERY_PROJECT:
        raise argparse.ArgumentTypeError(f"'{text}' means every project to the MCP tools")
    return text

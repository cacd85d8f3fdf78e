"""`ctx-stats projects`: list the projects, and join, split or rename them."""

import argparse
from functools import partial

from ..core.paths import Paths
from ..core.sanitize import one_line, sanitize
from ..daemon import project_choices
from ..queries.projects import list_projects
from ..signals.projects import EVERY_PROJECT, is_windows_path
from ..views.json_output import projects_json
from . import options
from .console import new_screen, read_store, show_nothing

_MAX_NAME_CHARS = 60


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    actions = parser.add_subparsers(dest="action")

    join = actions.add_parser("join", help="make other projects a part of one")
    join.add_argument("project", metavar="PROJECT", help="the project to keep: a label or folder")
    join.add_argument("others", nargs="+", metavar="OTHER", help="the projects to merge into it")

    split = actions.add_parser("split", help="make a folder a project of its own; undo a join")
    split.add_argument("folder", metavar="FOLDER", help="as `ctx-stats projects` shows it")

    rename = actions.add_parser("rename", help="give a project another label")
    rename.add_argument("project", metavar="PROJECT", help="its label or its folder")
    new = rename.add_mutually_exclusive_group(required=True)
    new.add_argument("name", nargs="?", type=_name, metavar="NAME", help="the new label")
    new.add_argument("--reset", action="store_true", help="label it after its folder again")


def run(args: argparse.Namespace) -> None:
    paths, message = Paths.from_environment(), None
    project_choices.check_choices(paths)
    if args.action:
        with read_store(paths) as store:
            message = project_choices.apply_change(store.db, paths, _change(args))
    with read_store(paths) as store:
        listed = list_projects(store.db)
    if args.json:
        store.print_json(**projects_json(listed))
    elif message is not None:
        print(sanitize(message))
    elif listed:
        from ..views.listings import show_projects

        show_projects(new_screen(), listed)
    else:
        show_nothing()


def _change(args: argparse.Namespace) -> project_choices.Change:
    if args.action == "join":
        return partial(project_choices.join_projects, args.project, args.others)
    if args.action == "split":
        return partial(project_choices.split_project, args.folder)
    return partial(project_choices.rename_project, args.project, args.name or "")


def _name(text: str) -> str:
    """Parse a new label, which must not look like a path or an option."""
    is_line = text and text == one_line(text, _MAX_NAME_CHARS) and text.isprintable()
    if not is_line or text[0] in ".~-" or {"/", "\\"} & set(text) or is_windows_path(text):
        raise argparse.ArgumentTypeError(
            f"a name is one line of 1 to {_MAX_NAME_CHARS} characters, with no slash, "
            "that does not start with . ~ or -"
        )
    if text.casefold() == EVERY_PROJECT:
        raise argparse.ArgumentTypeError(f"'{text}' means every project to the MCP tools")
    return text

"""What `fix apply` and `fix undo` share: an id, a scope, and asking before a file is changed."""

import argparse
import os
import sys
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path

from ...core.errors import UserError
from ...core.paths import Paths, absolute_path
from ...events.changes import Change
from .. import deleting, options
from ..console import ask


def add_arguments(parser: argparse.ArgumentParser, project: str) -> None:
    add = parser.add_argument
    add("change", type=Change.parse, metavar="ID", help="such as compact-at:120k or no-server:NAME")
    choice = parser.add_mutually_exclusive_group()
    options.add_project_folder(choice, project)
    choice.add_argument("--user", action="store_true", help="in your settings for every project")
    add("--dry-run", action="store_true", help="show the change, and make none")
    add("--yes", "-y", action="store_true", help="don't ask first")
    options.add_json(parser)


def folder_of(args: argparse.Namespace, paths: Paths) -> Path:
    if args.project is not None:
        options.check_folder(args.project, paths)
    return Path(os.path.realpath(absolute_path(args.project or ".")))


def showing(args: argparse.Namespace) -> AbstractContextManager[object]:
    """Print to standard error inside it, if the answer is JSON or a user who is asked can't see."""
    is_hidden = deleting.has_terminal() and not (args.yes or args.dry_run or sys.stdout.isatty())
    return redirect_stdout(sys.stderr) if args.json or is_hidden else nullcontext()


def confirm(args: argparse.Namespace, question: str) -> bool:
    """Return whether to go ahead, which a dry run does not. Raises UserError without consent."""
    if args.dry_run:
        print("Nothing was changed, since this is a dry run.")
    elif not (args.yes or deleting.has_terminal()):
        raise UserError("There is no terminal to ask on, so nothing was changed.", "Add --yes.")
    elif not args.yes:
        sys.stdout.flush()
        if not ask(question):
            raise UserError("Nothing was changed.")
    return not args.dry_run

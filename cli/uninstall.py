"""`ctx-stats uninstall`: take the hooks out, stop the daemon and, if asked, delete the data."""

import argparse

from ..core.errors import UserError
from ..core.paths import Paths, absolute_path
from ..installer.purge import describe_data
from ..installer.uninstall import Uninstaller
from . import deleting
from .console import say, warn
from .options import add_project_folder, check_folder

_TOMBSTONES_PENDING = (
    "A team's server has not yet been told of sessions that you forgot. After a purge it never "
    "will be: run `ctx-stats team push` first."
)


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    add_project_folder(choice, "take the hooks out of only this project's settings")
    choice.add_argument("--codex", action="store_true", help="take the hooks out of only Codex")
    choice.add_argument("--purge", action="store_true", help="also delete all recorded data")
    deleting.add_options(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    uninstaller = Uninstaller(paths, report=print, warn=warn)
    if args.project is not None:
        check_folder(args.project, paths)
        project = absolute_path(args.project)
        if args.dry_run:
            deleting.confirm(args, uninstaller.plan_for_project(project), "")
        else:
            uninstaller.remove_project(project)
    elif args.codex and args.dry_run:
        deleting.confirm(args, uninstaller.plan_for_codex(), "")
    elif args.codex:
        uninstaller.remove_codex()
    elif not (args.purge or args.dry_run) or _confirm(args, paths, uninstaller):
        uninstaller.remove_everywhere(purge=args.purge)


def _confirm(args: argparse.Namespace, paths: Paths, uninstaller: Uninstaller) -> bool:
    if args.purge and paths.team_tombstones_pending.exists():
        say(_TOMBSTONES_PENDING)
    if args.purge and not (args.yes or args.dry_run or deleting.has_terminal()):
        raise UserError(
            f"--purge deletes {describe_data(paths)}. There is no terminal to ask on, so "
            "nothing was changed. Add --yes to go ahead."
        )
    lines = [f"  {line}" for line in uninstaller.plan(purge=args.purge)]
    plan = ["This removes:", *lines] if lines else ["Nothing of ours is installed."]
    return deleting.confirm(args, plan, "Delete it for good?")

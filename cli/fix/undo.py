"""`ctx-stats fix undo`: take our own change out of the settings."""

import argparse
from contextlib import suppress
from functools import partial

from ...bench.fixing import applying, check, records, screens, targets
from ...bench.fixing.records import AppliedFix
from ...clients.claude import settings
from ...clients.claude.inventory import Setup
from ...clients.claude.locations import claude_config_dirs
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.sanitize import sanitize
from ...events.changes import with_whole_path
from ..console import new_screen, print_json
from . import arguments

EPILOG = "With no scope given, it takes this project's fix, or else the user's."


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, "in this project's settings")


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    fix = _chosen(args, paths)
    plan, changed = applying.plan_undo(fix)
    with arguments.showing(args):
        screen = new_screen()
        if plan.diff:
            screens.show_plan(screen, plan)
        for entry in changed:
            screen.line(f"{entry.shown()} was changed or removed since, so that is left as it is.")
        if arguments.confirm(args, "Undo it?" if plan.diff else "Mark the fix as undone?"):
            fix = applying.undo(paths, plan, fix)
    if args.json:
        print_json(
            changed=bool(plan.diff) and not fix.is_applied,
            diff=list(map(sanitize, plan.diff)),
            left=[entry.shown() for entry in changed],
            fix=screens.fix_entry(fix),
        )
    elif not fix.is_applied:
        new_screen().line(f"{fix.id} is undone.", "bold")


def _chosen(args: argparse.Namespace, paths: Paths) -> AppliedFix:
    """Return the fix that the id and the scope name."""
    change, folder = with_whole_path(args.change), arguments.folder_of(args, paths)
    here = str(settings.settings_project(folder))
    applied = [fix for fix in reversed(records.load(paths)) if fix.is_applied]
    if change.lever.removes and not any(change.id in (f.id, f.exact_id) for f in applied):
        with suppress(UserError):  # It may be another of the names that `apply` takes.
            setup = Setup(claude_config_dirs()[0], folder)
            change = targets.find(change, setup, partial(check.built_in, setup)).change
    named = [fix for fix in applied if change.id in (fix.id, fix.exact_id)]
    for project in [None] if args.user else [here] if args.project else [here, None]:
        found = [fix for fix in named if fix.project == project]
        if len(ids := {fix.exact_id for fix in found}) > 1:
            raise UserError(f"Several fixes are {change.id}. Name one: {', '.join(sorted(ids))}.")
        if found:
            return found[0]
    if named:
        commands = map(screens.undo_command, named)
        raise UserError(
            "\n  ".join([f"{change.id} is not applied here, but elsewhere:", *commands])
        )
    raise UserError(f"{change.id} is not applied.", "`ctx-stats fix list` shows what is.")

"""`ctx-stats fix apply`: check a change on the user's own client, show it, ask, and write it."""

import argparse
import time
from functools import partial
from pathlib import Path

from ...bench.fixing import applying, check, overrides, records, screens, targets
from ...clients.claude import settings
from ...clients.claude.inventory import Setup
from ...clients.claude.locations import claude_config_dirs
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.sanitize import sanitize
from ...events.changes import Lever
from ...queries.fix_proof import predict
from ..console import new_screen, print_json, read_store, say
from ..savings import ThisMachine
from . import arguments

EPILOG = """\
The check runs your own Claude Code with the change and without, in a throw-away
home and against a scripted model. It spends nothing. A change that has no
effect there is not made."""


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, "in this project's .claude/settings.local.json (the default)")
    parser.add_argument("--no-check", action="store_true", help="don't try it on your client first")


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    folder = arguments.folder_of(args, paths)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give --project the project's folder.")
    records.load(paths)  # A damaged record is named before any work is done.
    setup = Setup(claude_config_dirs()[0], folder)
    project = None if args.user else settings.settings_project(folder)
    target = targets.find(args.change, setup, partial(check.built_in, setup))
    plan = applying.plan_apply(settings.file_for(project), target.setting)
    if not args.dry_run:
        settings.remove_stale_drafts(plan.file)
    if not plan.diff or (project and overrides.is_set(target, setup)):
        if args.json:
            _print_json(plan._replace(diff=[]), None, [], None)
        else:
            new_screen().line(f"Your settings already make {args.change.id}. Nothing was changed.")
        return
    scope, warnings = "local" if project else "user", [*filter(None, [target.warning])]
    if args.no_check:
        finding, tokens_removed = None, None
        warnings += overrides.overriding(target, setup, scope)
    else:
        finding, tokens_removed = _check(target, setup, scope)
    predicted = _predict(paths, target, project)
    with arguments.showing(args):
        screens.show_proposal(new_screen(), plan, finding, warnings, predicted)
        is_wanted = arguments.confirm(args, "Apply it?")
    fix = None
    if is_wanted:
        fix = applying.apply(
            paths,
            plan,
            target.change,
            project,
            finding=finding,
            tokens_removed=tokens_removed,
            predicted=predicted,
        )
    if args.json:
        _print_json(plan, finding, warnings, fix)
    elif fix:
        screens.show_applied(new_screen(), plan, fix, str(settings.settings_project(Path.cwd())))


def _predict(paths: Paths, target: targets.Target, project: Path | None) -> dict[str, float] | None:
    if not paths.database.exists():
        return None
    folder = sanitize(str(project)) if project else None
    with read_store(paths) as store:
        return predict(store.db, target.change, folder, ThisMachine(), time.time())


def _print_json(
    plan: applying.Plan, finding: str | None, warnings: list[str], fix: records.AppliedFix | None
) -> None:
    print_json(
        changed=fix is not None,
        already_set=not plan.diff,
        file=sanitize(str(plan.file)),
        diff=list(map(sanitize, plan.diff)),
        finding=finding,
        warnings=list(map(sanitize, warnings)),
        fix=fix and screens.fix_entry(fix),
    )


def _check(target: targets.Target, setup: Setup, scope: str) -> check.Effect:
    runs_code = target.change.lever is Lever.NO_PLUGIN
    say(f"Checking in a throw-away home{', where the plugin runs once' if runs_code else ''}…")
    try:
        return check.check(target, setup, scope)
    except check.CannotCheckError as error:
        raise UserError(
            f"{target.change.id} can't be checked, so nothing was changed. {error}",
            "To apply it unchecked, add --no-check.",
        ) from error

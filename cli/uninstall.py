"""`ctx-stats uninstall`: take the hooks out, stop the daemon and, if asked, delete the data."""

import argparse
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctxstats.cli import deleting, mcp_setup, purging
from ctxstats.cli.console import warn
from ctxstats.cli.options import check_folder
from ctxstats.clients.claude import settings
from ctxstats.core import spool_limit
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp
from ctxstats.daemon import control
from ctxstats.daemon.client import perform
from ctxstats.daemon.ingest import spool
from ctxstats.daemon.state_folder import remove_backups, remove_report_drafts
from ctxstats.hooks.install import registration, scope
from ctxstats.hooks.install.installed_projects import chosen_scope, hooked_projects
from ctxstats.runtime import installation

_OWED = (
    "A team's server has not yet been told of sessions that you forgot. After a purge it never "
    "will be: run `ctx-stats team push` first."
)
_CATCH_UP_SECONDS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--project",
        nargs="?",
        const=".",
        metavar="FOLDER",
        help="take the hooks out of only this project's settings",
    )
    choice.add_argument("--purge", action="store_true", help="also delete all recorded data")
    deleting.add_options(parser)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    if args.project is not None:
        check_folder(args.project, paths)
        _leave_project(paths, Path(os.path.abspath(os.path.expanduser(args.project))), args)
        return 0
    files = _settings_files(paths)
    if args.purge and paths.team_tombstones_pending.exists():
        print(_OWED, file=sys.stderr)
    if args.purge and not (args.yes or args.dry_run or deleting.has_terminal()):
        raise UserError(
            f"--purge deletes {purging.describe(paths)}. There is no terminal to ask on, so "
            "nothing was changed. Add --yes to go ahead."
        )
    if args.purge or args.dry_run:
        lines = [f"  {line}" for line in _plan(paths, files, args.purge)]
        plan = ["This removes:", *lines] if lines else ["Nothing of ours is installed."]
        if not deleting.confirm(args, plan, "Delete it for good?"):
            return 0
    else:
        _catch_up(paths)
    # Settings that can't be changed must not keep the rest from going.
    problems = _unregister_everywhere(paths, files)
    _stop_recording(paths, keep_data=not args.purge)
    if args.purge:
        purging.purge(paths)
        print(f"Deleted the data in {paths.state}")
        if paths.config.exists():
            print(f"Your configuration stays in {paths.config}")
    elif paths.database.exists():
        print(f"The data stays in {paths.state}. `ctx-stats uninstall --purge` deletes it.")
    if problems:
        raise UserError("\n".join([*problems, "Hooks of ours that are left there do nothing."]))
    return 0


def _settings_files(paths: Paths) -> list[Path]:
    """Return every file that may have entries of ours, also if the ledger was lost."""
    projects = [*map(Path, scope.load(paths).projects), *hooked_projects(paths), Path.cwd()]
    files = [*registration.known_files(paths), *map(settings.local_settings, projects)]
    return list(dict.fromkeys(files))


def _plan(paths: Paths, files: list[Path], purge: bool) -> Iterator[str]:
    yield from (f"our hooks from {file}" for file in files if registration.has_any_entry(file))
    yield from (f"our MCP server from {file}" for file in mcp_setup.registered_in(paths))
    if scripts := sum(file.exists() for file in _scripts(paths)):
        yield f"{counted(scripts, 'script')} of ours in {paths.state}, which stops the recording"
    if purge:
        yield purging.describe(paths)


def _leave_project(paths: Paths, project: Path, args: argparse.Namespace) -> None:
    file, before = settings.local_settings(project), chosen_scope(paths)
    after = before.without_project(project)
    was_chosen = after.projects != before.projects or registration.has_any_entry(file)
    is_last = was_chosen and not (after.everywhere or after.projects)
    if args.dry_run:
        plan = [f"This removes our hooks from {file}" if was_chosen else _no_hook(file)]
        plan += ["It is the last project, so recording stops."] if is_last else []
        deleting.confirm(args, plan, "")
        return
    mcp_setup.leave_project(project)
    installation.remove_project(paths, project)
    if was_chosen:
        _catch_up(paths)
    had_hooks = registration.unregister(paths, file)
    print(f"Removed our hooks from {file}" if had_hooks else _no_hook(file))
    if is_last:
        _stop_recording(paths, keep_data=True)
    elif was_chosen and paths.state.is_dir():
        scope.save(paths, after)
        others = [settings.local_settings(Path(each)) for each in after.projects]
        for other in filter(registration.has_hook, [*scope.hooked_user_settings(paths), *others]):
            print(f"Still recording through {other}")


def _no_hook(file: Path) -> str:
    return f"{file} has no hook of ours."


def _unregister_everywhere(paths: Paths, files: list[Path]) -> list[str]:
    problems = mcp_setup.leave_everywhere(paths)
    for file in files:
        try:
            if registration.unregister(paths, file):
                print(f"Removed our hooks from {file}")
        except UserError as error:
            problems.append(str(error))
    return problems


def _stop_recording(paths: Paths, *, keep_data: bool) -> None:
    # The script goes before the daemon: a session that is still open would start that again.
    try:
        for file in (*_scripts(paths), paths.launch_stamp):
            file.unlink(missing_ok=True)
    except OSError as error:
        raise purging.undeletable(error) from error
    print("Stopped the daemon." if control.stop(paths) else "The daemon was not running.")
    if keep_data and paths.state.is_dir():
        _empty_spool(paths)
        scope.save(paths, scope.UNINSTALLED)
        remove_backups(paths)


def _scripts(paths: Paths) -> list[Path]:
    recorder = [paths.hook_script, paths.status_script, paths.status_program]
    return [*recorder, paths.runtime_script, paths.runtime_program, paths.runtime_switches]


def _catch_up(paths: Paths) -> None:
    """Store what happened while it was still to be recorded, if the store can take it."""
    if paths.database.exists() or (paths.spool.is_dir() and spool.pending_files(paths.spool)):
        with suppress(OSError, UserError, sqlite3.DatabaseError):
            perform(paths, CatchUp(_CATCH_UP_SECONDS), timeout=_CATCH_UP_SECONDS + 3)


def _empty_spool(paths: Paths) -> None:
    """Delete the raw payloads that the store did not take. Only a report has no other copy."""
    with suppress(OSError):
        remove_report_drafts(paths, older_than=0)
        events, reports = spool.discard_events(paths.spool)
        spool_limit.count_dropped(paths, events)
        if reports:
            warn(f"The store could not take the reports in {paths.spool}, so they wait there.")

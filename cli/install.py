"""`ctx-stats install`: register the hooks and start the daemon."""

import argparse
import os
import time
from functools import partial

from ..core.errors import UserError
from ..core.paths import Paths, absolute_path
from ..core.sanitize import sanitize
from ..core.stages import Stage
from ..daemon.client import open_store
from ..hooks.install.scope import Scope
from ..installer.install import InstallOptions, install
from ..queries.best_change import history_total
from ..store.filters import NO_FILTERS
from .console import new_screen
from .options import add_project_folder, check_folder
from .savings import ThisMachine

EPILOG = """\
With neither --project nor --all-projects, a first install records every project,
and a later one repairs what you chose before."""

_CATCH_UPS = 3  # Each waits a few seconds at most.


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    add_project_folder(
        choice, "register the hooks for this project alone, in its .claude/settings.local.json"
    )
    text = "record every project and read past sessions, also after --project"
    choice.add_argument("--all-projects", action="store_true", help=text)
    add = partial(parser.add_argument, action="store_true")
    add("--statusline", help="also set up the status line; yours keeps working, above ours")
    add("--mcp", help="also register the MCP server, for the agent to ask")
    add("--codex", help="also record Codex live, with hooks in its hooks.json")
    add("--trust-hooks", help="with --codex: have Codex trust our hooks, without asking you itself")
    add("--dry-run", help="show the change to the settings, and make none")


def run(args: argparse.Namespace) -> None:
    if args.trust_hooks and not args.codex:
        args.refuse("--trust-hooks is for Codex's hooks. Give --codex too.")
    paths = Paths.from_environment()
    check_folder(args.project or ".", paths)
    project = None if args.project is None else absolute_path(args.project)
    if project and not project.is_dir():
        raise UserError(f"{project} is not a folder. Give --project the project's folder.")
    options = InstallOptions(
        project,
        all_projects=args.all_projects,
        statusline=args.statusline,
        mcp=args.mcp,
        dry_run=args.dry_run,
        codex=args.codex,
        trust_hooks=args.trust_hooks,
    )
    chosen = install(paths, options, report=print)
    if not args.dry_run and (project or not chosen.everywhere):
        _print_scope(chosen, is_repair=not project)
    if not args.dry_run:
        _print_history(paths)


def _print_history(paths: Paths) -> None:
    """Show what past sessions cost and the best change, if they are read soon enough."""
    total = None
    for needs in (Stage.TOTALS, *[Stage.SIGNALS] * _CATCH_UPS):
        with open_store(paths, needs=needs) as store:
            if not store.partial:
                total = history_total(store.db, NO_FILTERS, paths, ThisMachine(), time.time())
        if total is None or store.reached is Stage.SIGNALS:
            break
    if total and total.cost_usd:
        from ..views.history_text import show_history

        print()
        show_history(new_screen(), total)
    if total is None or store.reached < Stage.SIGNALS:
        print("Once all is read, `ctx-stats` shows what they cost and what would have saved most.")


def _print_scope(chosen: Scope, *, is_repair: bool) -> None:
    if chosen.everywhere:
        print(
            "Every project is still recorded. For this one alone, run `ctx-stats uninstall` first."
        )
        return
    if chosen.projects:
        print("Only these projects are recorded" + (", as you chose:" if is_repair else ":"))
        for each in chosen.projects:
            print(sanitize(f"  {each}{'' if os.path.isdir(each) else ' (the folder is gone)'}"))
    else:
        print("The projects that you chose were not found, so no settings were changed.")
    if is_repair:
        print("To add one:               ctx-stats install --project FOLDER")
        print("To record every project:  ctx-stats install --all-projects")
    else:
        print("Only `ctx-stats import` reads sessions that the hooks did not see.")

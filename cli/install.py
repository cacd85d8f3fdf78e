"""`ctx-stats install`: register the hooks and start the daemon."""

import argparse
import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ctxstats.cli import mcp_setup
from ctxstats.cli.options import check_folder
from ctxstats.clients.claude import hook_support
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths, desktop_folders, log_folders
from ctxstats.core.protocol import Import
from ctxstats.core.sanitize import sanitize
from ctxstats.daemon import control
from ctxstats.daemon.client import perform
from ctxstats.daemon.state_folder import remove_backups
from ctxstats.hooks.install import (
    health,
    hook_entries,
    registration,
    scope,
    script_files,
    status_entry,
)
from ctxstats.hooks.install.installed_projects import chosen_scope, is_first_install
from ctxstats.hooks.install.scope import Scope
from ctxstats.runtime import installation
from msgspec.structs import replace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "With neither --project nor --all-projects, a first install records every project,\n"
        "and a later one repairs what you chose before."
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--project",
        nargs="?",
        const=".",
        metavar="FOLDER",
        help="register the hooks for this project alone, in its .claude/settings.local.json",
    )
    choice.add_argument(
        "--all-projects",
        action="store_true",
        help="record every project and read their past sessions, also after --project",
    )
    parser.add_argument(
        "--statusline",
        action="store_true",
        help="also set up the status line; one that you have keeps working, above ours",
    )
    mcp_setup.add_option(parser)
    parser.add_argument(
        "--dry-run", action="store_true", help="show the change to the settings, and make none"
    )


class Extras(NamedTuple):
    statusline: bool = False
    mcp: bool = False


class Target:
    """The settings of one project or, with None, the user's."""

    def __init__(
        self,
        paths: Paths,
        project: Path | None,
        version: hook_support.Version | None,
        extras: Extras,
    ) -> None:
        self._paths, self.project, self._extras = paths, project, extras
        self._wanted = hook_entries.handlers(script_files.hook_command(paths), version)
        self.file = installation.settings_file(project)

    def prepare(self, dry_run: bool) -> None:
        """Raise if the settings can't be read, and set up the MCP server, which needs no script."""
        before, after = registration.preview(self.file, self._wanted, self._with_status_line)
        mcp_setup.install(self.project, wanted=self._extras.mcp, dry_run=dry_run)
        if dry_run:
            _show_change(self.file, before, after)

    def register(self) -> None:
        before, with_hooks = registration.preview(self.file, self._wanted)
        if not registration.register(self._paths, self.file, self._wanted, self._with_status_line):
            print(f"The hooks in {self.file} are up to date.")
        elif before == with_hooks:
            print(f"Changed the status line in {self.file}")
        else:
            print(f"Registered {len(self._wanted)} hooks in {self.file}")

    def _with_status_line(self, text: str) -> str:
        """One that is there is repaired, whether or not it was asked for again."""
        if not (self._extras.statusline or status_entry.is_present(text)):
            return text
        inherited = status_entry.inherited_by(self.project) if self.project else None
        return status_entry.add(text, self._paths.status_script, inherited)


def run(args: argparse.Namespace) -> int:
    paths, version = Paths.from_environment(), hook_support.installed_version()
    check_folder(args.project or ".", paths)
    project = None if args.project is None else _folder(args.project)
    widens = args.all_projects or not chosen_scope(paths).everywhere
    chosen = _choose(paths, project, args.all_projects)
    targets = _targets(paths, chosen, project, version, Extras(args.statusline, args.mcp))
    # First, so that settings which can't be read stop us before anything is written.
    targets = _try_each(targets, lambda target: target.prepare(args.dry_run))
    if args.dry_run:
        print(f"Would write {paths.hook_script} and start the daemon. Nothing was changed.")
        return 0

    paths.create()
    scope.save(paths, chosen)
    remove_backups(paths)
    script_files.install_recorder(paths, control.launch_command(paths))
    # Always, since other settings files may run it too and an upgrade must reach them.
    script_files.install_status_line(paths)
    targets = _try_each(targets, Target.register)
    installation.repair(paths, version)
    if args.statusline and targets:
        print("The status line is set up. If you had one, it shows above ours.")
    if version is None and targets:
        print(
            "Claude Code's version is unknown, so only the hooks that older versions also take\n"
            "were added. Run this again once `claude` is on your PATH."
        )
    for obstacle in health.obstacles_in(target.project or Path.cwd() for target in targets):
        print(f"Note: {obstacle.file} {obstacle.problem}. {obstacle.fix}")
    print(f"The daemon is running (pid {control.start(paths).pid}), with data in {paths.state}")
    if chosen.everywhere and not project:
        _import_history(paths, widens)
    else:
        _explain(chosen, is_repair=not project)
    return 0


def _folder(given: str) -> Path:
    project = Path(os.path.abspath(os.path.expanduser(given)))
    if not project.is_dir():
        raise UserError(f"{project} is not a folder. Give --project the project's folder.")
    return project


def _choose(paths: Paths, project: Path | None, all_projects: bool) -> Scope:
    """Return the scope after this install. Only a flag or a first install widens it."""
    earlier = replace(chosen_scope(paths), stopped=False)
    if project:
        return earlier.with_project(project)
    if all_projects or earlier.everywhere or is_first_install(paths, earlier):
        return replace(earlier, everywhere=True, narrowed=False, left=())
    return earlier


def _targets(
    paths: Paths,
    chosen: Scope,
    project: Path | None,
    version: hook_support.Version | None,
    extras: Extras,
) -> list[Target]:
    if project:
        return [Target(paths, project, version, extras)]
    projects = [Path(each) for each in chosen.projects if os.path.isdir(each)]
    if not chosen.everywhere:
        return [Target(paths, each, version, extras) for each in projects]
    hooked = (each for each in projects if registration.has_hook(installation.settings_file(each)))
    repairs = [Target(paths, each, version, Extras()) for each in hooked]
    return [Target(paths, None, version, extras), *repairs]


def _try_each(targets: list[Target], step: Callable[[Target], None]) -> list[Target]:
    """Return those that took the step. One project of several must not hold up an upgrade."""
    done = []
    for target in targets:
        try:
            step(target)
        except UserError as error:
            if target.project is None or len(targets) == 1:
                raise
            print(f"Note: {error}")
        else:
            done.append(target)
    return done


def _import_history(paths: Paths, widens: bool) -> None:
    """A repair or an upgrade does not begin to read Claude Desktop's sessions."""
    folders = log_folders() + (desktop_folders() if widens else [])
    if perform(paths, Import(list(map(os.fsencode, folders)), follow=True, wait=False)).count:
        print("Reading past sessions in the background. `ctx-stats import` shows how far it is.")


def _explain(chosen: Scope, *, is_repair: bool) -> None:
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


def _show_change(file: Path, before: str | None, after: str) -> None:
    if before == after:
        print(f"The hooks in {file} are up to date.")
        return
    print(f"Would change {file}:")
    # With no context lines, which could show a key from the settings' `env`.
    lines = difflib.unified_diff((before or "").splitlines(), after.splitlines(), n=0)
    for line in list(lines)[2:]:
        print(line.rstrip("\n").encode(errors="replace").decode())

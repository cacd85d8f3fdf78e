"""Registering the hooks, the status line and the MCP server, and starting the daemon."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..clients import registry
from ..clients.claude import hook_support, settings
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import Import
from ..daemon import control
from ..daemon.client import perform
from ..daemon.state_folder import remove_backups
from ..guard import installation as guard
from ..hooks.install import (
    health,
    hook_entries,
    mcp_entry,
    registration,
    scope,
    script_files,
    status_entry,
)
from ..hooks.install.installed_projects import chosen_scope, is_first_install
from ..hooks.install.scope import Scope
from ..runtime.installation import repair_settings
from .changes import describe_change
from .codex import CodexInstall

Report = Callable[[str], None]

_IMPORTING = "Reading past sessions in the background. `ctx-stats import` shows how far it is."


class InstallOptions(Struct, frozen=True):
    """What to install. With neither `project` nor `all_projects`, the scope stays as it is."""

    project: Path | None = None
    all_projects: bool = False
    statusline: bool = False
    mcp: bool = False
    dry_run: bool = False
    codex: bool = False
    trust_hooks: bool = False


def install(paths: Paths, options: InstallOptions, report: Report) -> Scope:
    """Install or repair everything, and return which projects are now recorded."""
    version, earlier = hook_support.installed_version(), chosen_scope(paths)
    chosen = _new_scope(paths, earlier, options)
    wanted = hook_entries.handlers(script_files.hook_command(paths), version)
    codex = CodexInstall(paths, options.codex, options.trust_hooks, report)
    skips_claude = codex.is_only_client and not (options.statusline or options.mcp)
    files = [] if skips_claude else _each_file(chosen, options)
    targets = [_SettingsFile(paths, each, wanted, report) for each in files]
    # Check first, so that settings which can't be read stop us before anything is written.
    codex.prepare(dry_run=options.dry_run)
    targets = _try_each(targets, _SettingsFile.prepare, report)
    if options.dry_run:
        report(f"Would write {paths.hook_script} and start the daemon. Nothing was changed.")
        return chosen

    paths.create()
    scope.save(paths, chosen)
    remove_backups(paths)
    script_files.install_recorder(paths, control.launch_command(paths))
    # Even without --statusline, since other settings files may run it and need the new version.
    script_files.install_status_line(paths)
    targets = _try_each(targets, _SettingsFile.register, report)
    for line in [*repair_settings(paths, version), *guard.repair(paths, version)]:
        report(line)
    if options.statusline and targets:
        report("The status line is set up. If you had one, it shows above ours.")
    if version is None and targets:
        report(
            "Claude Code's version is unknown, so only the hooks that older versions also take\n"
            "were added. Run this again once `claude` is on your PATH."
        )
    for obstacle in health.obstacles_in(each.options.project or Path.cwd() for each in targets):
        report(f"Note: {obstacle.file} {obstacle.problem}. {obstacle.fix}")
    report(f"The daemon is running (pid {control.start(paths).pid}), with data in {paths.state}")
    if chosen.everywhere and not options.project:
        # A repair or an upgrade does not begin to read Claude Desktop's sessions.
        logs = registry.log_folders(with_host_apps=options.all_projects or not earlier.everywhere)
        if perform(paths, Import(list(map(os.fsencode, logs)), follow=True, wait=False)).count:
            report(_IMPORTING)
    codex.run(options.project or Path.cwd())
    return chosen


class _SettingsFile(Struct):
    """The settings file of `options.project` or, if that is None, of the user."""

    paths: Paths
    options: InstallOptions
    hooks: dict[str, hook_entries.Handler]
    report: Report

    def prepare(self) -> None:
        """Raise if the file can't be read, and register the MCP server, which needs no script."""
        file = settings.file_for(self.options.project)
        before, after = registration.preview(file, self.hooks, self._with_status_line)
        self._register_mcp_server()
        for line in describe_change(file, before, after) if self.options.dry_run else ():
            self.report(line)

    def register(self) -> None:
        """Add or repair the hooks and the status line."""
        file = settings.file_for(self.options.project)
        before, with_hooks = registration.preview(file, self.hooks)
        if not registration.register(self.paths, file, self.hooks, self._with_status_line):
            self.report(f"The hooks in {file} are up to date.")
        elif before == with_hooks:
            self.report(f"Changed the status line in {file}")
        else:
            self.report(f"Registered {len(self.hooks)} hooks in {file}")

    def _with_status_line(self, text: str) -> str:
        """Add our status line if it was asked for, and repair one that is there in any case."""
        if not (self.options.statusline or status_entry.is_present(text)):
            return text
        project = self.options.project
        inherited = status_entry.inherited_by(project) if project else None
        return status_entry.add(text, self.paths.status_script, inherited)

    def _register_mcp_server(self) -> None:
        """Add the server if it was asked for, and repair an entry that is there in any case."""
        file, keys = mcp_entry.client_file(), mcp_entry.key_path(self.options.project)
        if not (self.options.mcp or mcp_entry.is_registered(file, keys)):
            return
        where = f"{file}, for {keys[1]}" if self.options.project else file
        if not mcp_entry.would_change(file, keys):
            self.report(f"The MCP server in {where} is up to date.")
        elif self.options.dry_run:
            self.report(f"Would register the MCP server in {where}:")
            self.report(f'+"{keys[-1]}": {json.dumps(mcp_entry.entry())}')
        elif mcp_entry.register(file, keys):
            self.report(f"Registered the MCP server in {where}. New sessions will have it.")


def _new_scope(paths: Paths, earlier: Scope, options: InstallOptions) -> Scope:
    """Return the scope after this install. Only a flag or a first install widens it."""
    earlier = replace(earlier, stopped=False)
    if options.project:
        return earlier.with_project(options.project)
    if options.all_projects or earlier.everywhere or is_first_install(paths, earlier):
        return replace(earlier, everywhere=True, narrowed=False, left=())
    return earlier


def _each_file(chosen: Scope, options: InstallOptions) -> list[InstallOptions]:
    """Return the options for each settings file to change."""
    if options.project:
        return [options]
    projects = [Path(each) for each in chosen.projects if os.path.isdir(each)]
    if not chosen.everywhere:
        return [replace(options, project=each) for each in projects]
    # The user's file gets what was asked for. Projects with hooks of their own are only repaired.
    hooked = (each for each in projects if registration.has_hook(settings.local_settings(each)))
    return [options, *(InstallOptions(each, dry_run=options.dry_run) for each in hooked)]


def _try_each(
    targets: list[_SettingsFile], step: Callable[[_SettingsFile], None], report: Report
) -> list[_SettingsFile]:
    """Return the files on which the step worked. One project of several must not stop the rest."""
    done = []
    for target in targets:
        try:
            step(target)
        except UserError as error:
            if target.options.project is None or len(targets) == 1:
                raise
            report(f"Note: {error}")
        else:
            done.append(target)
    return done

"""Removing our entries from the client's settings, deleting our scripts and stopping the daemon."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from ..bench.fixing import records
from ..bench.fixing.applying import is_in_force
from ..bench.fixing.screens import undo_command
from ..clients.claude import settings
from ..clients.codex.locations import hooks_file
from ..core import spool_limit
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.paths import Paths
from ..core.protocol import CatchUp
from ..core.sanitize import sanitize
from ..daemon import control
from ..daemon.client import perform
from ..daemon.ingest import spool
from ..daemon.state_folder import remove_backups, remove_report_drafts
from ..guard import installation as guard
from ..hooks.install import codex_hooks, mcp_entry, registration, scope
from ..hooks.install.installed_projects import chosen_scope, hooked_projects
from ..runtime.installation import reset_project
from .purge import delete_data, delete_error, describe_data, keep_only_way_back

_CATCH_UP_SECONDS = 20
_LEFT_HOOKS_ARE_IDLE = "Hooks of ours that are left there do nothing."


class Uninstaller(Struct):
    """Removes ctx-stats from one project, from Codex or from everywhere."""

    paths: Paths
    report: Callable[[str], None]
    warn: Callable[[str], None]

    def plan(self, *, purge: bool) -> Iterator[str]:
        """Yield a phrase for each thing that `remove_everywhere` would remove."""
        paths = self.paths
        for file in filter(registration.has_any_entry, self._settings_files()):
            yield f"our hooks from {file}"
        for file in scope.hooked_codex_files(paths):
            yield f"our hooks from {file}, and Codex's trust in them"
        for file in filter(mcp_entry.our_key_paths, self._mcp_files()):
            yield f"our MCP server from {file}"
        if count := sum(file.exists() for file in self._scripts()):
            yield f"{counted(count, 'script')} of ours in {paths.state}, which stops the recording"
        if purge:
            yield describe_data(paths)

    def remove_everywhere(self, *, purge: bool) -> None:
        """Remove all our entries and stop recording. With `purge`, delete the data too."""
        paths, files = self.paths, self._settings_files()
        if not purge:
            self._catch_up()
        problems = self._unregister_all(files) + self._unregister_codex()
        self._stop_recording(keep_data=not purge)
        guard.remove_files(paths)
        if purge:
            keep_only_way_back(paths)
            delete_data(paths)
            self.report(f"Deleted the data in {paths.state}")
            if paths.config.exists():
                self.report(f"Your configuration stays in {paths.config}")
        elif paths.database.exists():
            hint = "`ctx-stats uninstall --purge` deletes it."
            self.report(f"The data stays in {paths.state}. {hint}")
        self._report_fixes(None)
        _raise_if_any(problems)

    def plan_for_project(self, project: Path) -> Iterator[str]:
        """Yield sentences on what `remove_project` would do."""
        file, remaining = settings.local_settings(project), self._scope_without(project)
        if remaining and self._is_for_codex_alone(file):
            yield f"This takes {project} off the list of projects to record."
        else:
            yield f"This removes our hooks from {file}" if remaining else _no_hook(file)
        if remaining and remaining.is_empty:
            yield "It is the last project, so recording stops."
            for each in scope.hooked_codex_files(self.paths):
                yield f"Our hooks go from {each} too."

    def remove_project(self, project: Path) -> None:
        """Remove our entries for one project, and stop recording if it was the last."""
        paths = self.paths
        file, remaining = settings.local_settings(project), self._scope_without(project)
        self._remove_mcp_server(mcp_entry.client_file(), mcp_entry.key_path(project))
        if repository := reset_project(paths, project):
            self.report(f"Removed the runtime's set-up for {repository}")
        if remaining:
            self._catch_up()
        if remaining and self._is_for_codex_alone(file):
            self.report(f"Took {project} off the list of projects to record.")
        else:
            had_hooks = registration.unregister(paths, file)
            self.report(f"Removed our hooks from {file}" if had_hooks else _no_hook(file))
        if paths.guard_caps.exists() and guard.disable(paths, project.resolve()):
            self.report(f"Removed the guard's caps for {project}")
        self._report_fixes(project)
        if remaining and remaining.is_empty:
            problems = self._unregister_codex()
            self._stop_recording(keep_data=True)
            _raise_if_any(problems)
        elif remaining and paths.state.is_dir():
            scope.save(paths, remaining)
            others = [settings.local_settings(Path(each)) for each in remaining.projects]
            files = [*scope.hooked_user_settings(paths), *others, *scope.hooked_codex_files(paths)]
            for each in filter(registration.has_hook, files):
                self.report(f"Still recording through {each}")

    def plan_for_codex(self) -> Iterator[str]:
        """Yield sentences on what `remove_codex` would do."""
        files = scope.hooked_codex_files(self.paths)
        for file in files:
            yield f"This removes our hooks from {file}, and Codex's trust in them."
        if self._records_only_codex():
            yield "No other client is recorded, so recording stops."
        elif not files:
            yield _no_hook(hooks_file())

    def remove_codex(self) -> None:
        """Remove our entries for Codex, and stop recording if it was the only client."""
        paths = self.paths
        if self._records_only_codex():
            self.remove_everywhere(purge=False)
            return
        if not scope.hooked_codex_files(paths):
            self.report(_no_hook(hooks_file()))
        _raise_if_any(self._unregister_codex(), "Until then, Codex is still recorded.")
        if (chosen := scope.load(paths)).installed and chosen.follows_folders:
            self.report("Codex's logs are still read, as every project is recorded.")

    def _report_fixes(self, project: Path | None) -> None:
        """Name the fixes that stay: one project's, or with None all."""
        try:
            fixes = list(filter(is_in_force, records.load(self.paths)))
        except UserError as error:
            self.warn(str(error))
            return
        only = project and os.path.realpath(project)
        if kept := [fix for fix in fixes if only in (None, fix.project)]:
            self.report(f"These fixes stay in force, and {self.paths.fixes} keeps the way back:")
            for fix in kept:
                self.report(sanitize(f"  {undo_command(fix)}"))

    def _records_only_codex(self) -> bool:
        paths = self.paths
        has_codex = scope.hooked_codex_files(paths) or registration.registered_codex_files(paths)
        return bool(has_codex) and codex_hooks.is_only_client(paths)

    def _is_for_codex_alone(self, file: Path) -> bool:
        """Return whether Codex is recorded, and this project's settings were never changed."""
        if file in registration.known_files(self.paths) or registration.has_any_entry(file):
            return False
        return bool(scope.hooked_codex_files(self.paths))

    def _scope_without(self, project: Path) -> scope.Scope | None:
        """Return the scope once the project has left it, or None if it was never installed."""
        before = chosen_scope(self.paths)
        after = before.without_project(project)
        has_entries = registration.has_any_entry(settings.local_settings(project))
        return after if has_entries or after.projects != before.projects else None

    def _settings_files(self) -> list[Path]:
        """Return every file that may have our hooks, even if our record of them was lost."""
        paths = self.paths
        projects = [*map(Path, scope.load(paths).projects), *hooked_projects(paths), Path.cwd()]
        files = [*registration.known_files(paths), *map(settings.local_settings, projects)]
        return list(dict.fromkeys(files))

    def _mcp_files(self) -> list[Path]:
        return mcp_entry.known_files(registration.known_files(self.paths))

    def _scripts(self) -> list[Path]:
        paths = self.paths
        recorder = [paths.hook_script, paths.status_script, paths.status_program]
        return [*recorder, paths.runtime_script, paths.runtime_program, paths.runtime_switches]

    def _unregister_all(self, files: list[Path]) -> list[str]:
        """Remove our entries, and return the errors. One bad file must not stop the rest."""
        problems = []
        # The servers go first, since their files are found through the record of the hooks.
        for file in self._mcp_files():
            try:
                self._remove_mcp_server(file, None)
            except UserError as error:
                problems.append(str(error))
        return problems + self._unregister_each(files, registration.unregister)

    def _unregister_codex(self) -> list[str]:
        files = registration.known_codex_files(self.paths)
        return self._unregister_each(files, partial(codex_hooks.unregister, warn=self.warn))

    def _unregister_each(
        self, files: list[Path], remove: Callable[[Paths, Path], bool]
    ) -> list[str]:
        problems = []
        for file in files:
            try:
                if remove(self.paths, file):
                    self.report(f"Removed our hooks from {file}")
            except UserError as error:
                problems.append(str(error))
        return problems

    def _remove_mcp_server(self, file: Path, only: mcp_entry.KeyPath | None) -> None:
        if mcp_entry.unregister(file, only):
            self.report(f"Removed the MCP server from {file}")

    def _catch_up(self) -> None:
        """Store the events from before the uninstall, if the store can take them."""
        paths = self.paths
        if paths.database.exists() or (paths.spool.is_dir() and spool.pending_files(paths.spool)):
            with suppress(OSError, UserError, sqlite3.DatabaseError):
                perform(paths, CatchUp(_CATCH_UP_SECONDS), timeout=_CATCH_UP_SECONDS + 3)

    def _stop_recording(self, *, keep_data: bool) -> None:
        paths = self.paths
        # Delete the scripts first, or a session that is still open would restart the daemon.
        try:
            for file in (*self._scripts(), paths.launch_stamp):
                file.unlink(missing_ok=True)
        except OSError as error:
            raise delete_error(error) from error
        stopped = control.stop(paths)
        self.report("Stopped the daemon." if stopped else "The daemon was not running.")
        if keep_data and paths.state.is_dir():
            self._empty_spool()
            scope.save(paths, scope.UNINSTALLED)
            remove_backups(paths)

    def _empty_spool(self) -> None:
        """Delete the raw payloads that were not stored. Reports stay: they have no other copy."""
        paths = self.paths
        with suppress(OSError):
            remove_report_drafts(paths, older_than=0)
            events, reports = spool.discard_events(paths.spool)
            spool_limit.count_dropped(paths, events)
            if reports:
                self.warn(
                    f"The store could not take the reports in {paths.spool}, so they wait there."
                )


def _raise_if_any(problems: list[str], consequence: str = _LEFT_HOOKS_ARE_IDLE) -> None:
    if problems:
        raise UserError("\n".join([*problems, consequence]))


def _no_hook(file: Path) -> str:
    return f"{file} has no hook of ours."

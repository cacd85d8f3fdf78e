"""Running `doctor`'s checks in order, and those of the state folder, the config and the daemon.

A check that fails names its fix. One that has nothing to report yields no result.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ..core import spool_limit
from ..core.config import load_config
from ..core.errors import UserError
from ..core.formatting import counted, date_and_time
from ..core.paths import Paths
from ..daemon import control
from ..daemon.client import try_to_catch_up
from ..daemon.ingest.watching import why_unwatchable
from ..daemon.state_folder import network_warning
from ..events.profile import Profiles
from ..hooks.install import codex_hooks, health
from ..hooks.install.installed_projects import chosen_scope, is_first_install, repair_command
from ..hooks.install.scope import Scope
from ..hooks.install.script_files import codex_hook_command
from ..store.database import open_for_reading
from ..store.projects import load_choices
from . import hook_checks, store_checks
from .guard_checks import check_guard
from .result import Check, failure
from .runtime_checks import check_runtime

_MIN_FREE_BYTES = 1_000_000


def run_checks(paths: Paths, project: Path) -> Iterator[Check]:
    """Yield the result of each check as it is run. `project` is the current folder."""
    scope = chosen_scope(paths)
    repair = f"Run `{repair_command(scope)}`."
    if is_first_install(paths, scope):
        repair += " It records every project, or with --project only this one."
    state, config = _check_state_folder(paths, repair), _check_config(paths)
    yield from (state, config)
    for problem in Profiles.load(paths.profiles).problems:
        yield Check("profiles", "failed", problem, "Correct it. The other profiles still load.")
    choices_work = True
    try:
        if os.access(paths.state, os.X_OK):
            load_choices(paths)
    except UserError as error:
        choices_work = False
        yield failure("projects", error)

    chosen = [] if scope.everywhere else [Path(each) for each in scope.projects]
    # Look only at the settings of chosen projects, since a repair elsewhere would widen the scope.
    registrations = health.registered_commands(paths, (chosen or [project])[0], chosen)
    yield from hook_checks.check_scope(scope, project)
    has_codex = codex_hooks.is_chosen(paths)
    if not (has_codex and codex_hooks.is_only_client(paths)):
        yield from hook_checks.check_hooks(paths, scope, registrations, repair)
        yield from hook_checks.check_obstacles(chosen or [project])
    yield from hook_checks.check_codex_hooks(paths, project, repair)
    store = list(store_checks.check_store(paths))
    yield from store

    # If one of these failed, the checks that depend on it would fail too and name the wrong fix.
    store_works, setup_works = store[-1].status == "ok", state.status == config.status == "ok"
    if setup_works and store_works:
        commands = (each.command for each in registrations if each.is_current)
        command = next(commands, codex_hook_command(paths) if has_codex else None)
        if command and paths.hook_script.exists():
            yield hook_checks.send_test_event(paths, command, repair)
        yield from _check_daemon(paths)
        yield from check_runtime(paths, project)
    yield from check_guard(paths, project)
    yield from _check_spool(paths)
    if store_works:
        yield from _check_contents(paths, scope)
    if setup_works:
        yield from _check_team(paths, with_exclusions=store_works and choices_work)


def _check_state_folder(paths: Paths, repair: str) -> Check:
    if not paths.state.is_dir():
        return Check("state", "failed", f"{paths.state} does not exist.", repair)
    folders = (paths.state, paths.spool)
    if foreign := [f for f in folders if f.exists() and f.stat().st_uid != os.geteuid()]:
        fix = f"Run `sudo chown -R {os.geteuid()}` on it, or set CTX_STATS_HOME to your own folder."
        return Check("state", "failed", f"{foreign[0]} belongs to another user.", fix)
    if unwritable := [f for f in folders if f.exists() and not os.access(f, os.W_OK)]:
        fix = "Run `chmod 700` on it. If its disk is read-only, set CTX_STATS_HOME to another."
        return Check("state", "failed", f"{unwritable[0]} is read-only.", fix)
    if not paths.spool.is_dir():
        return Check("state", "failed", f"Hooks can't write to {paths.spool}.", repair)
    if paths.state.stat().st_mode & 0o077:
        return Check("state", "failed", f"Others can read {paths.state}.", "Run `chmod 700` on it.")
    if warning := network_warning(paths.state):
        return failure("state", warning)
    disk = shutil.disk_usage(paths.state)
    if disk.total and disk.free < _MIN_FREE_BYTES:
        fix = "Make room on it. Recording then goes on by itself."
        return Check("state", "failed", f"The disk of {paths.state} is full.", fix)
    if os.path.lexists(paths.socket.parent):
        try:
            paths.create_socket_folder()
        except UserError as error:
            return failure("state", error)
    return Check("state", "ok", f"{paths.state} is private and writable.")


def _check_config(paths: Paths) -> Check:
    try:
        load_config(paths)
    except UserError as error:
        return Check("config", "failed", str(error), "Correct that setting, or remove it.")
    found = "is valid" if paths.config.exists() else "does not exist, so the defaults hold"
    return Check("config", "ok", f"{paths.config} {found}.")


def _check_daemon(paths: Paths) -> Iterator[Check]:
    """Check that the daemon answers, and that the system can notify it of changed files."""
    if hello := control.status(paths):
        yield Check("daemon", "ok", f"Version {hello.version} answers (pid {hello.pid}).")
    else:
        yield Check("daemon", "failed", "None answers.", "Run `ctx-stats daemon start`.")
    if cause := why_unwatchable(paths.spool):
        detail = f"{cause}, so the daemon polls, and sees logs with no hooks up to 10 s late."
        fix = "On Linux, raise fs.inotify.max_user_watches and max_user_instances with sysctl."
        yield Check("watches", "warning", detail, fix)


def _check_spool(paths: Paths) -> Iterator[Check]:
    """Fail if events are being dropped now, and warn if any were."""
    if os.access(paths.spool, os.R_OK | os.X_OK) and spool_limit.is_full(paths):
        fix = f"Fix whatever else fails, or see {paths.log}. A working daemon empties it."
        yield Check("spool", "failed", f"{paths.spool} is full, so new events are dropped.", fix)
    if os.path.exists(paths.dropped):
        counter = paths.dropped.stat()  # A byte for each event, but maybe empty on a full disk.
        detail = (
            f"At least {counted(counter.st_size or 1, 'event')} of the hooks found no room or "
            f"were cut off, the last at {date_and_time(counter.st_mtime)}. "
            "Their timings are lost; transcripts still give the rest."
        )
        yield Check("dropped", "warning", detail, f"Delete {paths.dropped} to clear this.")


def _check_contents(paths: Paths, scope: Scope) -> Iterator[Check]:
    """Check what the store holds, once it has caught up."""
    if paths.database.exists():
        try_to_catch_up(paths)
    with closing(open_for_reading(paths.database)) as db:
        yield from store_checks.check_size(db, paths)
        yield from hook_checks.check_missed_events(db, paths, scope)
        yield store_checks.check_skipped_lines(db)
        yield from store_checks.check_prices(db, paths)


def _check_team(paths: Paths, *, with_exclusions: bool) -> Iterator[Check]:
    """Run the team's checks if any of it is in use. Its modules are slow to import."""
    team = load_config(paths).team
    if team.clickhouse or team.otlp or paths.team_tombstones_pending.exists():
        from .team_checks import check_servers

        yield from check_servers(paths, team)
    if with_exclusions and team.exclude_projects:
        from .team_checks import check_exclusions

        yield from check_exclusions(paths, team)

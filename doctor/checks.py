"""The checks of `doctor`. Each that fails names its fix."""

import os
import secrets
import shlex
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from ctxstats.cli.console import upgrade_store
from ctxstats.clients.claude import hook_support, settings
from ctxstats.core import spool_limit
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted, date_and_time
from ctxstats.core.paths import Paths
from ctxstats.daemon import control
from ctxstats.daemon.client import try_to_catch_up
from ctxstats.daemon.ingest import spool
from ctxstats.daemon.ingest.watching import why_unwatchable
from ctxstats.daemon.state_folder import network_warning
from ctxstats.doctor.missed_events import missed_events
from ctxstats.doctor.prices import price_warnings
from ctxstats.doctor.runtime import faults, limits
from ctxstats.events.profile import Profiles
from ctxstats.hooks.install import health, registration, script_files
from ctxstats.hooks.install.installed_projects import chosen_scope, is_first_install, repair_command
from ctxstats.hooks.install.scope import Scope, project_of
from ctxstats.queries.projects import LIST_PROJECTS_HINT
from ctxstats.queries.storage import Storage
from ctxstats.runtime import switches
from ctxstats.runtime.parts import format_parts
from ctxstats.runtime.workspace import Workspace
from ctxstats.store import bookkeeping
from ctxstats.store.database import explain_error, open_for_reading
from ctxstats.store.projects import load_choices
from msgspec import Struct

_ARRIVAL_SECONDS = 12
_LEAST_FREE_BYTES = 1_000_000


class Check(Struct):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


def _failure(name: str, error: UserError) -> Check:
    return Check(name, "failed", error.problem, error.fix or "Then run `ctx-stats doctor` again.")


def run_checks(paths: Paths, project: Path) -> Iterator[Check]:
    scope = chosen_scope(paths)
    repair = f"Run `{repair_command(scope)}`."
    if is_first_install(paths, scope):
        repair += " It records every project, or with --project only this one."
    state, config = _state_folder(paths, repair), _config(paths)
    yield from (state, config)
    for problem in Profiles.load(paths.profiles).problems:
        yield Check("profiles", "failed", problem, "Correct it. The other profiles still load.")
    choices = list(_project_choices(paths))
    yield from choices
    chosen = [] if scope.everywhere else [Path(each) for each in scope.projects]
    # The settings of a folder that was not chosen are not ours to judge, nor to have repaired.
    registrations = health.registered_commands(paths, (chosen or [project])[0], chosen)
    yield from _scope(scope, project)
    yield from _hooks(paths, scope, registrations, repair)
    for obstacle in health.obstacles_in(chosen or [project]):
        yield Check("hooks", "failed", f"{obstacle.file} {obstacle.problem}.", obstacle.fix)
    store = _store(paths)
    yield store
    command = next((each.command for each in registrations if each.is_current), None)
    # After any of these faults, the rest would only fail too and name the wrong fix.
    if {state.status, config.status, store.status} == {"ok"}:
        if command and paths.hook_script.exists():
            yield _test_event(paths, command, repair)
        yield _daemon(paths)
        yield from _watches(paths)
        yield from _runtime(paths, project)
    yield from _spool(paths)
    if store.status == "ok":
        yield from _storage(paths)
        yield from _missed(paths, scope)
        yield _set_aside(paths)
        yield from (Check("prices", "warning", *each) for each in price_warnings(paths))
    if {state.status, config.status} == {"ok"}:
        yield from _team(paths)
        if store.status == "ok" and not choices:
            yield from _exclusions(paths)


def _state_folder(paths: Paths, repair: str) -> Check:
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
        return _failure("state", warning)
    disk = shutil.disk_usage(paths.state)
    if disk.total and disk.free < _LEAST_FREE_BYTES:
        fix = "Make room on it. Recording then goes on by itself."
        return Check("state", "failed", f"The disk of {paths.state} is full.", fix)
    if os.path.lexists(paths.socket.parent):
        try:
            paths.create_socket_folder()
        except UserError as error:
            return _failure("state", error)
    return Check("state", "ok", f"{paths.state} is private and writable.")


def _config(paths: Paths) -> Check:
    try:
        load_config(paths)
    except UserError as error:
        return Check("config", "failed", str(error), "Correct that line, or remove it.")
    found = "is valid" if paths.config.exists() else "does not exist, so the defaults hold"
    return Check("config", "ok", f"{paths.config} {found}.")


def _project_choices(paths: Paths) -> Iterator[Check]:
    """Nothing, where the user's joins and names can be read."""
    try:
        if os.access(paths.state, os.X_OK):
            load_choices(paths)
    except UserError as error:
        yield _failure("projects", error)


def _scope(scope: Scope, here: Path) -> Iterator[Check]:
    """Nothing, where nothing is installed."""
    if scope.everywhere:
        yield Check("scope", "ok", "Every project is recorded.")
        return
    if found := list(filter(os.path.isdir, scope.projects)):
        lines = ["Only these projects are recorded, as you chose:", *found]
        if scope.installed and not scope.covers(str(here)):
            lines.append("This folder is not one of them.")
        yield Check("scope", "ok", "\n".join(lines))
    for gone in (each for each in scope.projects if each not in found):
        fix = f"`ctx-stats uninstall --project {shlex.quote(gone)}` takes it off the list."
        yield Check("scope", "warning", f"{gone} was to be recorded, but is gone.", fix)


def _absent_hooks(
    scope: Scope, registrations: list[health.Registration], repair: str
) -> Iterator[Check]:
    projects = [] if scope.everywhere else list(filter(os.path.isdir, scope.projects))
    if not projects:
        if not any(each.applies_here for each in registrations):
            detail = "No settings that apply here have our hooks."
            if scope.installed and not (scope.everywhere or scope.projects):
                detail += " If a project has them, run this there."
            yield Check("hooks", "failed", detail, repair)
    else:
        for project in map(Path, projects):
            if not registration.has_hook(file := settings.local_settings(project)):
                fix = f"Run `{repair_command(scope, project)}`."
                yield Check("hooks", "failed", f"{file} lacks our hooks.", fix)


def _hooks(
    paths: Paths, scope: Scope, registrations: list[health.Registration], repair: str
) -> Iterator[Check]:
    yield from _absent_hooks(scope, registrations, repair)
    if registrations and not paths.hook_script.exists():
        missing = (
            f"{paths.hook_script} is missing, as in a container that shares only the settings."
        )
        yield Check("hooks", "failed", missing, repair)
    for each in registrations:
        fix = f"Run `{repair_command(scope, project_of(each.file))}`."
        if not each.is_current:
            yield Check("hooks", "failed", f"{each.file} runs another install's hook.", fix)
        elif each.missing_events:
            missing = ", ".join(each.missing_events)
            yield Check("hooks", "failed", f"{each.file} lacks {missing}.", fix)
        elif each.unsupported_events:
            unknown = ", ".join(each.unsupported_events)
            yield Check("hooks", "failed", f"This Claude Code does not know {unknown}.", fix)
        else:
            yield Check("hooks", "ok", f"Registered in {each.file}.")


def _store(paths: Paths) -> Check:
    try:
        upgrade_store(paths)
        with closing(open_for_reading(paths.database)) as db:
            if problem := bookkeeping.integrity_problem(db):
                raise sqlite3.DatabaseError(problem)
    except (sqlite3.DatabaseError, UserError) as error:
        return _failure(
            "store", error if isinstance(error, UserError) else explain_error(paths.database, error)
        )
    if not paths.database.exists():
        return Check("store", "ok", "There is none yet.")
    megabytes = paths.database.stat().st_size / 1e6
    return Check("store", "ok", f"{megabytes:,.1f} MB, and it passes SQLite's check.")


def _test_event(paths: Paths, command: str, repair: str) -> Check:
    """Through the very command that the client runs, which must also start the daemon."""
    payload = spool.CHECK_PREFIX + f'"{secrets.token_hex(8)}"}}'.encode()
    paths.launch_stamp.unlink(missing_ok=True)
    began = time.monotonic()
    hook = subprocess.run(
        ["/bin/sh", "-c", command], input=payload, capture_output=True, check=False
    )
    if hook.returncode or hook.stdout or hook.stderr:
        output = (hook.stdout + hook.stderr).decode(errors="replace").strip()
        return Check("test event", "failed", f"The hook exited {hook.returncode}: {output}", repair)
    while time.monotonic() - began < _ARRIVAL_SECONDS:
        with closing(open_for_reading(paths.database)) as db:
            if bookkeeping.read_note(db, "last_check") == payload.decode():
                took = (time.monotonic() - began) * 1000
                return Check("test event", "ok", f"From the hook to the store in {took:,.0f} ms.")
        time.sleep(0.01)
    if waiting := len(spool.pending_files(paths.spool)):
        stuck = f"It is stuck in the spool, with {counted(waiting - 1, 'other event')}."
        if script_files.launch_command_in(
            os.fsdecode(paths.hook_script.read_bytes())
        ) != control.launch_command(paths):
            stuck += " The hook starts the daemon with another Python, which may have moved."
        fix = f"{repair} That repairs the hook and the daemon. Or see {paths.log}."
        return Check("test event", "failed", stuck, fix)
    fix = f"Check that the disk has room. {repair}"
    return Check("test event", "failed", "The hook wrote nothing to the spool.", fix)


def _daemon(paths: Paths) -> Check:
    if hello := control.status(paths):
        return Check("daemon", "ok", f"Version {hello.version} answers (pid {hello.pid}).")
    return Check("daemon", "failed", "None answers.", "Run `ctx-stats daemon start`.")


def _watches(paths: Paths) -> Iterator[Check]:
    """Nothing, where the system tells of changes."""
    if cause := why_unwatchable(paths.spool):
        detail = f"{cause}, so the daemon polls, and sees logs with no hooks up to 10 s late."
        fix = "On Linux, raise fs.inotify.max_user_watches and max_user_instances with sysctl."
        yield Check("watches", "warning", detail, fix)


def _spool(paths: Paths) -> Iterator[Check]:
    """Nothing, where no event was or is being dropped."""
    if os.access(paths.spool, os.R_OK | os.X_OK) and spool_limit.is_full(paths):
        fix = f"Mend what else fails, or see {paths.log}. A working daemon empties it."
        yield Check("spool", "failed", f"{paths.spool} is full, so new events are dropped.", fix)
    if dropped := spool_limit.dropped(paths):
        detail = (
            f"At least {counted(dropped.at_least, 'event')} of the hooks found no room or "
            f"were cut off, the last at {date_and_time(dropped.last_at)}. "
            "Their timings are lost; transcripts still give the rest."
        )
        yield Check("dropped", "warning", detail, f"Delete {paths.dropped} to clear this.")


def _missed(paths: Paths, scope: Scope) -> Iterator[Check]:
    """Nothing, where the hook saw all that the transcripts show."""
    if not (scope.installed and paths.database.exists()):
        return
    try_to_catch_up(paths)
    with closing(open_for_reading(paths.database)) as db:
        lines = list(missed_events(db, paths, scope))
    if lines:
        causes = "Causes: a full or read-only disk, a power cut, or hooks that were turned off."
        yield Check("missed", "warning", "\n".join(lines), causes)


def _runtime(paths: Paths, folder: Path) -> Iterator[Check]:
    """Nothing, where it is off."""
    site = Workspace.at(folder, paths, load_config(paths))
    try:
        parts = switches.load(paths).of(site.project)
    except UserError as error:
        yield _failure("runtime", error)
        return
    if not parts:
        return
    version = hook_support.installed_version()
    broken = faults(site, version)
    yield from (Check("runtime", "failed", *fault) for fault in broken)
    for limit in limits(site, parts, version):
        yield Check("runtime", "warning", limit)
    if not broken:
        yield Check("runtime", "ok", f"It answers, with {format_parts(parts)}.")


def _team(paths: Paths) -> Iterator[Check]:
    """Nothing, where nothing is sent."""
    settings = load_config(paths).team
    if settings.clickhouse or settings.otlp or paths.team_tombstones_pending.exists():
        from ctxstats.doctor.team import team_checks

        yield from team_checks(paths, settings)


def _exclusions(paths: Paths) -> Iterator[Check]:
    """Nothing, where each entry of `exclude_projects` matches a project."""
    settings = load_config(paths).team
    if settings.exclude_projects:
        from ctxstats.team.exclusion import unmatched_warning

        with closing(open_for_reading(paths.database)) as db:
            warning = unmatched_warning(db, settings, load_choices(paths))
        if warning:
            yield Check("team", "warning", warning, f"Check the spelling. {LIST_PROJECTS_HINT}")


def _storage(paths: Paths) -> Iterator[Check]:
    """Nothing, where the store is small and was never pruned."""
    with closing(open_for_reading(paths.database)) as db:
        storage = Storage.of(paths, db)
    for detail, command in storage.size_notices():
        yield Check("size", "warning", detail, command and f"`{command}` says what would go.")
    if history := storage.history():
        yield Check("pruned", "ok", "\n".join(history))


def _set_aside(paths: Paths) -> Check:
    with closing(open_for_reading(paths.database)) as db:
        count, latest = bookkeeping.count_skipped_lines(db), bookkeeping.latest_skipped_lines(db, 5)
    if not count:
        return Check("set aside", "ok", "Every payload and line could be read.")
    lines = [f"{counted(count, 'payload or line', 'payloads or lines')} could not be read:"]
    lines += [f"{date_and_time(each.at)}  {each.place}: {each.reason}" for each in latest]
    fix = "All else was recorded. The store's `problems` table keeps the latest, redacted."
    return Check("set aside", "warning", "\n".join(lines), fix)

"""`doctor`'s checks of the hooks: where they are registered, and whether their events arrive."""

import os
import re
import secrets
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from sqlite3 import Connection

from ..clients.claude import settings
from ..clients.claude.locations import claude_config_dirs
from ..clients.codex.locations import hooks_file
from ..core.formatting import counted, date_and_time
from ..core.paths import Paths
from ..daemon import control
from ..daemon.ingest import spool
from ..hooks.install import codex_hooks, health, registration, script_files
from ..hooks.install.installed_projects import repair_command
from ..hooks.install.scope import Scope, hooked_user_settings, project_of, transcripts_folder
from ..store.bookkeeping import is_missed_session, missed_calls, read_note
from ..store.database import open_for_reading
from .result import Check

_ARRIVAL_SECONDS = 12
_SESSION_ID = re.compile(r"[0-9a-f-]{36}")
_REPLY = re.compile(rb'"type": ?"assistant"')
_OPENING_BYTES = 1_000_000


def check_scope(scope: Scope, here: Path) -> Iterator[Check]:
    """Say which projects are recorded, and warn of any whose folder is gone."""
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


def check_hooks(
    paths: Paths, scope: Scope, registrations: list[health.Registration], repair: str
) -> Iterator[Check]:
    """Check that the hooks are registered where they should be, for the right events."""
    projects = [] if scope.everywhere else list(filter(os.path.isdir, scope.projects))
    for project in map(Path, projects):
        if not registration.has_hook(file := settings.local_settings(project)):
            fix = f"Run `{repair_command(scope, project)}`."
            yield Check("hooks", "failed", f"{file} lacks our hooks.", fix)
    if not (projects or any(each.applies_here for each in registrations)):
        detail = "No settings that apply here have our hooks."
        if scope.installed and scope.is_empty:
            detail += " If a project has them, run this there."
        yield Check("hooks", "failed", detail, repair)
    if registrations and not paths.hook_script.exists():
        cause = "as in a container that shares only the settings"
        yield Check("hooks", "failed", f"{paths.hook_script} is missing, {cause}.", repair)
    for each in registrations:
        if problem := _problem_of(each):
            fix = f"Run `{repair_command(scope, project_of(each.file))}`."
            yield Check("hooks", "failed", problem, fix)
        else:
            yield Check("hooks", "ok", f"Registered in {each.file}.")


def check_obstacles(projects: list[Path]) -> Iterator[Check]:
    for obstacle in health.obstacles_in(projects):
        yield Check("hooks", "failed", f"{obstacle.file} {obstacle.problem}.", obstacle.fix)


def check_codex_hooks(paths: Paths, project: Path, repair: str) -> Iterator[Check]:
    """Check that Codex will run our hooks. It says nothing when it skips one."""
    if not codex_hooks.is_chosen(paths):
        if os.path.isdir(hooks_file().parent):
            hint = f"To record it live: `{codex_hooks.COMMAND}`"
            yield Check("codex", "ok", f"{hooks_file()} has no hook of ours. {hint}")
        return
    faults = codex_hooks.faults(paths, project)
    for each in faults:
        yield Check("codex", "failed" if each.fails else "warning", each.problem, each.fix)
    if not paths.hook_script.exists():
        yield Check("codex", "failed", f"{paths.hook_script} is missing.", repair)
    elif not faults:
        yield Check("codex", "ok", f"Registered in {hooks_file()}, and trusted.")


def _problem_of(found: health.Registration) -> str:
    if not found.is_current:
        return f"{found.file} runs another install's hook."
    if found.missing_events:
        return f"{found.file} lacks {', '.join(found.missing_events)}."
    unknown = ", ".join(found.unsupported_events)
    return f"This Claude Code does not know {unknown}." if unknown else ""


def send_test_event(paths: Paths, command: str, repair: str) -> Check:
    """Send an event through the client's own command, which must also start the daemon."""
    payload = spool.CHECK_PREFIX + f'"{secrets.token_hex(8)}"}}'.encode()
    paths.launch_stamp.unlink(missing_ok=True)
    began = time.monotonic()
    hook = subprocess.run(["/bin/sh", "-c", command], input=payload, capture_output=True)
    if hook.returncode or hook.stdout or hook.stderr:
        output = (hook.stdout + hook.stderr).decode(errors="replace").strip()
        return Check("test event", "failed", f"The hook exited {hook.returncode}: {output}", repair)
    while time.monotonic() - began < _ARRIVAL_SECONDS:
        with closing(open_for_reading(paths.database)) as db:
            if read_note(db, "last_check") == payload.decode():
                took = (time.monotonic() - began) * 1000
                return Check("test event", "ok", f"From the hook to the store in {took:,.0f} ms.")
        time.sleep(0.01)
    if waiting := len(spool.pending_files(paths.spool)):
        stuck = f"It is stuck in the spool, with {counted(waiting - 1, 'other event')}."
        if script_files.installed_launch_command(paths) != control.launch_command(paths):
            stuck += " The hook starts the daemon with another Python, which may have moved."
        fix = f"{repair} That repairs the hook and the daemon. Or see {paths.log}."
        return Check("test event", "failed", stuck, fix)
    fix = f"Check that the disk has room. {repair}"
    return Check("test event", "failed", "The hook wrote nothing to the spool.", fix)


def check_missed_events(db: Connection, paths: Paths, scope: Scope) -> Iterator[Check]:
    """Warn if the transcripts show calls or sessions of which no hook event was stored."""
    if not (scope.installed and paths.database.exists()):
        return
    if lines := list(_describe_missed(db, paths, scope)):
        causes = "Causes: a full or read-only disk, a power cut, or hooks that were turned off."
        yield Check("missed", "warning", "\n".join(lines), causes)


def _describe_missed(db: Connection, paths: Paths, scope: Scope) -> Iterator[str]:
    """Yield a sentence on the calls that the hook missed, and one on whole sessions, if any."""
    since = paths.scope.stat().st_mtime if paths.scope.exists() else float("inf")
    if missed := missed_calls(db, since):
        yield (
            f"The hook's events are missing for {counted(missed.calls, 'call')} in "
            f"{counted(missed.sessions, 'session')}, the last at {date_and_time(missed.last_at)}. "
            "Their timings are lost; the transcripts gave the rest."
        )
    recent = (file for file in _transcripts(paths, scope) if _is_written_after(file, since))
    unseen = [f for f in recent if is_missed_session(db, f.stem, since) and _has_reply(f)]
    if unseen:
        folder = shlex.quote(str(min(unseen).parent))
        rest = "" if scope.follows_folders else f" `ctx-stats import {folder}` reads logs once."
        yield f"No hook event came from {counted(len(unseen), 'session')} since the install.{rest}"


def _transcripts(paths: Paths, scope: Scope) -> Iterator[Path]:
    """Yield the transcripts of the sessions in which our hook should run."""
    if scope.everywhere:
        folders = [(file.parent, "*") for file in hooked_user_settings(paths)]
    else:
        folders = [(claude_config_dirs()[0], transcripts_folder(each)) for each in scope.projects]
    for config, name in folders:
        files = config.glob(f"projects/{name}/*.jsonl")
        yield from (file for file in files if _SESSION_ID.fullmatch(file.stem))


def _is_written_after(file: Path, at: float) -> bool:
    with suppress(OSError):
        return file.is_file() and file.stat().st_mtime > at
    return False


def _has_reply(file: Path) -> bool:
    """Return whether the model replied: the client also leaves transcripts of nothing."""
    with suppress(OSError), file.open("rb") as stream:
        return bool(_REPLY.search(stream.read(_OPENING_BYTES)))
    return False

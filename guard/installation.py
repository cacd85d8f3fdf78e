"""Turning the guard on and off, and making the client's settings agree with its caps."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..clients.claude import guard_protocol, hook_support, settings
from ..clients.claude.hook_support import Version
from ..core.errors import UserError
from ..core.files import remove_matching, write_private
from ..core.paths import Paths, make_private_folder
from ..daemon.state_folder import save_initial_scope
from ..hooks.install import health, registration, runtime_hooks, script_files, status_entry
from ..hooks.install.hook_entries import Handler
from ..hooks.install.script_files import is_guard_hook
from ..queries import read_transaction
from . import caps
from .caps import EVERYWHERE, Caps
from .launching import launch_command
from .leases import revoke_all
from .standings import SESSION_FILES

_ANSWER_MS = 15_000  # Enough to read a long session's logs, and to wait for their last lines.
_CLIENT_TIMEOUT_SECONDS = 45  # After this the client ends a hook script that is itself stuck.


def enable(paths: Paths, project: Path | None, changes: Mapping[str, float | None]) -> Caps:
    """Set these fields of a project's caps, or of the user's, and return all that now apply."""
    version = hook_support.installed_version()
    if reason := guard_protocol.why_unsupported(version):
        raise UserError(reason, "Install or update it, then run this again.")
    everywhere, key = caps.load(paths), str(project or EVERYWHERE)
    chosen = replace(caps.of_project(everywhere, key), **changes)
    if changes.get("max_limit_share") and not has_limit_readings(paths, project):
        raise UserError(
            "Claude Code tells only the status line how much of the usage limit is used.",
            "Run `ctx-stats install --statusline`, then run this again.",
        )
    hooks_are_current(paths, key, version)  # Raises for an unreadable file, before any change.
    paths.create()
    # With none saved, the recorder would infer its scope from the files that we have changed.
    if not paths.scope.exists():
        with read_transaction(paths) as db:
            save_initial_scope(paths, db)
    install_script(paths)
    caps.save(paths, everywhere | {key: chosen})
    revoke_all(paths.guard)
    _set_hooks(paths, key, version)
    return chosen


def disable(paths: Paths, project: Path | None) -> list[str]:
    """Remove a project's own caps or, for None, all caps. Return whose were removed."""
    try:
        before = caps.load(paths)
    except UserError:
        if project:
            raise
        before = {EVERYWHERE: Caps()}
    removed = [key for key in before if project is None or key == str(project)]
    # Save first, so that the guard stops even if the client's settings can't be changed.
    caps.save(paths, kept := {key: before[key] for key in before if key not in removed})
    if not kept:
        remove_files(paths)
    files = [settings.local_settings(project)] if project else registration.known_files(paths)
    for file in dict.fromkeys([*files, *map(settings_file, removed)]):
        settings.remove_stale_drafts(file)
        if registration.has_entry(file, is_guard_hook):
            registration.set_hooks(paths, file, {}, is_guard_hook)
    return removed


def remove_files(paths: Paths) -> None:
    """Delete all that the guard keeps. Its server exits once the script is gone."""
    paths.guard_script.unlink(missing_ok=True)
    paths.guard_caps.unlink(missing_ok=True)
    if paths.socket_folder_is_ours():
        paths.guard_socket.unlink(missing_ok=True)
    remove_matching(
        paths.guard, [*SESSION_FILES, paths.guard_program.name, paths.guard_failed.name]
    )


def repair(paths: Paths, version: Version | None) -> list[str]:
    """Write the script and the hooks again wherever the guard is on. Return notes for the user."""
    notes = []
    try:
        refresh_script(paths)
        for key in caps.load(paths):
            is_there = key == EVERYWHERE or os.path.isdir(key)
            if is_there and _set_hooks(paths, key, version):
                notes.append(f"Repaired the guard's hooks in {settings_file(key)}")
    except UserError as error:
        notes.append(f"Note: the guard was not repaired. {error}")
    return notes


def refresh_script(paths: Paths) -> None:
    if paths.guard_caps.exists() and not script_is_current(paths):
        install_script(paths)


def install_script(paths: Paths) -> None:
    make_private_folder(paths.guard)
    runtime_hooks.install_ask_program(paths.guard_program)
    write_private(paths.guard_script, _script(paths))
    paths.guard_failed.unlink(missing_ok=True)


def script_is_current(paths: Paths) -> bool:
    with suppress(OSError):
        has_program = runtime_hooks.ask_program_is_current(paths.guard_program)
        return has_program and paths.guard_script.read_bytes() == _script(paths)
    return False


def hooks_are_current(paths: Paths, project: str, version: Version | None) -> bool:
    file = settings_file(project)
    before, after = registration.preview(file, _handlers(paths, version), is_ours=is_guard_hook)
    return before == after


def has_limit_readings(paths: Paths, project: Path | None) -> bool:
    """Return whether the recorder and our status line are set up, to record the usage limits."""
    files = health.settings_files(project or Path.cwd())
    return paths.hook_script.exists() and any(map(_has_status_line, files))


def settings_file(project: str) -> Path:
    return settings.file_for(Path(project) if project else None)


def _has_status_line(file: Path) -> bool:
    with suppress(settings.InvalidSettingsError):
        return status_entry.runs_ours(settings.read(file))
    return False


def _set_hooks(paths: Paths, project: str, version: Version | None) -> bool:
    wanted = _handlers(paths, version)
    return registration.set_hooks(paths, settings_file(project), wanted, is_guard_hook)


def _handlers(paths: Paths, version: Version | None) -> dict[str, Handler]:
    return {
        event: {
            "type": "command",
            "command": script_files.event_hook_command(paths.guard_script, event),
            **options,
            "timeout": _CLIENT_TIMEOUT_SECONDS,
        }
        for event, options in guard_protocol.hook_options(version).items()
    }


def _script(paths: Paths) -> bytes:
    ask = runtime_hooks.ask_command(paths.guard_program, "", paths.guard_socket)
    words = {"folder": [str(paths.guard)], "failed": [str(paths.guard_failed)]}
    words |= {"ask": [*ask, str(_ANSWER_MS)], "launch": launch_command(paths)}
    return os.fsencode(script_files.fill_template(paths.guard_script.name, words))

"""Putting our hooks into Codex's hooks.json, taking them out, and telling whether they will run.

Codex has no settings of a project that git ignores, so the hooks go into the user's file whatever
the scope is. The daemon discards what comes from a project that was not chosen.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from ...clients.claude import hook_support as claude_support
from ...clients.claude import settings
from ...clients.codex import hook_support, trust_entries
from ...clients.codex.app_server import NoAnswerError
from ...clients.codex.hook_support import HookState
from ...clients.codex.locations import CONFIG_FILE, hooks_file
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.sanitize import one_line
from . import hook_entries, registration
from .hook_entries import Handler
from .script_files import codex_hook_command

COMMAND = "ctx-stats install --codex"
_REPAIR = f"Run `{COMMAND}`."
_TRUST = f"{hook_support.HOW_TO_TRUST}\nOr run `{COMMAND} --trust-hooks`."
_SKIPPED = {
    HookState.UNTRUSTED: ("you have not trusted", _TRUST),
    HookState.CHANGED: ("changed since you trusted them", _TRUST),
    HookState.DISABLED: ("are switched off", "Type /hooks in `codex`, and switch them on."),
}
_MAX_COMPLAINT_LENGTH = 400


class Fault(Struct, frozen=True):
    """Why Codex may not run some of our hooks."""

    problem: str
    fix: str
    is_certain: bool = True


def handlers(paths: Paths) -> dict[str, Handler]:
    """Return our handler for each event. Codex trusts a hash of it, so it must never vary."""
    return hook_entries.handlers_for(codex_hook_command(paths), hook_support.runs_async())


def is_chosen(paths: Paths) -> bool:
    """Return whether the user asked to record the Codex that runs here."""
    file = hooks_file()
    return file in registration.registered_codex_files(paths) or registration.has_hook(file)


def is_only_client(paths: Paths) -> bool:
    """Return whether Claude Code is nowhere to be seen, so that its settings are left alone."""
    has_folder = os.path.exists(settings.user_settings().parent)
    return not (has_folder or registration.registered_files(paths) or claude_support.find_program())


def register(paths: Paths, file: Path, warn: Callable[[str], None]) -> bool:
    """Add or repair our entries, and return whether the file changed. It grants no trust."""
    return _keeping_trust(file, partial(registration.register, paths, file, handlers(paths)), warn)


def unregister(paths: Paths, file: Path, warn: Callable[[str], None]) -> bool:
    """Remove our entries and Codex's trust in them. Return whether the file had any."""
    return _keeping_trust(file, partial(registration.unregister, paths, file), warn)


def trust(paths: Paths) -> int:
    """Have Codex trust our hooks and no others. Return how many it did not trust before."""
    try:
        listed = hook_support.list_hooks(hooks_file(), codex_hook_command(paths), Path.home())
        if waiting := [each for each in listed.hooks if each.needs_trust]:
            hook_support.trust(waiting)
    except NoAnswerError as error:
        problem = f"The hooks are registered, but could not be trusted: {error}."
        raise UserError(
            f"{one_line(problem, _MAX_COMPLAINT_LENGTH)} {hook_support.HOW_TO_TRUST}"
        ) from error
    return len(waiting)


def faults(paths: Paths, project: Path) -> list[Fault]:
    """Return what keeps Codex from running our hooks in `project`, by its files and its word."""
    file, command, wanted = hooks_file(), codex_hook_command(paths), handlers(paths)
    try:
        entries = hook_entries.find(settings.read(file))
    except settings.InvalidSettingsError as error:
        return [Fault(f"{file} {error}.", "Correct the file: until then Codex ignores all of it.")]
    if any(each.command != command for each in entries):
        return [Fault(f"{file} runs another install's hook.", _REPAIR)]
    if missing := [event for event in wanted if event not in {each.event for each in entries}]:
        return [Fault(f"{file} lacks {', '.join(missing) if entries else 'our hooks'}.", _REPAIR)]
    try:
        return _faults_in(hook_support.list_hooks(file, command, project), file, list(wanted))
    except NoAnswerError as error:
        why = one_line(str(error), _MAX_COMPLAINT_LENGTH)
        problem = f"Codex skips hooks that you have not trusted, and could not be asked: {why}."
        return [Fault(problem, hook_support.HOW_TO_TRUST, is_certain=False)]


def _faults_in(listed: hook_support.Listing, file: Path, events: list[str]) -> list[Fault]:
    found = []
    if unlisted := [each for each in events if each not in {hook.event for hook in listed.hooks}]:
        found.append(_not_loaded(listed, file, unlisted))
    for state, (why, fix) in _SKIPPED.items():
        if skipped := [hook.event for hook in listed.hooks if hook.state is state]:
            which = "" if len(skipped) == len(events) else f": {', '.join(skipped)}"
            found.append(Fault(f"Codex skips our hooks that {why}{which}.", fix))
    return found


def _not_loaded(listed: hook_support.Listing, file: Path, events: list[str]) -> Fault:
    what = f"our hooks for {', '.join(events)}" if listed.hooks else f"our hooks in {file}"
    if listed.complaints:
        said = one_line(listed.complaints[0], _MAX_COMPLAINT_LENGTH)
        return Fault(f"Codex does not load {what}. It says: {said}", "Correct that.")
    if listed.hooks:
        return Fault(f"This Codex does not load {what}.", "Update Codex.", is_certain=False)
    fix = (
        f"Remove `hooks = false` under [features] from {file.with_name(CONFIG_FILE)}. "
        "If it is not there, ask your administrator whether only managed hooks are allowed."
    )
    return Fault(f"Codex does not load {what}: its hooks are turned off.", fix)


def _keeping_trust(file: Path, change: Callable[[], bool], warn: Callable[[str], None]) -> bool:
    """Change the hooks file, and move or remove the trust entries of the hooks that it affects."""
    before, config = _parsed(file), file.with_name(CONFIG_FILE)
    changed = change()
    if not (moves := trust_entries.moves_between(before, _parsed(file))):
        return changed

    def edit(text: str | None) -> str | None:
        edited = text and trust_entries.moved(text, file, moves)
        if edited != text and not settings.is_writable(config):
            raise ValueError("it is read-only")
        # Codex made the file for these entries alone.
        return None if text and not (edited or config.is_symlink()) else edited

    try:
        settings.rewrite(config, edit)
    except (OSError, ValueError, UserError):
        warn(f"The trust entries in {config} could not be updated. Check /hooks in `codex`.")
    return changed


def _parsed(file: Path) -> dict[str, object]:
    with suppress(settings.InvalidSettingsError):
        return settings.parse(settings.read(file))
    return {}

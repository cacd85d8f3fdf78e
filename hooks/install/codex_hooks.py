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
from ...clients.codex.hook_support import HookState, ListedHook
from ...clients.codex.locations import CONFIG_FILE, hooks_file
from ...core.errors import UserError
from ...core.paths import Paths
from ...core.sanitize import one_line
from . import hook_entries, registration
from .hook_entries import Entry, Handler
from .script_files import codex_hook_command, is_codex_hook, runs_own_recorder

COMMAND = "ctx-stats install --codex"
_REPAIR = f"Run `{COMMAND}`."
_REPAIR_OR_REMOVE = f"{_REPAIR} If you took them out, run `ctx-stats uninstall --codex`."
_TRUST = f"{hook_support.HOW_TO_TRUST}\nOr run `{COMMAND} --trust-hooks`."
_NOT_TRUSTED = "The hooks are registered, but could not be trusted"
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
    fails: bool = True
    """False if sessions may well be recorded in spite of it."""


def handlers(paths: Paths) -> dict[str, Handler]:
    """Return our handler for each event. Codex trusts a hash of it, so it must never vary."""
    return hook_entries.handlers_for(codex_hook_command(paths), hook_support.runs_async())


def is_chosen(paths: Paths) -> bool:
    """Return whether the user asked to record the Codex that runs here."""
    file = hooks_file()
    return file in registration.registered_codex_files(paths) or registration.has_hook(file)


def is_installed() -> bool:
    """Return whether the Codex that runs here has hooks that `install --codex` wrote."""
    return registration.has_entry(hooks_file(), is_codex_hook)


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
    file = hooks_file()
    try:
        listed = hook_support.list_hooks(file, [codex_hook_command(paths)], Path.home())
        if waiting := [each for each in listed.hooks if each.needs_trust]:
            _check_writable(file.with_name(CONFIG_FILE), waiting)
            hook_support.trust(waiting)
    except NoAnswerError as error:
        why = one_line(str(error), _MAX_COMPLAINT_LENGTH)
        raise UserError(f"{_NOT_TRUSTED}: {why}.\n{hook_support.HOW_TO_TRUST}") from error
    if not listed.hooks:
        fault = _not_loaded(listed, file, [])
        raise UserError(f"{_NOT_TRUSTED}. {fault.problem}\n{fault.fix}")
    return len(waiting)


def _check_writable(config: Path, hooks: list[ListedHook]) -> None:
    """Raise if the config is read-only, which Codex itself would not respect."""
    if not settings.is_writable(config):
        entries = (trust_entries.spelled(each.key, each.current_hash) for each in hooks)
        fix = "\n".join(["Add this where the file is made:", "", *entries])
        raise UserError(f"{_NOT_TRUSTED}: {config} is read-only. {fix}")


def faults(paths: Paths, project: Path) -> list[Fault]:
    """Return what keeps Codex from running our hooks in `project`, by its files and its word."""
    file = hooks_file()
    try:
        entries = hook_entries.find(settings.read(file))
    except settings.InvalidSettingsError as error:
        return [Fault(f"{file} {error}.", "Correct the file: until then Codex ignores all of it.")]
    if not entries:
        return [Fault(f"{file} lacks our hooks.", _REPAIR_OR_REMOVE)]
    if not all(runs_own_recorder(each.command, paths) for each in entries):
        return [Fault(f"{file} runs another install's hook.", _REPAIR)]
    # Entries that Codex copied from Claude Code may be for events that it does not have.
    wanted, found = handlers(paths), []
    entries = [each for each in entries if each.event in wanted]
    events = [event for event in wanted if any(each.event == event for each in entries)]
    if missing := [event for event in wanted if event not in events]:
        # A user who wrote the entries chose their events, and loses only some states and times.
        found.append(Fault(f"{file} lacks {', '.join(missing)}.", _REPAIR, fails=is_installed()))
    try:
        listed = hook_support.list_hooks(file, {each.command for each in entries}, project)
    except NoAnswerError as error:
        return [*found, _fault_by_config(file, entries, str(error))]
    return found + _faults_in(listed, file, events)


def _faults_in(listed: hook_support.Listing, file: Path, events: list[str]) -> list[Fault]:
    found = []
    if unlisted := [each for each in events if each not in {hook.event for hook in listed.hooks}]:
        found.append(_not_loaded(listed, file, unlisted))
    for state in _SKIPPED:
        if skipped := [hook.event for hook in listed.hooks if hook.state is state]:
            found.append(_skipped(state, skipped, len(listed.hooks)))
    return found


def _skipped(state: HookState, events: list[str], total: int) -> Fault:
    why, fix = _SKIPPED[state]
    which = "" if len(events) == total else f": {', '.join(events)}"
    return Fault(f"Codex skips our hooks that {why}{which}.", fix)


def _fault_by_config(file: Path, entries: list[Entry], why_unasked: str) -> Fault:
    """Return what config.toml alone says of trust, as for a Codex inside an editor or an app."""
    config = file.with_name(CONFIG_FILE)
    try:
        trusted = trust_entries.trusted_positions(settings.read(config) or "", file)
    except ValueError as error:
        return Fault(one_line(f"{config}: {error}", _MAX_COMPLAINT_LENGTH), "Correct the file.")
    if untrusted := [each.event for each in entries if _position_of(each) not in trusted]:
        return _skipped(HookState.UNTRUSTED, untrusted, len(entries))
    why = one_line(why_unasked, _MAX_COMPLAINT_LENGTH)
    problem = f"{config} trusts our hooks, but Codex could not confirm that it runs them: {why}."
    return Fault(problem, "Type /hooks in Codex to see.", fails=False)


def _position_of(entry: Entry) -> str:
    _, _, group, _, index = entry.keys
    return trust_entries.position_of(entry.event, group, index)


def _not_loaded(listed: hook_support.Listing, file: Path, events: list[str]) -> Fault:
    what = f"our hooks for {', '.join(events)}" if listed.hooks else f"our hooks in {file}"
    if listed.complaints:
        said = one_line(listed.complaints[0], _MAX_COMPLAINT_LENGTH)
        return Fault(f"Codex does not load {what}. It says: {said}", "Correct that.")
    if listed.hooks:
        return Fault(f"This Codex does not load {what}.", "Update Codex.", fails=False)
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

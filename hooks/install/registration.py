"""Putting our hooks into a settings file, and taking them out of it.

Each file that we change is listed in `registered.json`, with what `unregister` needs to restore it
byte for byte. If that list is lost, our entries are still recognised by their commands.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from ...clients.claude import settings
from ...clients.codex.locations import HOOKS_FILE, hooks_file
from ...core.errors import UserError
from ...core.files import write_private
from ...core.paths import Paths
from . import hook_entries, status_entry
from .hook_entries import CommandTest, Handler
from .script_files import is_our_hook, is_recorder_hook, is_runtime_hook

Edit = Callable[[str], str]  # A further change, made in the same write as the hooks.


class OriginalState(msgspec.Struct, frozen=True):
    """How a settings file was before our first change, where its text no longer tells."""

    made_file: bool = False
    made_folder: bool = False
    empties: dict[str, str] = {}  # See `hook_entries.EmptyContainers`.

    def joined(self, other: "OriginalState") -> "OriginalState":
        """Return what both know of one file."""
        made = (self.made_file or other.made_file, self.made_folder or other.made_folder)
        return OriginalState(*made, self.empties | other.empties)


def preview(
    file: Path,
    wanted: Mapping[str, Handler],
    extra_edit: Edit = str,
    is_ours: CommandTest = is_recorder_hook,
) -> tuple[str | None, str]:
    """Return the file's text as it is now, and as `register` would leave it."""
    with as_user_errors(file):
        before = settings.read(file)
        return before, extra_edit(hook_entries.add(before, wanted, {}, is_ours))


def register(
    paths: Paths,
    file: Path,
    wanted: Mapping[str, Handler],
    extra_edit: Edit = str,
    is_ours: CommandTest = is_recorder_hook,
) -> bool:
    """Add or repair our entries, and return whether the file changed."""
    before, after = preview(file, wanted, extra_edit, is_ours)
    if before == after:
        settings.remove_stale_drafts(file)
        if file not in _all_registered(paths):
            _remember(paths, file, OriginalState())
        return False
    if not settings.is_writable(file):
        advice = _read_only_advice(file, wanted)
        if status_entry.is_present(after):
            advice += f'\n\nAnd for the status line:\n\n"statusLine": {status_entry.source(after)}'
        raise UserError(advice)

    def edit(text: str | None) -> str:
        original = _original_state(paths, file, text)
        edited = extra_edit(hook_entries.add(text, wanted, original.empties, is_ours))
        # List the file before writing it, so that no crash leaves hooks that we don't know of.
        _remember(paths, file, original)
        return edited

    with as_user_errors(file):
        settings.rewrite(file, edit)
    return True


def set_hooks(paths: Paths, file: Path, wanted: Mapping[str, Handler], is_own: CommandTest) -> bool:
    """Replace the runtime's or the guard's entries alone. Return whether the file changed."""
    with as_user_errors(file):
        text = settings.read(file)
        if not (wanted or hook_entries.find(text, is_own)):
            return False
        if not (wanted or _has_ours(text, lambda c: is_our_hook(c) and not is_own(c))):
            return unregister(paths, file)
    return register(paths, file, wanted, is_ours=is_own)


def unregister(paths: Paths, file: Path) -> bool:
    """Remove all our entries, and return whether the file had any."""
    settings.remove_stale_drafts(file)
    originals = _all_registered(paths)
    if file not in originals and not has_any_entry(file):
        return False
    original = originals.get(file, OriginalState())

    def edit(text: str | None) -> str | None:
        if text is None:
            return None
        edited = hook_entries.remove(status_entry.remove(text), original.empties, is_our_hook)
        return None if original.made_file and not settings.parse(edited) else edited

    with as_user_errors(file):
        if had_ours := _has_ours(settings.read(file)):
            if not settings.is_writable(file):
                fix = f"Remove the hooks that run {paths.hook_script.name} where the file is made."
                raise UserError(f"{file} is read-only, so it was left as it is. {fix}")
            settings.rewrite(file, edit)
    if original.made_folder:
        with suppress(OSError):
            file.parent.rmdir()
    if file in originals:
        _remember(paths, file, None)
    return had_ours


def state_before_hooks(paths: Paths, file: Path) -> OriginalState | None:
    """Return how the file was before the hooks that we have in it, or None if it has none."""
    return _all_registered(paths).get(file) if has_any_entry(file) else None


def hand_over(paths: Paths, file: Path, original: OriginalState) -> None:
    """Have `unregister` also restore what a fix found, if our hooks stay in the file after it."""
    if known := state_before_hooks(paths, file):
        _remember(paths, file, known.joined(original))


def known_files(paths: Paths) -> list[Path]:
    """Return the user's settings file, and every file that we changed."""
    return list(dict.fromkeys([*registered_files(paths), settings.user_settings()]))


def known_codex_files(paths: Paths) -> list[Path]:
    """Return the hooks file of the Codex that runs here, and every one that we changed."""
    return list(dict.fromkeys([*registered_codex_files(paths), hooks_file()]))


def has_hook(file: Path, command: str | None = None) -> bool:
    """Return whether the file runs the recorder's hook, by this command if one is given."""
    text = None
    try:
        text = settings.read(file)
        return any(command in (None, entry.command) for entry in hook_entries.find(text))
    except settings.InvalidSettingsError:
        # The user may yet correct it, so any mention of the script counts.
        return command is None and "/record.sh" in (text or "")


def has_any_entry(file: Path) -> bool:
    """Return whether the file has a hook or a status line of ours."""
    try:
        return _has_ours(settings.read(file))
    except settings.InvalidSettingsError:
        return has_hook(file)


def has_runtime_hook(file: Path) -> bool:
    return has_entry(file, is_runtime_hook)


def has_entry(file: Path, is_own: CommandTest) -> bool:
    try:
        return bool(hook_entries.find(settings.read(file), is_own))
    except settings.InvalidSettingsError:
        return False


def _has_ours(text: str | None, is_ours: CommandTest = is_our_hook) -> bool:
    return bool(hook_entries.find(text, is_ours)) or status_entry.is_present(text)


def _original_state(paths: Paths, file: Path, text: str | None) -> OriginalState:
    known, empties = _all_registered(paths).get(file), hook_entries.empty_containers(text)
    if known and hook_entries.find(text, is_our_hook):
        return replace(known, empties=known.empties | empties)
    return OriginalState(text is None, not os.path.exists(file.parent), empties)


def _read_only_advice(file: Path, wanted: Mapping[str, Handler]) -> str:
    if not wanted:
        return f"{file} is read-only. Remove the hooks of ctx-stats where it is made."
    lines = [
        f'  "{event}": {json.dumps([hook_entries.group_of(handler)], ensure_ascii=False)}'
        for event, handler in wanted.items()
    ]
    return (
        f"{file} is read-only, so it was left as it is. To record sessions, add this where "
        'the file is made:\n\n{"hooks": {\n' + ",\n".join(lines) + "\n}}"
    )


@contextmanager
def as_user_errors(file: Path) -> Iterator[None]:
    """Turn a failure to read or change the file into a UserError."""
    try:
        yield
    except settings.InvalidSettingsError as error:
        fix = "It was left as it is: correct it, then run this again."
        raise UserError(f"{file} {error}. {fix}") from error
    except OSError as error:
        fix = "It was left as it is: fix that, then run this again."
        raise UserError(f"Can't change {file}: {error.strerror}. {fix}") from error


def registered_files(paths: Paths) -> dict[Path, OriginalState]:
    """Return Claude Code's settings files that we changed."""
    return {file: was for file, was in _all_registered(paths).items() if file.name != HOOKS_FILE}


def registered_codex_files(paths: Paths) -> list[Path]:
    return [file for file in _all_registered(paths) if file.name == HOOKS_FILE]


def _all_registered(paths: Paths) -> dict[Path, OriginalState]:
    """Return the files that we changed, or none if the list is lost or damaged."""
    try:
        # Through json, since a file's name need not be valid Unicode.
        found = msgspec.convert(json.loads(paths.registered.read_bytes()), dict[str, OriginalState])
    except (OSError, ValueError, RecursionError):
        return {}
    return {Path(name): original for name, original in found.items() if "\0" not in name}


def _remember(paths: Paths, file: Path, original: OriginalState | None) -> None:
    """Add the file to the list or, with None, take it off."""
    originals = {**_all_registered(paths), file: original}
    if plain := {str(each): asdict(state) for each, state in originals.items() if state}:
        write_private(paths.registered, json.dumps(plain, indent=2).encode() + b"\n")
    else:
        paths.registered.unlink(missing_ok=True)

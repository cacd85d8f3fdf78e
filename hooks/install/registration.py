"""Putting our hooks into a settings file, and taking them out of it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
from ctxstats.clients.claude import settings
from ctxstats.core.errors import UserError
from ctxstats.core.files import write_private
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import hook_entries, registration, status_entry
from ctxstats.hooks.install.hook_entries import CommandTest, Handler
from ctxstats.hooks.install.script_files import is_recorder_hook, is_runtime_hook


class OriginalState(msgspec.Struct, frozen=True):
    """What a settings file's own text can't tell about how it was before we came."""

    made_file: bool = False
    made_folder: bool = False
    empties: dict[str, str] = {}


def _registry_file(paths: Paths) -> Path:
    return paths.state / "registered.json"


def registered_files(paths: Paths) -> dict[Path, OriginalState]:
    """A lost or damaged ledger is an empty one: our entries are known by their command."""
    try:
        # Through json, since a file's name need not be valid Unicode.
        found = msgspec.convert(
            json.loads(_registry_file(paths).read_bytes()), dict[str, OriginalState]
        )
    except (OSError, ValueError, msgspec.ValidationError):
        return {}
    return {Path(name): origin for name, origin in found.items()}


def _remember(paths: Paths, file: Path, origin: OriginalState) -> None:
    _save(paths, {**registered_files(paths), file: origin})


def _forget(paths: Paths, file: Path) -> None:
    origins = registered_files(paths)
    if origins.pop(file, None) is not None:
        _save(paths, origins)


def _save(paths: Paths, origins: dict[Path, OriginalState]) -> None:
    if not origins:
        _registry_file(paths).unlink(missing_ok=True)
        return
    plain = {str(file): msgspec.structs.asdict(origin) for file, origin in origins.items()}
    write_private(_registry_file(paths), json.dumps(plain, indent=2).encode() + b"\n")


Edit = Callable[[str], str]
"""A further change to the settings, made in the same write as the hooks."""


def preview(
    file: Path,
    wanted: Mapping[str, Handler],
    also: Edit = str,
    is_ours: CommandTest = is_recorder_hook,
) -> tuple[str | None, str]:
    """The file's text now, and as `register` would leave it."""
    with as_user_errors(file):
        before = settings.read(file)
        return before, also(hook_entries.add(before, wanted, {}, is_ours))


def register(
    paths: Paths,
    file: Path,
    wanted: Mapping[str, Handler],
    also: Edit = str,
    is_ours: CommandTest = is_recorder_hook,
) -> bool:
    """Add or repair our entries. False if they were all in order."""
    before, after = preview(file, wanted, also, is_ours)
    if before == after:
        if file not in registration.registered_files(paths):
            registration._remember(paths, file, OriginalState())
        return False
    if not settings.is_writable(file):
        raise UserError(_what_to_add(file, wanted) + _status_line_to_set(after))

    def edit(text: str | None) -> str:
        origin = _origin(paths, file, text)
        edited = also(hook_entries.add(text, wanted, origin.empties, is_ours))
        # Before the write, so that no crash leaves hooks that `uninstall` does not know of.
        registration._remember(paths, file, origin)
        return edited

    with as_user_errors(file):
        settings.rewrite(file, edit)
    return True


def set_runtime_hooks(paths: Paths, file: Path, wanted: Mapping[str, Handler]) -> bool:
    """Make these the runtime's entries, and leave the recorder's be. False if they were."""
    with as_user_errors(file):
        text = settings.read(file)
        if not (wanted or hook_entries.find(text, is_runtime_hook)):
            return False
        if not (wanted or _has_recorder(text)):
            return unregister(paths, file)
    return register(paths, file, wanted, is_ours=is_runtime_hook)


def unregister(paths: Paths, file: Path) -> bool:
    """Take our entries out. False if the file had none."""
    settings.remove_stale_drafts(file)
    origins = registration.registered_files(paths)
    if file not in origins and not has_any_entry(file):
        return False
    origin = origins.get(file, OriginalState())

    def edit(text: str | None) -> str | None:
        if text is None:
            return None
        edited = hook_entries.remove(status_entry.remove(text), origin.empties, _is_any_of_ours)
        return None if origin.made_file and not settings.parse(edited) else edited

    with as_user_errors(file):
        had_ours = _has_ours(settings.read(file))
        if had_ours and not settings.is_writable(file):
            raise UserError(
                f"{file} is read-only, so it was left as it is. Remove the hooks that run "
                f"{paths.hook_script.name} where the file is made."
            )
        if had_ours:
            settings.rewrite(file, edit)
    if origin.made_folder:
        with contextlib.suppress(OSError):
            file.parent.rmdir()
    registration._forget(paths, file)
    return had_ours


def known_files(paths: Paths) -> list[Path]:
    """The user's settings, and every file that we changed."""
    return list(dict.fromkeys([*registration.registered_files(paths), settings.user_settings()]))


def has_hook(file: Path, command: str | None = None) -> bool:
    """Return whether the file runs the recorder's hook, by this command if one is given."""
    text = None
    try:
        text = settings.read(file)
        return any(command in (None, entry.command) for entry in hook_entries.find(text))
    except settings.InvalidSettingsError:
        # It may be mended, so any mention of the script counts.
        return command is None and "/record.sh" in (text or "")


def has_any_entry(file: Path) -> bool:
    """Return whether the file has a hook or a status line of ours."""
    try:
        return _has_ours(settings.read(file))
    except settings.InvalidSettingsError:
        return has_hook(file)


def has_runtime_hook(file: Path) -> bool:
    """Whether the file has a hook of the runtime."""
    try:
        return bool(hook_entries.find(settings.read(file), is_runtime_hook))
    except settings.InvalidSettingsError:
        return False


def _is_any_of_ours(command: str) -> bool:
    return is_recorder_hook(command) or is_runtime_hook(command)


def _has_recorder(text: str | None) -> bool:
    return bool(hook_entries.find(text)) or status_entry.is_present(text)


def _has_ours(text: str | None) -> bool:
    return _has_recorder(text) or bool(hook_entries.find(text, is_runtime_hook))


def _status_line_to_set(text: str) -> str:
    if not status_entry.is_present(text):
        return ""
    return f'\n\nAnd for the status line:\n\n"statusLine": {status_entry.source(text)}'


def _origin(paths: Paths, file: Path, text: str | None) -> OriginalState:
    known = registration.registered_files(paths).get(file)
    if known and hook_entries.find(text, _is_any_of_ours):
        kept = {**known.empties, **hook_entries.empties(text)}
        return OriginalState(known.made_file, known.made_folder, kept)
    return OriginalState(text is None, not os.path.exists(file.parent), hook_entries.empties(text))


def _what_to_add(file: Path, wanted: Mapping[str, Handler]) -> str:
    if not wanted:
        return f"{file} is read-only. Remove the hooks that run answer.sh where it is made."
    lines = [
        f'  "{event}": {json.dumps([hook_entries.group_of(handler)], ensure_ascii=False)}'
        for event, handler in wanted.items()
    ]
    return (
        f"{file} is read-only, so it was left as it is. To record sessions, add this where "
        'the file is made:\n\n{"hooks": {\n' + ",\n".join(lines) + "\n}}"
    )


@contextlib.contextmanager
def as_user_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except settings.InvalidSettingsError as error:
        raise UserError(
            f"{file} {error}. It was left as it is: correct it, then run this again."
        ) from error
    except OSError as error:
        raise UserError(
            f"Can't change {file}: {error.strerror}. It was left as it is: fix that, then run "
            "this again."
        ) from error

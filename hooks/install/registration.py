"""Putting our hooks into a settings file, and taking them out of it."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import entries, ledger, settings, status_entry
from ctxstats.hooks.install.entries import Handler, Whose
from ctxstats.hooks.install.ledger import Origin
from ctxstats.hooks.install.script import is_answering, is_ours

Edit = Callable[[str], str]
"""A further change to the settings, made in the same write as the hooks."""


def preview(
    file: Path, wanted: Mapping[str, Handler], also: Edit = str, whose: Whose = is_ours
) -> tuple[str | None, str]:
    """The file's text now, and as `register` would leave it."""
    with explained(file):
        before = settings.read(file)
        return before, also(entries.add(before, wanted, {}, whose))


def register(
    paths: Paths,
    file: Path,
    wanted: Mapping[str, Handler],
    also: Edit = str,
    whose: Whose = is_ours,
) -> bool:
    """Add or repair our entries. False if they were all in order."""
    before, after = preview(file, wanted, also, whose)
    if before == after:
        if file not in ledger.load(paths):
            ledger.remember(paths, file, Origin())
        return False
    if not settings.is_writable(file):
        raise UserError(_what_to_add(file, wanted) + _status_line_to_set(after))

    def edit(text: str | None) -> str:
        origin = _origin(paths, file, text)
        edited = also(entries.add(text, wanted, origin.empties, whose))
        # Before the write, so that no crash leaves hooks that `uninstall` does not know of.
        ledger.remember(paths, file, origin)
        return edited

    with explained(file):
        settings.rewrite(file, edit)
    return True


def set_answering(paths: Paths, file: Path, wanted: Mapping[str, Handler]) -> bool:
    """Make these the runtime's entries, and leave the recorder's be. False if they were."""
    with explained(file):
        text = settings.read(file)
        if not (wanted or entries.find(text, is_answering)):
            return False
        if not (wanted or _has_recorder(text)):
            return unregister(paths, file)
    return register(paths, file, wanted, whose=is_answering)


def unregister(paths: Paths, file: Path) -> bool:
    """Take our entries out. False if the file had none."""
    settings.tidy(file)
    origins = ledger.load(paths)
    if file not in origins and not has_anything(file):
        return False
    origin = origins.get(file, Origin())

    def edit(text: str | None) -> str | None:
        if text is None:
            return None
        edited = entries.remove(status_entry.remove(text), origin.empties, _is_any_of_ours)
        return None if origin.made_file and not settings.parse(edited) else edited

    with explained(file):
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
    ledger.forget(paths, file)
    return had_ours


def known_files(paths: Paths) -> list[Path]:
    """The user's settings, and every file that we changed."""
    return list(dict.fromkeys([*ledger.load(paths), settings.user_settings()]))


def has_hook(file: Path, command: str | None = None) -> bool:
    """Return whether the file runs the recorder's hook, by this command if one is given."""
    text = None
    try:
        text = settings.read(file)
        return any(command in (None, entry.command) for entry in entries.find(text))
    except settings.InvalidSettingsError:
        # It may be mended, so any mention of the script counts.
        return command is None and "/record.sh" in (text or "")


def has_anything(file: Path) -> bool:
    """Return whether the file has a hook or a status line of ours."""
    try:
        return _has_ours(settings.read(file))
    except settings.InvalidSettingsError:
        return has_hook(file)


def answers(file: Path) -> bool:
    """Whether the file has a hook of the runtime."""
    try:
        return bool(entries.find(settings.read(file), is_answering))
    except settings.InvalidSettingsError:
        return False


def _is_any_of_ours(command: str) -> bool:
    return is_ours(command) or is_answering(command)


def _has_recorder(text: str | None) -> bool:
    return bool(entries.find(text)) or status_entry.is_present(text)


def _has_ours(text: str | None) -> bool:
    return _has_recorder(text) or bool(entries.find(text, is_answering))


def _status_line_to_set(text: str) -> str:
    if not status_entry.is_present(text):
        return ""
    return f'\n\nAnd for the status line:\n\n"statusLine": {status_entry.source(text)}'


def _origin(paths: Paths, file: Path, text: str | None) -> Origin:
    known = ledger.load(paths).get(file)
    if known and entries.find(text, _is_any_of_ours):
        kept = {**known.empties, **entries.empties(text)}
        return Origin(known.made_file, known.made_folder, kept)
    return Origin(text is None, not os.path.exists(file.parent), entries.empties(text))


def _what_to_add(file: Path, wanted: Mapping[str, Handler]) -> str:
    if not wanted:
        return f"{file} is read-only. Remove the hooks that run answer.sh where it is made."
    lines = [
        f'  "{event}": {json.dumps([entries.group_of(handler)], ensure_ascii=False)}'
        for event, handler in wanted.items()
    ]
    return (
        f"{file} is read-only, so it was left as it is. To record sessions, add this where "
        'the file is made:\n\n{"hooks": {\n' + ",\n".join(lines) + "\n}}"
    )


@contextlib.contextmanager
def explained(file: Path) -> Iterator[None]:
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

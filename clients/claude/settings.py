"""Finding, reading and safely rewriting Claude Code's settings files."""

import json
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxstats.core.errors import UserError
from ctxstats.core.files import draft_file, remove_drafts
from ctxstats.core.paths import claude_config_dirs, make_folders
from ctxstats.core.userfiles import MAX_NESTING, MAX_SETTINGS_BYTES, check_nesting

_ATTEMPTS = 10
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(NaN|Infinity)')


class InvalidSettingsError(ValueError):
    """What is wrong with a settings file, worded to follow the file's name."""


def user_settings() -> Path:
    return claude_config_dirs()[0] / "settings.json"


def local_settings(project: Path) -> Path:
    """The project's settings that are not shared with the team: our command holds a local path."""
    return project / ".claude/settings.local.json"


def read(file: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str | None:
    """The file's text, or None if there is no file. Encoding it again gives the same bytes."""
    try:
        # A repository can bring a pipe, or a link to one, which would be waited on for ever.
        if file.exists() and not (file.is_file() or file.is_dir()):
            raise InvalidSettingsError("is not a regular file")
        with file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InvalidSettingsError(f"can't be read: {error.strerror}") from error
    if len(data) > max_bytes:
        raise InvalidSettingsError(f"is larger than the limit of {max_bytes // 1_000_000} MB")
    return data.decode("utf-8", "surrogateescape")


def is_blank(text: str) -> bool:
    return not text.removeprefix("\ufeff").strip(" \t\r\n")


def parse(text: str | None) -> dict[str, Any]:
    """Read settings as strictly as the client does. A missing or blank file has none."""
    if text is None or is_blank(text):
        return {}
    if "\0" in text[:4]:
        raise InvalidSettingsError("is saved as UTF-16 or UTF-32 instead of UTF-8")
    text = text.removeprefix("\ufeff")
    try:
        settings = check_nesting(
            json.loads(text, parse_int=float, parse_constant=lambda _: _reject_constants(text))
        )
    except json.JSONDecodeError as error:
        raise InvalidSettingsError(
            f"is not valid JSON at line {error.lineno}, column {error.colno}: {_cause(error)}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise InvalidSettingsError(f"is nested more than {MAX_NESTING} levels deep") from error
    if not isinstance(settings, dict):
        raise InvalidSettingsError("does not hold a JSON object")
    return settings


def _reject_constants(text: str) -> None:
    """Python reads NaN and Infinity. The client does not."""
    for found in _STRING_OR_CONSTANT.finditer(text):
        if found[1]:
            raise json.JSONDecodeError(f"JSON has no {found[1]}", text, found.start())


def _cause(error: json.JSONDecodeError) -> str:
    # Python 3.13 and later point at a trailing comma, and earlier ones at what follows it.
    at = error.pos + error.msg.startswith("Illegal trailing comma")
    before, after = error.doc[:at].rstrip(), error.doc[at:].lstrip()
    if after.startswith(("//", "/*", "#")):
        return "Comments are not allowed"
    if before.endswith(",") and after.startswith(("}", "]")):
        return f"A comma comes before the closing {after[0]}"
    return error.msg.removesuffix(" at")


def is_writable(file: Path) -> bool:
    """A rename would get past a read-only file, and so would root. Neither is meant to."""
    target = Path(os.path.realpath(file))
    if os.path.exists(target) and not (
        target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)
    ):
        return False
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    return os.access(folder, os.W_OK | os.X_OK)


def rewrite(
    file: Path,
    edit: Callable[[str | None], str | None],
    max_bytes: int = MAX_SETTINGS_BYTES,
) -> None:
    """Apply `edit` to the file's text, where None is no file, following any symlink.

    No copy is kept, since settings can hold keys. The write is atomic, and an edit can be undone.
    """
    target = Path(os.path.realpath(file))
    remove_stale_drafts(file)
    for _ in range(_ATTEMPTS):
        before = read(target, max_bytes)
        after = edit(before)
        if after == before:
            return
        if _swap(target, before, after, max_bytes):
            return
    raise UserError(f"Another program keeps changing {file}. Close it and run this again.")


def remove_stale_drafts(file: Path) -> None:
    """A run that was killed may have left its draft, with a copy of any key in the settings."""
    with suppress(OSError):
        remove_drafts(Path(os.path.realpath(file)))


def _swap(target: Path, before: str | None, after: str | None, max_bytes: int) -> bool:
    """Write `after`, unless the file has changed. The client takes no lock that we could share."""
    make_folders(target.parent)
    with draft_file(target, _encode(after or "")) as draft:
        if target.exists():
            _copy_access(target, draft)
        if read(target, max_bytes) != before:
            return False
        if after is None:
            target.unlink()
        else:
            draft.replace(target)
    return True


def _copy_access(original: Path, draft: Path) -> None:
    found = original.stat()
    if os.geteuid() == 0:
        os.chown(draft, found.st_uid, found.st_gid)
    elif found.st_gid in os.getgroups():
        os.chown(draft, -1, found.st_gid)
    draft.chmod(stat.S_IMODE(found.st_mode))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")

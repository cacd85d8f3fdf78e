"""Finding, reading and safely rewriting Claude Code's settings files."""

import json
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.checkout import find_checkout
from ...core.errors import UserError
from ...core.files import draft_file, remove_drafts
from ...core.paths import make_folders
from ...core.userfiles import (
    MAX_NESTING,
    MAX_SETTINGS_BYTES,
    is_pipe_or_device,
    parse_json,
    read_limited,
)
from .locations import claude_config_dirs

_ATTEMPTS = 10
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(NaN|Infinity)')


class InvalidSettingsError(ValueError):
    """A settings file can't be used. The message is worded to follow the file's name."""


def user_settings() -> Path:
    return claude_config_dirs()[0] / "settings.json"


def shared_settings(project: Path) -> Path:
    return project / ".claude/settings.json"


def local_settings(project: Path) -> Path:
    """Return the project's settings file that git ignores. Our commands hold local paths."""
    return project / ".claude/settings.local.json"


def settings_project(folder: Path) -> Path:
    """Return the project whose local settings win in this folder: its repository's main work tree.

    The client reads the folder's own too, at a lower rank.
    """
    checkout = find_checkout(str(folder))
    return Path(checkout.project) if checkout else folder


def file_for(project: Path | None) -> Path:
    """Return the file that takes our entries for a project or, with None, for all projects."""
    return user_settings() if project is None else local_settings(project)


def read(file: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str | None:
    """Return the file's text, or None if it is missing. Encoding it gives the same bytes."""
    try:
        if is_pipe_or_device(file):  # A cloned repository can bring a link to one.
            raise ValueError("is not a regular file")
        with file.open("rb") as stream:
            return read_limited(stream, max_bytes).decode("utf-8", "surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InvalidSettingsError(f"can't be read: {error.strerror}") from error
    except ValueError as error:
        raise InvalidSettingsError(error) from error


def is_blank(text: str) -> bool:
    return not text.removeprefix("\ufeff").strip(" \t\r\n")


def or_empty_object(text: str | None) -> str:
    """Return the text or, for a missing or blank file, settings to which a key can be added."""
    if text is None or is_blank(text):
        return ("\ufeff" if text and text.startswith("\ufeff") else "") + "{}\n"
    return text


def parse(text: str | None) -> dict[str, Any]:
    """Parse settings as strictly as the client does. A missing or blank file has none."""
    if text is None or is_blank(text):
        return {}
    if "\0" in text[:4]:
        raise InvalidSettingsError("is saved as UTF-16 or UTF-32 instead of UTF-8")
    text = text.removeprefix("\ufeff")
    try:
        settings = parse_json(
            text, parse_int=float, parse_constant=lambda _: _reject_constants(text)
        )
    except json.JSONDecodeError as error:
        where, cause = f"line {error.lineno}, column {error.colno}", _explain_syntax_error(error)
        raise InvalidSettingsError(f"is not valid JSON at {where}: {cause}") from error
    except ValueError as error:
        raise InvalidSettingsError(f"is nested more than {MAX_NESTING} levels deep") from error
    if not isinstance(settings, dict):
        raise InvalidSettingsError("does not hold a JSON object")
    return settings


def _reject_constants(text: str) -> None:
    """Raise at the first NaN or Infinity, which Python reads and the client does not."""
    for found in _STRING_OR_CONSTANT.finditer(text):
        if found[1]:
            raise json.JSONDecodeError(f"JSON has no {found[1]}", text, found.start())


def _explain_syntax_error(error: json.JSONDecodeError) -> str:
    # Python 3.13 and later point at a trailing comma, and earlier ones at what follows it.
    at = error.pos + error.msg.startswith("Illegal trailing comma")
    before, after = error.doc[:at].rstrip(), error.doc[at:].lstrip()
    if after.startswith(("//", "/*", "#")):
        return "Comments are not allowed"
    if before.endswith(",") and after.startswith(("}", "]")):
        return f"A comma comes before the closing {after[0]}"
    return error.msg.removesuffix(" at")


def is_writable(file: Path) -> bool:
    """Return whether we may replace the file. A read-only one is respected, even by root."""
    target = Path(os.path.realpath(file))
    if os.path.exists(target) and not (
        target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)
    ):
        return False
    folder = next(parent for parent in target.parents if os.path.exists(parent))
    return os.access(folder, os.W_OK | os.X_OK)


def rewrite(
    file: Path, edit: Callable[[str | None], str | None], max_bytes: int = MAX_SETTINGS_BYTES
) -> None:
    """Atomically apply `edit` to the file's text, where None is no file, following any symlink."""
    # No backup is kept, since settings can hold keys.
    target = Path(os.path.realpath(file))
    remove_stale_drafts(file)
    for _ in range(_ATTEMPTS):
        before = read(target, max_bytes)
        after = edit(before)
        if after == before or _replace_if_unchanged(target, before, after, max_bytes):
            return
    raise UserError(f"Another program keeps changing {file}. Close it and run this again.")


def remove_stale_drafts(file: Path) -> None:
    """Delete any draft that a killed run left behind, since it may hold the user's keys."""
    with suppress(OSError):
        remove_drafts(Path(os.path.realpath(file)))


def _replace_if_unchanged(
    target: Path, before: str | None, after: str | None, max_bytes: int
) -> bool:
    """Write `after` and return True, unless the file changed. The client takes no lock on it."""
    make_folders(target.parent)
    with draft_file(target, (after or "").encode("utf-8", "surrogateescape")) as draft:
        if target.exists():
            _copy_permissions(target, draft)
        if read(target, max_bytes) != before:
            return False
        if after is None:
            target.unlink()
        else:
            draft.replace(target)
    return True


def _copy_permissions(original: Path, draft: Path) -> None:
    found = original.stat()
    if os.geteuid() == 0:
        os.chown(draft, found.st_uid, found.st_gid)
    elif found.st_gid in os.getgroups():
        os.chown(draft, -1, found.st_gid)
    draft.chmod(stat.S_IMODE(found.st_mode))

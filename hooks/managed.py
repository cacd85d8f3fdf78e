"""The settings that an organisation manages: where Claude Code reads them, and what they hold."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..userfiles import MOST_SETTINGS_BYTES
from . import settings

PROFILES_FOLDER = Path("/Library/Managed Preferences")
WINDOWS_FOLDER = Path("/mnt/c/Program Files/ClaudeCode")
"""As WSL sees it."""

PROFILE = "com.anthropic.claudecode.plist"
REMOTE = "remote-settings.json"
"""The client's copy of what the organisation's server sent, beside the user's settings."""


def files_in(folder: Path) -> list[Path]:
    """Return a folder's managed settings files, in rising order of precedence."""
    drop_ins = sorted(folder.glob("managed-settings.d/[!.]*.json"))
    return [folder / "managed-settings.json", *drop_ins]


def delivered() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield what Windows, a macOS profile and the server deliver, in rising order of precedence.

    One that can't be read is left out: the user can't correct it.
    """
    windows = [(file, _json_values(file)) for file in files_in(WINDOWS_FOLDER)]
    if any(values.get("wslInheritsWindowsSettings") is True for _, values in windows):
        yield from windows
    for folder in (PROFILES_FOLDER, PROFILES_FOLDER / Path.home().name):
        yield folder / PROFILE, _profile_values(folder / PROFILE)
    remote = settings.user_settings().with_name(REMOTE)
    yield remote, _json_values(remote)


def _json_values(file: Path) -> dict[str, Any]:
    with suppress(settings.InvalidSettingsError):
        return settings.parse(settings.read(file))
    return {}


def _profile_values(file: Path) -> dict[str, Any]:
    if not os.path.isfile(file):
        return {}
    import plistlib
    from xml.parsers.expat import ExpatError

    with suppress(OSError, ValueError, ExpatError), file.open("rb") as stream:
        values = plistlib.loads(stream.read(MOST_SETTINGS_BYTES))
        return values if isinstance(values, dict) else {}
    return {}

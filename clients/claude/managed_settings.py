"""Finding and reading the Claude Code settings that an organisation manages.

Every question lists these files to see whether a price changed, so the parsers are imported late.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .locations import claude_config_dirs

MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
PROFILES_FOLDER = Path("/Library/Managed Preferences")
WINDOWS_FOLDER = Path("/mnt/c/Program Files/ClaudeCode")
"""The managed folder of Windows, as WSL sees it."""

PROFILE = "com.anthropic.claudecode.plist"
"""The file name of a macOS management profile."""

REMOTE = "remote-settings.json"
"""The client's copy of what the organisation's server sent, beside the user's settings."""


def sources() -> list[list[Path]]:
    """Return each source's files, the highest precedence first. Within one, a later file wins."""
    return [*([file] for file in _delivered_files()), managed_files()]


def managed_files() -> list[Path]:
    """Return the files in this system's managed folder, in rising order of precedence."""
    return _files_in(MANAGED_FOLDER)


def read_delivered() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the settings that rank above `managed_files`, the lowest first. Bad files are empty."""
    # They come from Windows, macOS profiles or the server, so the user can't correct them.
    windows = [(file, read_values(file)) for file in _files_in(WINDOWS_FOLDER)]
    if any(values.get("wslInheritsWindowsSettings") is True for _, values in windows):
        yield from windows
    for file in reversed(_delivered_files()):
        yield file, read_values(file)


def read_values(file: Path) -> dict[str, Any]:
    """Return the settings in a JSON file or a profile. A missing or damaged one has none."""
    from . import settings

    if file.name == PROFILE:
        return _read_profile(file) if os.path.isfile(file) else {}
    with suppress(settings.InvalidSettingsError):
        return settings.parse(settings.read(file))
    return {}


def _delivered_files() -> list[Path]:
    """Return the server's copy, the user's profile and the machine's, the highest first."""
    return [
        claude_config_dirs()[0] / REMOTE,
        PROFILES_FOLDER / Path.home().name / PROFILE,
        PROFILES_FOLDER / PROFILE,
    ]


def _files_in(folder: Path) -> list[Path]:
    drop_ins = sorted(folder.glob("managed-settings.d/[!.]*.json"))
    return [folder / "managed-settings.json", *drop_ins]


def _read_profile(file: Path) -> dict[str, Any]:
    import plistlib
    from xml.parsers.expat import ExpatError

    from ...core.userfiles import MAX_SETTINGS_BYTES

    with suppress(OSError, ValueError, ExpatError), file.open("rb") as stream:
        values = plistlib.loads(stream.read(MAX_SETTINGS_BYTES))
        return values if isinstance(values, dict) else {}
    return {}

"""Reading the settings that an organisation manages."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxstats.core.userfiles import MAX_SETTINGS_BYTES
from ctxstats.hooks.install import settings
from ctxstats.hooks.managed_paths import PROFILE, PROFILES_FOLDER, REMOTE, WINDOWS_FOLDER, files_in


def delivered() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield what Windows, a macOS profile and the server deliver, in rising order of precedence.

    One that can't be read is left out: the user can't correct it.
    """
    windows = [(file, values_of(file)) for file in files_in(WINDOWS_FOLDER)]
    if any(values.get("wslInheritsWindowsSettings") is True for _, values in windows):
        yield from windows
    for folder in (PROFILES_FOLDER, PROFILES_FOLDER / Path.home().name):
        yield folder / PROFILE, values_of(folder / PROFILE)
    remote = settings.user_settings().with_name(REMOTE)
    yield remote, values_of(remote)


def values_of(file: Path) -> dict[str, Any]:
    """Return no settings for a file that is missing or damaged."""
    if file.name == PROFILE:
        return _profile_values(file)
    with suppress(settings.InvalidSettingsError):
        return settings.parse(settings.read(file))
    return {}


def _profile_values(file: Path) -> dict[str, Any]:
    if not os.path.isfile(file):
        return {}
    import plistlib
    from xml.parsers.expat import ExpatError

    with suppress(OSError, ValueError, ExpatError), file.open("rb") as stream:
        values = plistlib.loads(stream.read(MAX_SETTINGS_BYTES))
        return values if isinstance(values, dict) else {}
    return {}

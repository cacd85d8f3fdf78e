"""Telling cheaply whether the settings have changed. Every question imports this: keep it light."""

from contextlib import suppress
from pathlib import Path

from ..clients.claude import managed_settings
from ..core.install_info import installed_at
from ..core.paths import Paths


def download_file(paths: Paths) -> Path:
    """Return where `prices update` keeps its list."""
    return paths.state / "prices.json"


def settings_stamp(paths: Paths) -> str:
    """Return a string that changes with the configuration, a profile, a price or ctx-stats."""
    parts: list[object] = [installed_at()]
    managed = (file for source in managed_settings.sources() for file in source)
    profiles = sorted(paths.profiles.glob("*.toml"))
    for file in (paths.config, *profiles, download_file(paths), *managed):
        with suppress(OSError):
            found = file.stat()
            parts.append((file.name, found.st_size, found.st_mtime_ns))
    return ascii(parts)

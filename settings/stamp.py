"""The files that can change a price. Every question imports this, so it stays light."""

from pathlib import Path

from ctxstats.clients.claude.managed_settings import (
    MANAGED_FOLDER,
    PROFILE,
    PROFILES_FOLDER,
    REMOTE,
    files_in,
)
from ctxstats.core.paths import Paths, claude_config_dirs
from ctxstats.core.version import installed_at


def download_file(paths: Paths) -> Path:
    """Where `prices update` keeps its list."""
    return paths.state / "prices.json"


def managed_sources() -> list[list[Path]]:
    """Return the files of each source of Claude Code's managed settings, the highest first.

    Within one source, a later file is laid over an earlier one.
    """
    return [
        [claude_config_dirs()[0] / REMOTE],
        [PROFILES_FOLDER / Path.home().name / PROFILE],
        [PROFILES_FOLDER / PROFILE],
        files_in(MANAGED_FOLDER),
    ]


def settings_stamp(paths: Paths) -> str:
    """Return a string that changes whenever one of those does."""
    marks: list[object] = [installed_at()]
    prices = [download_file(paths), *(file for source in managed_sources() for file in source)]
    for file in (paths.config, *sorted(paths.profiles.glob("*.toml")), *prices):
        try:
            found = file.stat()
        except OSError:
            continue
        marks.append((file.name, found.st_size, found.st_mtime_ns))
    return ascii(marks)

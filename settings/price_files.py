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

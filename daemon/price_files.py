"""The files that can change a price. Every question imports this, so it stays light."""

import sys
from pathlib import Path

from ..paths import Paths, claude_config_dirs

MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
PROFILES_FOLDER = Path("/Library/Managed Preferences")
PROFILE = "com.anthropic.claudecode.plist"


def download_file(paths: Paths) -> Path:
    """Where `prices update` keeps its list."""
    return paths.state / "prices.json"


def managed_sources() -> list[list[Path]]:
    """Return the files of each source of Claude Code's managed settings, the highest first.

    Within one source, a later file is laid over an earlier one.
    """
    drop_ins = sorted(MANAGED_FOLDER.glob("managed-settings.d/[!.]*.json"))
    return [
        [claude_config_dirs()[0] / "remote-settings.json"],
        [PROFILES_FOLDER / Path.home().name / PROFILE],
        [PROFILES_FOLDER / PROFILE],
        [MANAGED_FOLDER / "managed-settings.json", *drop_ins],
    ]

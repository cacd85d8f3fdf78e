"""Where Claude Code reads managed settings. Every question imports this, so it stays light."""

import sys
from pathlib import Path

MANAGED_FOLDER = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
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

"""Finding the installed Claude Code, and which hook events its version supports."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from ...core.errors import UserError
from ...core.paths import absolute_folders

Version = tuple[int, ...]

# The first release known to support each event. On older clients one unknown name silently turns
# off every hook in the file, the user's own included. PostCompact is left out because a manual
# /compact echoes its command line to the model, and the transcript has the summary anyway.
_SUPPORTED_SINCE: dict[str, Version] = {
    "SessionStart": (1, 0, 62),
    "SessionEnd": (1, 0, 85),
    "UserPromptSubmit": (1, 0, 54),
    "PreToolUse": (1, 0, 38),
    "PermissionRequest": (2, 0, 45),
    "PostToolUse": (1, 0, 38),
    "PostToolUseFailure": (2, 1, 42),
    "PreCompact": (1, 0, 48),
    "SubagentStart": (2, 0, 43),
    "SubagentStop": (1, 0, 41),
    "Stop": (1, 0, 38),
    "StopFailure": (2, 1, 78),
    "Interrupt": (2, 1, 335),
    "Notification": (1, 0, 38),
    "InstructionsLoaded": (2, 1, 69),
}
# Where the version is unknown, assume this release. Later ones skip unknown names, with a warning.
_ASSUMED: Version = (2, 1, 42)
# Earlier clients print a notice whenever an async hook ends.
_QUIET_ASYNC_SINCE: Version = (2, 1, 75)


def find_program() -> str | None:
    """Return the path of `claude`, from the PATH or from where its installers put it."""
    usual = [Path.home() / ".local/bin", Path.home() / ".claude/local"]
    folders = [*absolute_folders(os.get_exec_path()), *map(str, usual)]
    return shutil.which("claude", path=os.pathsep.join(folders))


def required_program() -> str:
    if program := find_program():
        return program
    raise UserError("Claude Code is not installed, or `claude` is not on the PATH.")


def installed_version() -> Version | None:
    if not (program := find_program()):
        return None
    try:
        done = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    # A wrapper or a version manager may print versions of its own first.
    found = re.search(rb"(\d{1,9})\.(\d{1,9})\.(\d{1,9})\S{0,40} \(Claude Code\)", done.stdout)
    return tuple(map(int, found.groups())) if found else None


def supported_events(version: Version | None) -> list[str]:
    return [event for event, since in _SUPPORTED_SINCE.items() if since <= (version or _ASSUMED)]


def runs_async(event: str, version: Version | None) -> bool:
    """Return whether to register the recorder's hook for this event as asynchronous."""
    # The client kills an async SessionEnd hook as it exits, before the payload is written.
    return event != "SessionEnd" and (version is None or version >= _QUIET_ASYNC_SINCE)

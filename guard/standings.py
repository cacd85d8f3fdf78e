"""The files through which the server and the commands share what they know of each session.

Each has one writer: the server writes a session's standing, and `guard allow` its allowance.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ..core.files import write_private
from ..core.paths import Paths
from .rules import Allowance, Spent

NAME = re.compile(r"[A-Za-z0-9_@-]{1,200}")
"""What the ids of a session and an agent must be together, to be part of a file's name."""

SESSION_FILES = ("*.count", "*.lease", "*.stopped", "*.standing", "*.allowance")

_KEPT_SECONDS = 30 * 86_400


class Standing(Struct, frozen=True):
    session: str
    project: bytes
    """The key of its caps, which as a folder's name need not be valid Unicode."""
    spent: Spent
    stopped_at: float = 0
    """When the guard last stopped it, or 0."""
    refused_subagent: bool = False
    """Whether that was at a call that would have started a subagent."""
    checked_at: float = 0
    """When the guard last found a change."""
    has_key_since: float | None = None
    """When it started with an API key in its environment, if it has one now."""


def save_standing(paths: Paths, standing: Standing) -> None:
    file = standing_file(paths, standing.session)
    write_private(file, msgspec.json.encode(standing), sync=False)


def load_standing(file: Path) -> Standing | None:
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode(file.read_bytes(), type=Standing)
    return None


def load_standings(paths: Paths) -> list[Standing]:
    """Return the standings that can be read, the latest first."""
    found = filter(None, map(load_standing, paths.guard.glob("*.standing")))
    return sorted(found, key=lambda each: -each.checked_at)


def standing_file(paths: Paths, session: str) -> Path:
    return paths.guard / f"{session}.standing"


def stop_message_file(paths: Paths, session: str) -> Path:
    """Return the file whose text guard.sh prints when the session ends."""
    return paths.guard / f"{session}.main.stopped"


def save_allowance(paths: Paths, session: str, allowance: Allowance) -> None:
    write_private(_allowance_file(paths, session), msgspec.json.encode(allowance))


def load_allowance(paths: Paths, session: str) -> Allowance:
    """Return what a session was granted. If the file is damaged, `guard allow` writes it again."""
    with suppress(OSError, ValueError, RecursionError):
        return msgspec.json.decode(_allowance_file(paths, session).read_bytes(), type=Allowance)
    return Allowance()


def remove_old_sessions(paths: Paths) -> None:
    """Delete the files of each session that was last checked a month ago."""
    recent = {
        s.session for s in load_standings(paths) if time.time() - s.checked_at < _KEPT_SECONDS
    }
    for file in paths.guard.iterdir():
        is_of_session = f"*{file.suffix}" in SESSION_FILES
        with suppress(OSError):
            is_old = time.time() - file.stat().st_mtime > _KEPT_SECONDS
            if is_of_session and is_old and file.name.partition(".")[0] not in recent:
                file.unlink()


def _allowance_file(paths: Paths, session: str) -> Path:
    return paths.guard / f"{session}.allowance"

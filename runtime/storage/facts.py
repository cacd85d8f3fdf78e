"""A remembered fact, and whether the files that it depends on have changed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...events.measures import content_hash

_MAX_HASHED_BYTES = 2_000_000
_SLACK_SECONDS = 5


class FactKind(StrEnum):
    NOTE = "note"  # Something that the user said to remember.
    COMMAND = "command"  # A check that passed.
    FIX = "fix"  # An error, and what made it go away.


class Fact(Struct, frozen=True, kw_only=True):
    kind: FactKind
    text: str
    """A note's words, or the command that passed."""
    topic: str = ""
    """Only the newest fact on a topic is current."""
    at: float
    session: str | None = None
    files: dict[str, str] = {}
    """The project files that it depends on, each with the hash that it had."""
    files_at: float = 0
    """When the latest of those files was written."""
    error: str = ""
    """A line of tool output. Prompts are matched against it, and the agent never sees it."""
    remedy: str = ""
    """The command, if any, that was run between the error and the pass."""
    superseded: bool = False

    @property
    def id(self) -> str:
        return content_hash(f"{self.kind} {self.text} {self.error}".casefold())[:8]

    def changed_files(self, top: Path) -> list[str]:
        return [p for p, was in self.files.items() if not was or was != _file_hash(top / p)]

    def state(self, changed_files: list[str]) -> str:
        return "superseded" if self.superseded else "stale" if changed_files else "fresh"

    def with_files(self, paths: Iterable[str], top: Path, as_of: float) -> "Fact":
        """Return a copy that depends on these files. Any written after `as_of` count as changed."""
        files, latest = {}, 0.0
        for path in paths:
            with suppress(OSError, ValueError):
                if _is_inside(path) and (top / path).is_file():
                    written = (top / path).stat().st_mtime
                    is_same = written <= as_of + _SLACK_SECONDS
                    files[path] = _file_hash(top / path) if is_same else ""
                    latest = max(latest, written if is_same else 0)
        return replace(self, files=files, files_at=latest)


def _is_inside(path: str) -> bool:
    return path.isprintable() and not path.startswith(("/", "~")) and ".." not in path.split("/")


def _file_hash(file: Path) -> str:
    """Hash a file's content, so that a fact holds in every work tree with the same file."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                start = opened.read(_MAX_HASHED_BYTES)
            return f"{file.stat().st_size}:{hashlib.sha256(start).hexdigest()[:16]}"
    return ""

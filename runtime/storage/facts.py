"""A fact, and whether the files that it rests on are still as they were."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from ctxstats.events.measures import content_hash
from msgspec import Struct
from msgspec.structs import replace

_MAX_HASHED_BYTES = 2_000_000
_SLACK_SECONDS = 5


class FactKind(StrEnum):
    NOTE = "note"
    """The user's own words."""
    COMMAND = "command"
    FIX = "fix"


class Fact(Struct, frozen=True, kw_only=True):
    kind: FactKind
    text: str
    """A note's words, or the command that passed."""
    topic: str = ""
    """Of the facts on one topic, only the newest holds."""
    at: float
    session: str | None = None
    files: dict[str, str] = {}
    """Each path in the project, with the fingerprint that it had."""
    files_at: float = 0
    """When the latest of them was written."""
    error: str = ""
    """Tool output. A prompt is matched against it, and the agent is never shown it."""
    remedy: str = ""
    """The command, if any, that was run between the error and the pass."""
    superseded: bool = False

    @property
    def id(self) -> str:
        return content_hash(f"{self.kind} {self.text} {self.error}".casefold())[:8]

    def changed_files(self, top: Path) -> list[str]:
        return [
            path for path, was in self.files.items() if not was or was != _file_hash(top / path)
        ]

    def state(self, changed_files: list[str]) -> str:
        return "superseded" if self.superseded else "stale" if changed_files else "fresh"

    def resting_on(self, paths: Iterable[str], top: Path, as_of: float) -> "Fact":
        """A file that was written after `as_of` is not the one that the session saw."""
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
    """By content, so that a fact holds in every work tree that has the same file."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                start = opened.read(_MAX_HASHED_BYTES)
            return f"{file.stat().st_size}:{hashlib.sha256(start).hexdigest()[:16]}"
    return ""

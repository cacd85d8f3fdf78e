"""Which line of work a session was on, told without running git."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ctxstats.core.checkout import branch_of
from ctxstats.events.measures import content_hash
from msgspec import json

_TAIL_BYTES = 1_000_000
_LOGGED = re.compile(rb'(?<!\\)"gitBranch": ?("(?:[^"\\]|\\.){0,400}")')
_NO_BRANCH = "HEAD"
"""As the client logs it."""


def place_now(top: Path) -> str:
    return _place(branch_of(str(top)), top)


def place_then(top: Path, log: Path) -> str:
    """Another branch may have been checked out since, or the work tree removed."""
    now = branch_of(str(top))
    is_outside_git = now is None and top.is_dir()
    return _place(None if is_outside_git else _last_logged(log) or now, top)


def _place(branch: str | None, top: Path) -> str:
    return content_hash(f"branch {branch}" if branch and branch != _NO_BRANCH else os.fsencode(top))


def _last_logged(log: Path) -> str:
    with suppress(OSError, ValueError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        for name in _LOGGED.findall(file.read())[-1:]:
            return json.decode(name, type=str)
    return ""

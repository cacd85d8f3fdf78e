"""Finds the other rollouts of a session: its subagents', and those that go on after a revert.

They lie among all other sessions' rollouts, in a folder for each day, and only a rollout's first
line says whose it is.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path

from msgspec.json import decode

from . import wire
from .locations import is_rollout
from .thread import session_of

_MAX_HEADER_BYTES = 4_000_000
_FIRST_DAY = date(2025, 1, 1)
_DAY = timedelta(days=1)


def related_logs(rollout: str) -> Iterator[str]:
    """Yield the other rollouts of this one's session, from the days on which it was written."""
    try:
        sessions, year, month, day = os.path.dirname(rollout).rsplit("/", 3)
        begun = date(int(year), int(month), int(day))
        session, written = _session_in(rollout), date.fromtimestamp(os.stat(rollout).st_mtime)
    except (OSError, ValueError, OverflowError, RecursionError):
        return
    # The folders are named in the client's time zone, which need not be ours.
    first, last = max(begun, _FIRST_DAY) - _DAY, min(written, date.today()) + _DAY
    days = {first + _DAY * n for n in range((last - first).days + 1)} | {date.today()}
    for each in sorted(days):
        for path in _rollouts_in(f"{sessions}/{each:%Y/%m/%d}"):
            with suppress(OSError, ValueError, RecursionError):
                if path != rollout and _session_in(path) == session:
                    yield path


def _rollouts_in(folder: str) -> list[str]:
    try:
        return [each.path for each in os.scandir(folder) if is_rollout(each.name)]
    except OSError:
        return []


@lru_cache(maxsize=20_000)
def _session_in(rollout: str) -> str:
    """Return a rollout's session. It raises, and so caches nothing, until the line is whole."""
    if not Path(rollout).is_file():
        raise ValueError("not a regular file")
    with open(rollout, "rb") as file:
        line = decode(file.readline(_MAX_HEADER_BYTES), type=wire.Line)
    meta = decode(line.payload, type=wire.SessionMeta)
    if not meta.id:
        raise ValueError("the first line names no thread")
    return session_of(meta)

"""Keeping the spool from filling the disk while nothing takes from it.

Whoever writes to it looks at `spool.full` first. The writer keeps that file true, and while none
runs, `send` and `record.sh` do, by the same rule.
"""

import os
import shutil
import time
from contextlib import suppress
from typing import NamedTuple

from ctxstats.core.paths import Paths

MAX_BYTES = 512 * 2**20
_ALWAYS_ALLOWED_BYTES = 2**20
"""Some file systems always claim to have no room."""

_FRESH_SECONDS = 60


class Dropped(NamedTuple):
    at_least: int
    last_at: float


def has_room(paths: Paths) -> bool:
    """Measured at most once a minute while there is room, since the cost grows with the spool."""
    with suppress(OSError):
        mark = paths.spool_full.stat()
        if not mark.st_size and abs(time.time() - mark.st_mtime) < _FRESH_SECONDS:
            return True
    full = is_full(paths)
    mark_full(paths, full)
    return not full


def is_full(paths: Paths) -> bool:
    """Past its limit, or larger than the room that is left on its disk."""
    room = min(MAX_BYTES, max(shutil.disk_usage(paths.spool).free, _ALWAYS_ALLOWED_BYTES))
    with os.scandir(paths.spool) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                room -= entry.stat().st_blocks * 512
            if room < 0:
                return True
    return False


def is_marked_full(paths: Paths) -> bool:
    try:
        return paths.spool_full.stat().st_size > 0
    except OSError:
        return False


def mark_full(paths: Paths, full: bool) -> None:
    """In place, which needs no room on the disk and no right to change the folder."""
    with suppress(OSError):
        paths.spool_full.touch(0o600)
        os.truncate(paths.spool_full, int(full))


def count_dropped(paths: Paths, events: int) -> None:
    """Add to the tally that the hooks keep."""
    if events:
        with suppress(OSError):
            paths.dropped.touch(0o600)
            with paths.dropped.open("ab") as tally:
                tally.write(b"." * events)


def dropped(paths: Paths) -> Dropped | None:
    """On a full disk a hook can make the file, but not add its byte."""
    try:
        tally = paths.dropped.stat()
    except OSError:
        return None
    return Dropped(max(tally.st_size, 1), tally.st_mtime)

"""Keeping the spool from filling the disk while nothing reads it.

Nothing is spooled while the file `spool.full` has content. The store's writer keeps that file up
to date or, if none runs, `send_reports` and `record.sh` do.
"""

import os
import shutil
import time
from contextlib import suppress

from .paths import Paths

MAX_BYTES = 512 * 2**20
_ALWAYS_ALLOWED_BYTES = 2**20  # Some file systems always claim to be full.
_FRESH_SECONDS = 60


def has_room(paths: Paths) -> bool:
    """Return whether the spool can take more. If so, it is measured at most once a minute."""
    with suppress(OSError):
        mark = paths.spool_full.stat()
        if not mark.st_size and abs(time.time() - mark.st_mtime) < _FRESH_SECONDS:
            return True
    full = is_full(paths)
    mark_full(paths, full)
    return not full


def is_full(paths: Paths) -> bool:
    """Return whether the spool is past its limit, or larger than the free space on its disk."""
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
    """Set `spool.full` in place, which needs no disk space and no right to change the folder."""
    with suppress(OSError):
        paths.spool_full.touch(0o600)
        os.truncate(paths.spool_full, int(full))


def count_dropped(paths: Paths, events: int) -> None:
    """Add to the hooks' count of dropped events, which is a file with one byte for each."""
    if events:
        with suppress(OSError):
            paths.dropped.touch(0o600)
            with paths.dropped.open("ab") as counter:
                counter.write(b"." * events)

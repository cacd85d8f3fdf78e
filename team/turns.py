"""One push at a time to each kind of destination, so that versions never cross."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.team.targets import Kind


@contextmanager
def turn(paths: Paths, kind: Kind, patience: float) -> Iterator[None]:
    file = os.open(paths.team / f"{kind}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + patience
        while not _take(file):
            if time.monotonic() > deadline:
                raise UserError("Another push is still running. Try again when it is done.")
            time.sleep(0.05)
        yield
    finally:
        os.close(file)


def _take(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

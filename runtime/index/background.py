"""Starting the process that indexes one work tree, and waiting for it. There is one at most."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from ctxstats.events.measures import content_hash
from ctxstats.runtime.site import Site

_POLL_SECONDS = 0.02


def index_elsewhere(site: Site, seconds: float) -> str:
    """Waits that long for it to end. Returns what went wrong in the latest run to end, if any."""
    deadline = time.monotonic() + seconds
    problem = _start_unless_running(site)
    with _lock_file(site).open("a+b") as lock:
        while not _try_lock(lock.fileno(), fcntl.LOCK_SH):
            if time.monotonic() >= deadline:
                return problem
            time.sleep(_POLL_SECONDS)
        return _problem(lock.fileno())


def _start_unless_running(site: Site) -> str:
    lock = os.open(_lock_file(site), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        if not _try_lock(lock, fcntl.LOCK_EX):
            return ""
        problem = _problem(lock)
        os.ftruncate(lock, 0)
        places = (site.database, site.top, site.paths.state)
        # The lock is its output: it holds it for as long as it lives, and says there why it failed.
        process = subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", f"{__package__}.worker", *places],
            stdin=subprocess.DEVNULL,
            stdout=lock,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()
        return problem
    finally:
        os.close(lock)


def _lock_file(site: Site) -> Path:
    return site.database.with_suffix(f".{content_hash(os.fsencode(site.top))}.lock")


def _try_lock(file: int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _problem(lock: int) -> str:
    return os.pread(lock, 200, 0).decode(errors="replace").strip()

"""A lock on a file or folder, shared between processes."""

import fcntl
import os
import time
from pathlib import Path
from typing import Self

_POLL_SECONDS = 0.05


class FileLock:
    """An open file or folder that can be locked. Closing it, or dying, releases the lock.

    A child process that inherits `descriptor` holds the lock until it too has closed it.
    """

    def __init__(self, path: Path, flags: int = os.O_RDWR | os.O_CREAT) -> None:
        """Open `path` without locking it. A new file is private. Raises OSError."""
        self.descriptor = os.open(path, flags, 0o600)

    @classmethod
    def on_folder(cls, folder: Path) -> Self:
        return cls(folder, os.O_RDONLY | os.O_DIRECTORY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def acquire(self, *, shared: bool = False) -> None:
        """Take the lock, waiting for as long as another process holds it."""
        fcntl.flock(self.descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)

    def try_acquire(self, *, shared: bool = False, timeout: float = 0) -> bool:
        """Take the lock if it is free within `timeout` seconds, and return whether it was."""
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.flock(self.descriptor, kind | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        os.close(self.descriptor)

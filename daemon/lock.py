"""The lock that makes one writer, and the lease that tells hooks it is alive."""

import fcntl
import os
import time
from contextlib import suppress
from typing import Literal

from ..errors import UserError
from ..paths import Paths

Holder = Literal["daemon", "command"]

LEASE_SECONDS = 30


class WriterLock:
    """Held until `release`, or until the process dies in any way."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._file: int | None = None

    def try_acquire(self, holder: Holder) -> bool:
        try:
            file = os.open(self._paths.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise UserError(f"Can't write {self._paths.lock}: {error.strerror}.") from error
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            return False
        self._file = file
        with suppress(OSError):  # On a full disk, the lock still holds without its label.
            os.ftruncate(file, 0)
            os.write(file, f"{holder} {os.getpid()} {_pid_space()}".encode())
        return True

    def release(self) -> None:
        if self._file is not None:
            os.ftruncate(self._file, 0)
            os.close(self._file)
            self._file = None

    def is_intact(self) -> bool:
        """False once the state folder has been deleted or replaced under us."""
        try:
            return self._file is not None and os.path.samestat(
                os.fstat(self._file), self._paths.lock.stat()
            )
        except OSError:
            return False


def locking_daemon(paths: Paths) -> int | None:
    """The pid of the daemon that holds the lock, if it is one that we could signal."""
    try:
        with paths.lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                holder, pid, space = file.read().split(" ", 2)
                return int(pid) if holder == "daemon" and space == _pid_space() else None
    except (OSError, ValueError):
        pass
    return None


def renew_lease(paths: Paths) -> None:
    draft = paths.lease.with_name("lease.new")
    draft.write_text(f"{os.getpid()}\n")
    until = time.time() + LEASE_SECONDS
    os.utime(draft, (until, until))
    draft.replace(paths.lease)


def end_lease(paths: Paths) -> None:
    """Only our own: in a state folder that was made anew, it is the next daemon's."""
    with suppress(OSError):
        if paths.lease.read_text() == f"{os.getpid()}\n":
            paths.lease.unlink()


def _pid_space() -> str:
    """A container can share the state folder, and its pids mean nothing here."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        namespace = ""
    return f"{os.uname().nodename}{namespace}" if namespace else "local"

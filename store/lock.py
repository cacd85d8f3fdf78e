"""The lock that makes one writer, and the lease that tells hooks it is alive."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from ctxstats.core.files import write_error, write_private
from ctxstats.core.paths import Paths

Holder = Literal["daemon", "starting", "command"]
"""A daemon is `starting` until it listens, which after an upgrade waits for the migration."""

LEASE_SECONDS = 30
IN_USE = "Another ctx-stats command is writing. Try again when it is done."


class WriterLock:
    """Held until `release`, or until the process dies in any way."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._file: int | None = None

    def try_acquire(self, holder: Holder) -> bool:
        try:
            file = os.open(self._paths.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise write_error(self._paths.lock, error) from error
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
            return False
        self._file = file
        self.label(holder)
        return True

    def label(self, holder: Holder) -> None:
        """One write of a fixed length, so that a reader never finds the holder missing."""
        if self._file is not None:
            with suppress(OSError):  # On a full disk, the lock still holds without its label.
                os.pwrite(
                    self._file, f"{holder} {os.getpid()} {_pid_space()}".encode().ljust(200), 0
                )

    def release(self) -> None:
        if self._file is not None:
            os.ftruncate(self._file, 0)
            os.close(self._file)
            self._file = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Once acquired by a command: its files are private meanwhile, as the daemon's are."""
        users_mask = os.umask(0o077)
        try:
            yield
        finally:
            os.umask(users_mask)
            self.release()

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
    match _label(paths):
        case ["daemon" | "starting", pid, space] if pid.isdecimal() and space == _pid_space():
            return int(pid)
    return None


def is_held_by(paths: Paths, *holders: Holder) -> bool:
    return any(holder in holders for holder in _label(paths)[:1])


def _label(paths: Paths) -> list[str]:
    """Nothing, unless the lock is held."""
    with suppress(OSError, ValueError), paths.lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().split()
    return []


def renew_lease(paths: Paths) -> None:
    """Once ours, it needs no room on the disk."""
    if not _has_lease(paths):
        write_private(paths.lease, b"%d\n" % os.getpid(), sync=False)
    until = time.time() + LEASE_SECONDS
    os.utime(paths.lease, (until, until))


def end_lease(paths: Paths) -> None:
    """Only our own: in a state folder that was made anew, it is the next daemon's."""
    if _has_lease(paths):
        with suppress(OSError):
            paths.lease.unlink()


def _has_lease(paths: Paths) -> bool:
    try:
        return paths.lease.read_bytes() == b"%d\n" % os.getpid()
    except OSError:
        return False


def _pid_space() -> str:
    """A container or another machine can share the state folder, and its pids mean nothing here.

    Not by the host's name, which a laptop changes with the network.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return boot + os.readlink("/proc/self/ns/pid")
    except OSError:
        return "local"

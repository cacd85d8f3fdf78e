"""The lock that allows only one writer, and the lease that tells hooks that it is alive.

The lease is a file whose mtime is in the future, which a hook can test with no new process.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from ..core.files import write_error, write_private
from ..core.locks import FileLock
from ..core.paths import Paths

# A daemon is `starting` until it listens, which includes any migration.
Holder = Literal["daemon", "starting", "command"]
LEASE_SECONDS = 30
IN_USE = "Another ctx-stats command is writing. Try again when it is done."


class WriterLock:
    """The right to write the store. It is held until `release`, or until the process dies."""

    def __init__(self, file: FileLock, path: Path) -> None:
        self._file, self._path = file, path

    def label(self, holder: Holder) -> None:
        """Write the holder into the file, in one fixed-length write so that no reader misses it."""
        label = f"{holder} {os.getpid()} {_pid_space()}".encode().ljust(200)
        with suppress(OSError):  # On a full disk, the lock still holds without its label.
            os.pwrite(self._file.descriptor, label, 0)

    def release(self) -> None:
        os.ftruncate(self._file.descriptor, 0)
        self._file.close()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Make new files private, and release the lock at the end."""
        users_mask = os.umask(0o077)
        try:
            yield
        finally:
            os.umask(users_mask)
            self.release()

    def is_intact(self) -> bool:
        return is_in_place(os.fstat(self._file.descriptor), self._path)


def try_lock(paths: Paths, holder: Holder) -> WriterLock | None:
    """Take the writer's lock, or return None if another process has it."""
    try:
        file = FileLock(paths.lock)
    except OSError as error:
        raise write_error(paths.lock, error) from error
    if not file.try_acquire():
        file.close()
        return None
    lock = WriterLock(file, paths.lock)
    lock.label(holder)
    return lock


def is_in_place(file: os.stat_result, path: Path) -> bool:
    try:
        return os.path.samestat(file, path.stat())
    except OSError:
        return False


def locking_daemon(paths: Paths) -> int | None:
    """Return the pid of the daemon that holds the lock, if it is one that we can signal."""
    match _read_label(paths):
        case ["daemon" | "starting", pid, space] if pid.isdecimal() and space == _pid_space():
            return int(pid)
    return None


def is_held_by(paths: Paths, *holders: Holder) -> bool:
    return any(holder in holders for holder in _read_label(paths)[:1])


def _read_label(paths: Paths) -> list[str]:
    """Return the holder, its pid and its pid space, or nothing if the lock is free."""
    with suppress(OSError, ValueError), FileLock(paths.lock, os.O_RDONLY) as file:
        if not file.try_acquire(shared=True):
            return os.read(file.descriptor, 4096).decode().split()
    return []


def renew_lease(paths: Paths) -> None:
    """Date the lease ahead. Once the file is ours, this needs no disk space."""
    if not _has_lease(paths):
        write_private(paths.lease, b"%d\n" % os.getpid(), sync=False)
    until = time.time() + LEASE_SECONDS
    os.utime(paths.lease, (until, until))


def end_lease(paths: Paths) -> None:
    """Delete the lease if it is ours. In a recreated state folder it is the next daemon's."""
    if _has_lease(paths):
        with suppress(OSError):
            paths.lease.unlink()


def _has_lease(paths: Paths) -> bool:
    try:
        return paths.lease.read_bytes() == b"%d\n" % os.getpid()
    except OSError:
        return False


def _pid_space() -> str:
    """Name the pids that this process can see, since a container may share the state folder."""
    # The host's name would not do, since a laptop changes it with the network.
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return boot + os.readlink("/proc/self/ns/pid")
    except OSError:
        return "local"

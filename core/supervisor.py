"""Runs a command, and kills everything that it started once it exits or its owner is gone.

This is a script, `supervisor.py PIPE COMMAND…`, that uses only the standard library. PIPE is the
descriptor of a pipe whose other end only the owner holds. The system closes that end however the
owner dies, which no signal handler could guarantee.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

_GRACE_SECONDS = 2.0
_SCAN_SECONDS = 0.5
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class Descendants:
    """The processes below this one, which an agent's shell spreads over many process groups."""

    def __init__(self, first_group: int) -> None:
        self.groups = {first_group}

    def living(self) -> set[int]:
        """Return their pids. An orphan is recognised by a process group that was seen before."""
        processes, found = _processes(), {os.getpid()}
        groups: set[int] = set()
        while more := {
            pid: group
            for pid, parent, group in processes
            if pid not in found and (parent in found or group in self.groups)
        }:
            found.update(more)
            groups.update(more.values())
        self.groups = groups - {os.getpgrp()}
        return found - {os.getpid()}

    def terminate(self) -> None:
        """Send SIGTERM, so that a client can finish its log, and SIGKILL after a grace period."""
        deadline = time.monotonic() + _GRACE_SECONDS
        signalled: set[int] = set()
        while (left := self.living()) and time.monotonic() < deadline + _GRACE_SECONDS:
            late = time.monotonic() > deadline
            for pid in left if late else left - signalled:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
            signalled |= left
            time.sleep(0.01)


def _processes() -> list[tuple[int, int, int]]:
    """Return the pid, parent and process group of each process but the zombies."""
    rows = _rows_of_proc() if os.path.exists("/proc/self/stat") else _rows_of_ps()
    return [(int(r[0]), int(r[2]), int(r[3])) for r in rows if not r[1].startswith(b"Z")]


def _rows_of_proc() -> list[list[bytes]]:
    rows = []
    for pid in filter(bytes.isdigit, os.listdir(b"/proc")):
        with suppress(OSError), open(b"/proc/%s/stat" % pid, "rb") as stat:
            rows.append([pid, *stat.read().rpartition(b")")[2].split()[:3]])
    return [row for row in rows if len(row) == 4]


def _rows_of_ps() -> list[list[bytes]]:
    columns = ["-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="]
    with subprocess.Popen(["/bin/ps", "-A", *columns], stdout=subprocess.PIPE) as listing:
        rows = [line.split() for line in listing.communicate()[0].splitlines()]
    return [row for row in rows if int(row[0]) != listing.pid]


def _adopt_orphans() -> bool:
    """Become the parent of orphaned descendants, and return whether that worked (Linux only)."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, AttributeError, OSError):
        return False


def _wait(child: int, owner_pipe: int, signals: int, descendants: Descendants | None) -> int:
    """Return the child's exit status as a shell would. Meanwhile, rescan any `descendants`."""
    timeout = _SCAN_SECONDS if descendants else None
    while True:
        ready = select.select([owner_pipe, signals], [], [], timeout)[0]
        received = os.read(signals, 4096) if signals in ready else b""
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
        if owner_pipe in ready or any(number in _STOP_SIGNALS for number in received):
            return 128 + signal.SIGTERM
        if descendants and not ready:
            descendants.living()


def _main(owner_pipe: int, command: list[str]) -> int:
    os.set_inheritable(owner_pipe, False)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, *_STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    adopts = _adopt_orphans()
    try:
        child = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    descendants = Descendants(child.pid)
    try:
        return _wait(child.pid, owner_pipe, signals, None if adopts else descendants)
    finally:
        descendants.terminate()
        # Left to a container's first process, they could stay zombies.
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    sys.exit(_main(int(sys.argv[1]), sys.argv[2:]))

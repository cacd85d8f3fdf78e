"""Runs a command, and ends everything that it started once it exits or its owner is gone.

A script, `warden.py LIFELINE COMMAND…`, on the standard library alone. LIFELINE is a pipe that
only the owner can write to. It closes however the owner dies, which no handler could promise.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

_GRACE_SECONDS = 2.0
_LOOK_SECONDS = 0.5
_PR_SET_CHILD_SUBREAPER = 36
_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class Process(NamedTuple):
    pid: int
    parent: int
    group: int


class Family:
    """Our descendants. An agent's shell puts each command in a process group of its own."""

    def __init__(self) -> None:
        self.groups: set[int] = set()

    def living(self) -> set[int]:
        """An orphan is known by its group, if we saw a member of that before."""
        others, found = _processes(), {os.getpid()}
        groups: set[int] = set()
        while more := [
            each
            for each in others
            if each.pid not in found and (each.parent in found or each.group in self.groups)
        ]:
            found.update(each.pid for each in more)
            groups.update(each.group for each in more)
        self.groups = groups - {os.getpgrp()}
        return found - {os.getpid()}

    def end(self) -> None:
        """Politely first, so that a client can finish its log."""
        deadline = time.monotonic() + _GRACE_SECONDS
        asked: set[int] = set()
        while (left := self.living()) and time.monotonic() < deadline + _GRACE_SECONDS:
            late = time.monotonic() > deadline
            for pid in left if late else left - asked:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
            asked |= left
            time.sleep(0.01)


def _processes() -> list[Process]:
    rows = _rows_of_proc() if os.path.exists("/proc/self/stat") else _rows_of_ps()
    return [Process(int(r[0]), int(r[2]), int(r[3])) for r in rows if not r[1].startswith(b"Z")]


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
    """On Linux, not even a process that detaches itself then leaves the family."""
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, AttributeError, OSError):
        return False


def _wait(child: int, lifeline: int, signals: int, family: Family | None) -> int:
    """The child's exit status, as a shell gives it. `family` is looked at now and then."""
    while True:
        ready = select.select([lifeline, signals], [], [], _LOOK_SECONDS if family else None)[0]
        told = os.read(signals, 4096) if signals in ready else b""
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
        if lifeline in ready or any(number in _ENDINGS for number in told):
            return 128 + signal.SIGTERM
        if family and not ready:
            family.living()


def _main(lifeline: int, command: list[str]) -> int:
    os.set_inheritable(lifeline, False)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, *_ENDINGS):
        signal.signal(number, lambda *_: None)
    adopts = _adopt_orphans()
    try:
        child = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    family = Family()
    family.groups.add(child.pid)
    try:
        return _wait(child.pid, lifeline, signals, None if adopts else family)
    finally:
        family.end()
        # Left to a container's first process, they could stay zombies.
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


if __name__ == "__main__":
    sys.exit(_main(int(sys.argv[1]), sys.argv[2:]))

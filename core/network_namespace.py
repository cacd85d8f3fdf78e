"""Running a command in a network namespace that has only loopback (Linux only).

This is also a script, `network_namespace.py CHANNEL PORTS COMMAND…`, that uses only the standard
library. It makes the system calls of `unshare -n` itself, so it needs no tools, and a user keeps
their own uid. CHANNEL is the descriptor of a socket, over which it hands the parent a listener on
each of the comma-separated PORTS. So the parent's servers are all that the command can reach.
"""

import fcntl
import functools
import os
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress

_SCRIPT = [sys.executable, "-I", "-S", __file__]
_CLONE_NEWUSER, _CLONE_NEWNET = 0x1000_0000, 0x4000_0000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_COUNTER_FILES = ("/proc/self/net/snmp", "/proc/self/net/snmp6")


@functools.cache
def is_available() -> bool:
    import subprocess

    # Tried in a child, since an attempt that fails halfway can't be undone.
    return sys.platform == "linux" and not subprocess.run(_SCRIPT, capture_output=True).returncode


def isolated(command: Sequence[str], channel: int, ports: Sequence[int]) -> list[str]:
    """Return a command that runs this one in a new namespace. Once it starts, make a `Handover`."""
    return [*_SCRIPT, str(channel), ",".join(map(str, ports)), *command]


class Handover:
    """What the parent holds of a namespace. Raises OSError if the namespace was not made."""

    def __init__(self, channel: socket.socket, ports: Sequence[int]) -> None:
        _, descriptors, _, _ = socket.recv_fds(channel, 1, len(ports) + len(_COUNTER_FILES))
        if len(descriptors) < len(ports):
            raise ConnectionError("no network namespace could be made")
        self.listeners = [socket.socket(fileno=each) for each in descriptors[: len(ports)]]
        self._counters = descriptors[len(ports) :]

    def unrouted_attempts(self) -> int:
        """Count the attempts to reach an address outside, as far as the kernel tells of them."""
        count = 0
        for descriptor in self._counters:
            rows = [row.split() for row in os.pread(descriptor, 65_536, 0).splitlines()]
            # IPv4 has a row of names above a row of values, and IPv6 a row for each name.
            values = dict(zip(*rows[:2], strict=False)) if rows[1:] else {}
            values |= {row[0]: row[1] for row in rows if len(row) == 2}
            count += sum(int(values.get(name, 0)) for name in (b"OutNoRoutes", b"Ip6OutNoRoutes"))
        return count

    def close(self) -> None:
        for listener in self.listeners:
            listener.close()
        for descriptor in self._counters:
            os.close(descriptor)


def enter() -> None:
    """Move this process, which must have one thread, into a new namespace."""
    import ctypes  # Some builds of Python lack it, and then only isolation is lost.

    uid, gid = os.geteuid(), os.getegid()
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    if unshare(_CLONE_NEWNET):
        if unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "can't make a network namespace")
        maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def replace_process(command: Sequence[str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvp(command[0], list(command))


def _hand_over(channel: int, ports: list[int]) -> None:
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    descriptors = [listener.fileno() for listener in listeners]
    for file in _COUNTER_FILES:
        with suppress(OSError):
            descriptors.append(os.open(file, os.O_RDONLY))
    # The channel may be the command's standard input, which it keeps.
    with socket.socket(fileno=channel or os.dup(channel)) as parent:
        socket.send_fds(parent, [b"."], descriptors)


if __name__ == "__main__":
    enter()
    if sys.argv[1:]:
        _hand_over(int(sys.argv[1]), [int(port) for port in sys.argv[2].split(",")])
        replace_process(sys.argv[3:])

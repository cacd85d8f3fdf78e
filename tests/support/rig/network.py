"""Loopback-only network namespaces, so that nothing a real client does leaves the machine.

As a script, `network.py COMMAND…` runs the command in one, where one can be made. It makes the
system calls of `unshare -n` itself, so it needs no tools, and a user keeps their own uid.
"""

import fcntl
import functools
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

_MARK = "CTX_RIG_ISOLATED"
_SCRIPT = [sys.executable, "-I", "-S", __file__]
_CLONE_NEWUSER, _CLONE_NEWNET = 0x1000_0000, 0x4000_0000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def is_isolated():
    return _MARK in os.environ


@functools.cache
def can_isolate():
    # Tried in a child, since an attempt that fails halfway can't be undone.
    return is_isolated() or not subprocess.run([*_SCRIPT, "--try"], capture_output=True).returncode


def isolate():
    """Run this program again, isolated. Call it early, once all downloads are done."""
    if is_isolated():
        return
    if not can_isolate():
        print("No network namespace can be made here: clients run without one.", file=sys.stderr)
        return
    sys.stdout.flush()
    os.execv(sys.executable, [*_SCRIPT, sys.executable, *sys.orig_argv[1:]])


def start_isolated(command, ports, **options):
    """Start `command` in a namespace of its own, from a process that is outside any.

    Returns the process, and for each of `ports` a socket that listens on it in there.
    """
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            request = ",".join(map(str, [theirs.fileno(), *ports]))
            process = subprocess.Popen(
                [*_SCRIPT, "--listen", request, *command], pass_fds=[theirs.fileno()], **options
            )
        _, descriptors, _, _ = socket.recv_fds(ours, 1, len(ports))
    return process, [socket.socket(fileno=descriptor) for descriptor in descriptors]


def _enter():
    import ctypes  # Some builds of Python lack it, and then only isolation is lost.

    uid, gid = os.geteuid(), os.getegid()
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    if unshare(_CLONE_NEWNET):
        if unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "can't make a network namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _hand_over_listeners(channel, *ports):
    listeners = [socket.create_server(("127.0.0.1", port)) for port in ports]
    with socket.socket(fileno=channel) as parent:
        socket.send_fds(parent, [b"."], [listener.fileno() for listener in listeners])


def _main(command):
    if command == ["--try"]:
        _enter()
        return
    if command[0] == "--listen":
        _enter()
        _hand_over_listeners(*map(int, command[1].split(",")))
        command = command[2:]
    elif can_isolate() and not is_isolated():
        _enter()
        os.environ[_MARK] = "1"
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execvp(command[0], command)


if __name__ == "__main__":
    _main(sys.argv[1:])

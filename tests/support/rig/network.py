"""Keeps the tests in a loopback-only network namespace, so that nothing leaves the machine.

As a script, `network.py COMMAND…` runs the command in one, where one can be made.
"""

import os
import socket
import subprocess
import sys

from ctxstats.core import network_namespace

_MARK = "CTX_RIG_ISOLATED"


def is_isolated():
    return _MARK in os.environ


def can_isolate():
    return is_isolated() or network_namespace.is_available()


def isolate():
    """Run this program again, isolated. Call it early, once all downloads are done."""
    if is_isolated():
        return
    if not can_isolate():
        print("No network namespace can be made here: clients run without one.", file=sys.stderr)
        return
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-I", __file__, sys.executable, *sys.orig_argv[1:]])


def start_isolated(command, ports, **options):
    """Start `command` in a namespace of its own. Returns the process and its `Handover`."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            wrapped = network_namespace.isolated(command, theirs.fileno(), ports)
            process = subprocess.Popen(wrapped, pass_fds=[theirs.fileno()], **options)
        return process, network_namespace.Handover(ours, ports)


if __name__ == "__main__":
    if can_isolate() and not is_isolated():
        network_namespace.enter()
        os.environ[_MARK] = "1"
    network_namespace.replace_process(sys.argv[1:])

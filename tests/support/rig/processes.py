"""Running a real client to its end, and ending a daemon that a test left behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import network

_STREAMS = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def run_client(command, servers, env, cwd, timeout):
    with running_client(command, servers, env, cwd) as process:
        stdout, stderr = process.communicate(timeout=timeout)
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


@contextmanager
def running_client(command, servers, env, cwd):
    """Where a namespace can be made, `servers` are all that the client can reach."""
    command = [str(part) for part in command]
    options = {"env": env, "cwd": cwd, "encoding": "utf-8", "start_new_session": True, **_STREAMS}
    with ExitStack() as stack:
        if servers and network.can_isolate() and not network.is_isolated():
            ports = [server.port for server in servers]
            process, handover = network.start_isolated(command, ports, **options)
            stack.callback(handover.close)
            listeners = handover.listeners
        else:
            process = subprocess.Popen(command, **options)
            listeners = [server.listener for server in servers]
        stack.enter_context(process)
        stack.callback(_end_group, process)
        for server, listener in zip(servers, listeners, strict=True):
            stack.enter_context(server.serving(listener))
        yield process


def _end_group(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def end_process_of(home, pid):
    """End `pid` if it runs in `home`. A test may have written any number into a lease."""
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if pid != os.getpid() and _runs_in(home, pid):
            with suppress(ProcessLookupError):
                os.kill(pid, ending)
            wait_until(lambda: not _runs_in(home, pid), seconds=5)


def _runs_in(home, pid):
    if sys.platform != "linux":
        listing = ["ps", "eww", "-o", "command=", "-p", str(pid)]
        return os.fsencode(home) in subprocess.run(listing, capture_output=True).stdout
    try:
        return os.fsencode(home) in Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False


def wait_until(condition, seconds=60):
    """The first true value of `condition()`, or its last false one when the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return value

"""Keeps the runtime's answering process alive while the runtime is on.

It is a process of its own so that no import or settle holds up an answer, and so that the daemon
loads none of it.
"""

import logging
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ctxstats.core.paths import Paths
from ctxstats.hooks.install.answering import program

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60
_START_SECONDS = 20
_STOP_SECONDS = 2
_COLD_START_SECONDS = 3


@contextmanager
def kept_alive(paths: Paths) -> Iterator[None]:
    stopping = threading.Event()
    keeper = threading.Thread(target=_keep, args=(paths, stopping), daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()


def answers(paths: Paths) -> bool:
    """Whether the process listens."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(os.fsencode(paths.runtime_socket)) == 0


def await_answers(paths: Paths, seconds: float = _START_SECONDS) -> bool:
    deadline = time.monotonic() + seconds
    while not (listens := answers(paths)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return listens


def await_cold_start(paths: Paths) -> None:
    """Only just after a launch, so a runtime that can't start does not delay every session."""
    ages = []
    # The recorder's hook writes the first. The daemon writes the second, then deletes the first.
    for file in (paths.launch_stamp, paths.lock):
        with suppress(OSError):
            ages.append(abs(time.time() - file.stat().st_mtime))
    if ages:
        await_answers(paths, _COLD_START_SECONDS - min(ages))


def _keep(paths: Paths, stopping: threading.Event) -> None:
    pause = _CHECK_SECONDS
    while not stopping.is_set():
        began = time.monotonic()
        failed = paths.runtime_script.exists() and _run(paths, stopping)
        at_once = failed and time.monotonic() - began < _LONGEST_PAUSE_SECONDS
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS) if at_once else _CHECK_SECONDS
        stopping.wait(pause)


def _run(paths: Paths, stopping: threading.Event) -> bool:
    """Whether it failed. It ends when its input closes, so it can't outlive a killed daemon."""
    try:
        with open(paths.log, "ab") as log:
            child = subprocess.Popen(
                program(paths, "serve"), stdin=subprocess.PIPE, stdout=log, stderr=log, cwd="/"
            )
    except OSError as error:
        logger.warning("The runtime could not start: %s", error)
        return True
    while child.poll() is None and not stopping.wait(_CHECK_SECONDS):
        pass
    with suppress(subprocess.TimeoutExpired):
        child.communicate(timeout=_STOP_SECONDS)
    child.kill()
    if status := child.wait():
        logger.warning("The runtime ended with status %d", status)
    return bool(status)

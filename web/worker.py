"""Runs slow functions in a child process.

In a thread, a replay would hold the GIL, and each row that another view or the live stream reads
from SQLite would wait its turn for it.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ParamSpec, TypeVar

from ..core.errors import UserError
from ..queries.errors import error_message

_P = ParamSpec("_P")
_T = TypeVar("_T")


class WorkerError(Exception):
    """A function failed for a reason that is not the user's. The message is ready to print."""


class Worker:
    """Runs one function at a time. Its process starts when needed, and ends with this one."""

    def __init__(self, niceness: int) -> None:
        start = f"from {__name__} import serve; serve({os.getpid()}, {niceness})"
        self._command = [sys.executable, "-P", "-c", start]
        self._lock, self._next = threading.Lock(), threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, job: Callable[_P, _T], *args: _P.args, **named: _P.kwargs) -> _T:
        """Return what a module's function returns there. What its module keeps stays there."""
        with self._turn():
            if not self._process or self._process.poll() is not None:
                self._end()
                # In a group of its own, it gets no Ctrl-C.
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
                )
            process = self._process
            assert process.stdin and process.stdout
            try:
                process.stdin.write(pickle.dumps((job, args, named)))
                process.stdin.flush()
                result: _T
                result, error = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError) as cause:
                self._end()
                message = "The process that replays sessions was ended, perhaps for lack of memory."
                raise UserError(message, "Reload the page, or choose a shorter period.") from cause
        if error:
            raise error
        return result

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the lock. A thread that has just had it can't overtake one that was waiting."""
        with self._next:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    def _end(self) -> None:
        if process := self._process:
            with suppress(OSError), process:
                process.kill()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


def serve(parent: int, niceness: int) -> None:
    """Answer the functions that come on the standard input, until the parent ends."""
    os.nice(niceness)
    gc.set_threshold(50_000)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        try:
            job, args, named = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            os._exit(0)
        try:
            answer = pickle.dumps((job(*args, **named), None))
        except Exception as error:  # noqa: BLE001 - the border of one request
            kind = UserError if isinstance(error, UserError) else WorkerError
            answer = pickle.dumps((None, kind(error_message(error))))
        answers.write(answer)
        answers.flush()

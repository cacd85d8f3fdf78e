"""Running the backlog's jobs in worker processes. In a thread they would starve live commits.

One process starts, loads the code and the prices, and then forks a worker for each core. Each has
a socket, on which it gets one job at a time.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..core.cores import usable_cores
from ..core.errors import UserError

if TYPE_CHECKING:  # A command starts the workers first, and imports the writer while they load.
    from ..settings.loading import Settings

T = TypeVar("T")

_EXIT_SECONDS = 0.2
SIZE_BYTES = 4  # A message's length comes before it.


class _Processes:
    def __init__(self) -> None:
        pairs = [socket.socketpair() for _ in range(usable_cores())]
        self.sockets, theirs = zip(*pairs, strict=True)
        numbers = [each.fileno() for each in theirs]
        command = [sys.executable, "-P", "-m", f"{__package__}.worker_main", *map(str, numbers)]
        # In a group of their own, they get no Ctrl-C, and can be ended together.
        self._first = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=numbers,
            process_group=0,
        )
        for each in theirs:
            each.close()

    def close(self) -> None:
        for each in self.sockets:
            each.close()
        # The first process reaps the others. If it is stuck, it must not hold up the writer.
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(self._first.pid, request)
                self._first.wait(_EXIT_SECONDS)
                return


_started_early: list[_Processes] = []


@contextmanager
def starting_early() -> Iterator[None]:
    """Start the processes of the next pool now."""
    _started_early.append(_Processes())
    try:
        yield
    finally:
        while _started_early:
            _started_early.pop().close()


class Pool:
    """Worker processes, which start with the first job. All use the same settings."""

    def __init__(self, settings: "Settings", database: Path) -> None:
        import asyncio

        self.settings = settings
        setup = (settings.config, settings.profiles, settings.price_sources, database)
        self._setup = pickle.dumps(setup)
        self._processes: _Processes | None = None
        self._idle: list[socket.socket] = []
        self._one_is_idle = asyncio.Condition()
        self._loop = asyncio.get_running_loop()

    @property
    def size(self) -> int:
        return len(self._started().sockets)

    def close(self) -> None:
        if self._processes:
            self._processes.close()

    async def run(self, job: Callable[..., T], argument: object, *, on_first: bool = False) -> T:
        """Return what a function of `workers.py` returns there, or raise what it raises."""
        first = self._started().sockets[0]
        async with self._one_is_idle:
            await self._one_is_idle.wait_for(
                lambda: first in self._idle if on_first else self._idle
            )
            self._idle.remove(worker := first if on_first else self._idle[-1])
        try:
            await self._loop.sock_sendall(worker, framed((self._setup, job, argument)))
            size = int.from_bytes(await self._receive(worker, SIZE_BYTES))
            answer = await self._receive(worker, size)
        except ConnectionError as error:
            problem = "A process that reads history was ended, perhaps for lack of memory."
            raise UserError(problem, "Try again: nothing read so far is lost.") from error
        async with self._one_is_idle:
            self._idle.append(worker)
            self._one_is_idle.notify_all()
        result: T
        result, failure = pickle.loads(answer)
        if failure:
            raise failure
        return result

    def _started(self) -> _Processes:
        if not self._processes:
            self._processes = _started_early.pop() if _started_early else _Processes()
            for each in self._processes.sockets:
                each.setblocking(False)
                self._idle.append(each)
        return self._processes

    async def _receive(self, worker: socket.socket, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (received := await self._loop.sock_recv_into(worker, rest)):
                raise ConnectionResetError
            rest = rest[received:]
        return data


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(SIZE_BYTES) + data

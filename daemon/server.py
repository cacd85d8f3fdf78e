"""The daemon's socket: one operation, or one subscriber, a connection."""

import logging
import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream
from ctxstats import __version__
from ctxstats.core.errors import UserError
from ctxstats.core.protocol import (
    AWAIT_CHANGE,
    MAX_MESSAGE_BYTES,
    TOO_LONG,
    Done,
    Failed,
    Hello,
    Message,
    Operation,
    encode,
)
from ctxstats.core.version import installed_at
from ctxstats.daemon.operations import SendProgress, run_operation
from ctxstats.daemon.periodic import PeriodicTasks
from ctxstats.daemon.recorder import Recorder
from ctxstats.daemon.subscription import serve_subscriber
from ctxstats.store.database import explain_error

logger = logging.getLogger(__name__)

_MOST_CLIENTS = 128
"""macOS allows a process 256 open files, and running out would end the listener."""

_REQUEST_SECONDS = 10
_GONE = (anyio.BrokenResourceError, anyio.IncompleteRead, TimeoutError)


class Server:
    def __init__(self, recorder: Recorder, duties: PeriodicTasks) -> None:
        self._recorder = recorder
        self._duties = duties
        self.hello = Hello(os.getpid(), __version__, installed_at(), time.time())
        self._socket_file: os.stat_result | None = None
        self._clients = 0

    @property
    def is_reachable(self) -> bool:
        """False once a cleaner of /tmp has taken our socket, or another daemon its name."""
        try:
            found = self._recorder.paths.socket.stat()
        except OSError:
            return False
        return self._socket_file is not None and os.path.samestat(found, self._socket_file)

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        path = self._recorder.paths.socket
        self._recorder.paths.create_socket_folder()
        path.unlink(missing_ok=True)
        async with await anyio.create_unix_listener(path, mode=0o600) as listener:
            self._socket_file = path.stat()
            task_status.started()
            try:
                await listener.serve(self._serve)
            finally:
                self._remove_socket(path)

    def _remove_socket(self, path: Path) -> None:
        with suppress(OSError):
            if self.is_reachable:
                path.unlink()
            if path.parent != self._recorder.paths.state:
                path.parent.rmdir()

    async def _serve(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with stream:
                with suppress(*_GONE):
                    await self._converse(stream, refuse=self._clients > _MOST_CLIENTS)
        finally:
            self._clients -= 1

    async def _converse(self, stream: SocketStream, *, refuse: bool) -> None:
        async def tell(message: Message) -> None:
            # An operation is finished even if whoever asked for it has gone.
            with suppress(anyio.BrokenResourceError):
                await stream.send(encode(message))

        # Even to one too many, who would otherwise take us for hung.
        await tell(self.hello)
        if refuse:
            await tell(Failed(f"The daemon has {_MOST_CLIENTS} clients already. Try again."))
            return
        lines = BufferedByteReceiveStream(stream)
        try:
            with anyio.fail_after(_REQUEST_SECONDS):
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
        except anyio.DelimiterNotFound:
            await tell(Failed(TOO_LONG))
            return
        if line == AWAIT_CHANGE:
            await serve_subscriber(self._recorder.writer.commits, lines, stream)
        else:
            await tell(await self._answer(line, tell))

    async def _answer(self, line: bytes, tell: SendProgress) -> Done | Failed:
        try:
            operation = msgspec.json.decode(line, type=Operation)
        except (ValueError, RecursionError) as error:
            return Failed(f"The daemon can't read this request ({error}). Upgrade ctx-stats.")
        try:
            sweep = self._duties.question_needs_sweep
            return await run_operation(operation, self._recorder, tell, sweep=sweep)
        except UserError as error:
            return Failed(str(error))
        except sqlite3.DatabaseError as error:
            return Failed(str(explain_error(self._recorder.paths.database, error)))
        except Exception as error:  # The border of one operation.
            logger.exception("%s failed", type(operation).__name__)
            return Failed(f"The daemon failed ({error!r}). See {self._recorder.paths.log}.")

"""The daemon's socket. Each connection carries one operation, or one subscription to changes."""

import logging
import os
import sqlite3
import time
from contextlib import suppress

import anyio
import msgspec
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from .. import __version__
from ..core import protocol
from ..core.errors import UserError
from ..core.install_info import installed_at
from ..core.protocol import AWAIT_CHANGE, Done, Failed, Hello, Message, Operation, encode
from ..store.database import explain_error
from ..store.lock import is_in_place
from .operations import SendProgress, run_operation
from .periodic import PeriodicTasks
from .recorder import Recorder

logger = logging.getLogger(__name__)

_MAX_CLIENTS = 128  # macOS allows 256 open files, and running out ends the server.
_REQUEST_SECONDS = 10  # A client that sends no request for this long is disconnected.
_HEARTBEAT_SECONDS = 1


class Server:
    def __init__(self, recorder: Recorder, periodic: PeriodicTasks) -> None:
        self._recorder = recorder
        self._paths = recorder.paths
        self._periodic = periodic
        self.hello = Hello(os.getpid(), __version__, installed_at(), time.time())
        self._socket_file: os.stat_result | None = None
        self._clients = 0

    @property
    def is_reachable(self) -> bool:
        return self._socket_file is not None and is_in_place(self._socket_file, self._paths.socket)

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        path = self._paths.socket
        self._paths.create_socket_folder()
        path.unlink(missing_ok=True)
        async with await anyio.create_unix_listener(path, mode=0o600) as listener:
            self._socket_file = path.stat()
            task_status.started()
            try:
                await listener.serve(self._serve)
            finally:
                with suppress(OSError):
                    if self.is_reachable:
                        path.unlink()
                    if path.parent != self._paths.state:
                        path.parent.rmdir()

    async def _serve(self, stream: SocketStream) -> None:
        self._clients += 1
        try:
            async with stream:
                with suppress(anyio.BrokenResourceError, anyio.IncompleteRead, TimeoutError):
                    await self._handle_request(stream, refuse=self._clients > _MAX_CLIENTS)
        finally:
            self._clients -= 1

    async def _handle_request(self, stream: SocketStream, *, refuse: bool) -> None:
        async def send(message: Message) -> None:
            # An operation is finished even if whoever asked for it has gone.
            with suppress(anyio.BrokenResourceError):
                await stream.send(encode(message))

        # Greet even a client that is refused, or it would think that the daemon hangs.
        await send(self.hello)
        if refuse:
            await send(Failed(f"The daemon has {_MAX_CLIENTS} clients already. Try again."))
            return
        lines = BufferedByteReceiveStream(stream)
        try:
            with anyio.fail_after(_REQUEST_SECONDS):
                line = await lines.receive_until(b"\n", protocol.MAX_MESSAGE_BYTES)
        except anyio.DelimiterNotFound:
            await send(Failed(protocol.TOO_LONG))
            return
        if line == AWAIT_CHANGE:
            await self._serve_subscriber(lines, stream)
        else:
            await send(await self._run_operation(line, send))

    async def _run_operation(self, line: bytes, send: SendProgress) -> Done | Failed:
        try:
            operation = msgspec.json.decode(line, type=Operation)
        except (ValueError, RecursionError) as error:
            return Failed(f"The daemon can't read this request ({error}). Upgrade ctx-stats.")
        try:
            sweep = self._periodic.question_needs_sweep
            return await run_operation(operation, self._recorder, send, sweep=sweep)
        except UserError as error:
            return Failed(str(error))
        except sqlite3.DatabaseError as error:
            return Failed(str(explain_error(self._paths.database, error)))
        except Exception as error:  # One operation must not stop the daemon.
            logger.exception("%s failed", type(operation).__name__)
            return Failed(f"The daemon failed ({error!r}). See {self._paths.log}.")

    async def _serve_subscriber(self, lines: BufferedByteReceiveStream, out: SocketStream) -> None:
        """Answer each AWAIT_CHANGE after the next commit. Nothing queues up for a slow client."""
        while True:
            # Take the event first, so that a commit while the subscriber reads is not missed.
            commit = self._recorder.writer.next_commit()
            await out.send(encode(protocol.Changed()))
            if await lines.receive_exactly(len(AWAIT_CHANGE) + 1) != AWAIT_CHANGE + b"\n":
                return
            with anyio.move_on_after(_HEARTBEAT_SECONDS):
                await commit.wait()

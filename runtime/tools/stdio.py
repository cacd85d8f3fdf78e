"""Serve MCP over standard input and output: the handshake, the tool list, calls and cancellations.

This does not use the SDK, which takes a second to load: the client holds back a session's first
request until its servers have answered. The tests check it against the SDK's client.
"""

import json
import os
import threading
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct, field

from ... import __version__
from ...core.userfiles import parse_json
from ..parts import SERVER
from .tool_set import ToolSet

# Newest first. A newer client's probe gets "Method not found", and it falls back to these.
_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_NOT_JSON, _BAD_REQUEST, _NO_METHOD, _BAD_PARAMETERS = -32700, -32600, -32601, -32602
MAX_FRAME_BYTES = 4_000_000  # Past this or MAX_CALLS, a request gets a JSON-RPC error.
MAX_CALLS = 64
# The client runs calls of these side by side. It still asks before each.
_READ_ONLY = ("ctx_read", "ctx_search", "ctx_fetch")

_ABOUT = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": __version__}}

Id = int | str


class _Meta(Struct):
    call_id: str = field(default="", name="claudecode/toolUseId")


class _Parameters(Struct, rename="camel"):
    """The parameters that we use, of any method."""

    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None
    request_id: Id | None = None
    meta: _Meta | None = field(default=None, name="_meta")


class _Message(Struct):
    method: str
    id: Id | None = None
    params: _Parameters | None = None


class StdioServer:
    def __init__(self, tool_set: ToolSet, output: int) -> None:
        self._tool_set, self._output = tool_set, output
        self._write_lock = threading.Lock()
        # Keyed by the id as text, since the SDK also accepts a number that comes back as a string.
        self._cancellations: dict[str, threading.Event] = {}

    def run(self, incoming: BinaryIO) -> None:
        """Serve until the input ends. Running calls then die with this process."""
        while line := incoming.readline(MAX_FRAME_BYTES + 1):
            if len(line) > MAX_FRAME_BYTES:
                while line and not line.endswith(b"\n"):
                    line = incoming.readline(MAX_FRAME_BYTES)
                self._fail(None, _BAD_REQUEST, f"A message is over {MAX_FRAME_BYTES:,} bytes.")
            elif line.strip():
                self._read(line)

    def _read(self, line: bytes) -> None:
        try:
            # Not through msgspec, which takes no lone surrogate.
            given = parse_json(line)
        except ValueError as error:
            self._fail(None, _NOT_JSON, f"Not JSON: {error}.")
            return
        # Batches are refused too. Only one revision had them, and the SDK's servers take none.
        if not isinstance(given, dict):
            self._fail(None, _BAD_REQUEST, "A message must be one object.")
            return
        try:
            self._handle(msgspec.convert(given, _Message))
        except (msgspec.ValidationError, UnicodeError) as error:
            number = given.get("id")
            # A notification or a response is never answered, or two peers might never stop.
            if "id" in given and not given.keys() & {"result", "error"}:
                code = _BAD_PARAMETERS if "$.params" in str(error) else _BAD_REQUEST
                self._fail(number if type(number) in (int, str) else None, code, str(error))

    def _handle(self, message: _Message) -> None:
        number, given = message.id, message.params or _Parameters()
        if number is None:
            cancellation = self._cancellations.get(str(given.request_id))
            if cancellation and message.method == "notifications/cancelled":
                cancellation.set()
        elif message.method == "initialize":
            asked = given.protocol_version
            version = asked if asked in _VERSIONS else _VERSIONS[0]
            self._send(number, result={"protocolVersion": version, **_ABOUT})
        elif message.method == "ping":
            self._send(number, result={})
        elif message.method == "tools/list":
            self._send(number, result={"tools": self._tools()})
        elif message.method == "tools/call" and len(self._cancellations) >= MAX_CALLS:
            self._fail(number, _BAD_REQUEST, f"{MAX_CALLS} calls are running. Wait for one.")
        elif message.method == "tools/call":
            cancellation = self._cancellations[str(number)] = threading.Event()
            call = (number, given, cancellation)
            threading.Thread(target=self._call, args=call, daemon=True).start()
        else:
            self._fail(number, _NO_METHOD, "Method not found")

    def _tools(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "description": spec.description,
                "inputSchema": spec.schema,
                "annotations": {"readOnlyHint": name in _READ_ONLY},
            }
            for name, spec in self._tool_set.offers.items()
        ]

    def _call(self, number: Id, given: _Parameters, cancellation: threading.Event) -> None:
        arguments, call_id = given.arguments or {}, given.meta.call_id if given.meta else ""
        result = self._tool_set.answer(given.name, arguments, cancellation.is_set, call_id)
        self._cancellations.pop(str(number), None)
        if not cancellation.is_set():
            content = [{"type": "text", "text": result.text}]
            self._send(number, result={"content": content, "isError": result.failed})

    def _fail(self, number: Id | None, code: int, cause: str) -> None:
        self._send(number, error={"code": code, "message": cause})

    def _send(self, number: Id | None, **outcome: object) -> None:
        text = json.dumps({"jsonrpc": "2.0", "id": number, **outcome}, ensure_ascii=False)
        # A file's name need not be valid Unicode, but JSON must be.
        left = text.encode(errors="replace") + b"\n"
        # Unbuffered, since Python can't exit while another thread holds a buffer.
        with self._write_lock, suppress(BrokenPipeError, ConnectionResetError):
            while left:
                left = left[os.write(self._output, left) :]


def serve(tool_set: ToolSet) -> None:
    """Serve on standard input and output, which nothing else that we run can then use."""
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    with open(incoming, "rb") as lines:
        StdioServer(tool_set, outgoing).run(lines)

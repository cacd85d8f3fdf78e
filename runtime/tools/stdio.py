"""MCP over standard input and output: the handshake, the list of tools, calls and cancellations.

Not through the SDK, which takes a second to load: the client holds a session's first request back
until its servers have answered. The tests hold this to the SDK's client.
"""

import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from ... import __version__
from ..parts import SERVER
from .toolbox import Toolbox

# The newest first. A client with a newer one is told that we lack its probe, and falls back.
_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_NOT_JSON, _BAD_REQUEST, _NO_METHOD = -32700, -32600, -32601
# The client runs calls of these side by side. It still asks before each.
_READ_ONLY = ("ctx_read", "ctx_search", "ctx_fetch")

Id = int | str


class _Parameters(Struct, rename="camel"):
    """Those that we use, of any method."""

    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None
    request_id: Id | None = None


class _Message(Struct):
    method: str
    id: Id | None = None
    params: _Parameters = field(default_factory=_Parameters)


class Server:
    def __init__(self, toolbox: Toolbox, output: int) -> None:
        self._toolbox, self._output = toolbox, output
        self._writing = threading.Lock()
        self._cancellations: dict[Id | None, threading.Event] = {}

    def run(self, lines: Iterable[bytes]) -> None:
        """Calls that still run at the end are left to die with this process, children and all."""
        for line in filter(bytes.strip, lines):
            try:
                # Through json, which takes a lone surrogate.
                given = json.loads(line)
            except (ValueError, RecursionError):
                self._refuse(None, _NOT_JSON, "Not JSON.")
                continue
            try:
                self._take(msgspec.convert(given, _Message))
            except (msgspec.ValidationError, UnicodeError) as error:
                number = given.get("id") if isinstance(given, dict) else None
                self._refuse(number, _BAD_REQUEST, str(error))

    def _take(self, message: _Message) -> None:
        number, given = message.id, message.params
        if number is None:
            cancellation = self._cancellations.get(given.request_id)
            if cancellation and message.method == "notifications/cancelled":
                cancellation.set()
        elif message.method == "initialize":
            self._send(number, result=_greeting(given.protocol_version))
        elif message.method == "ping":
            self._send(number, result={})
        elif message.method == "tools/list":
            self._send(number, result={"tools": self._tools()})
        elif message.method == "tools/call":
            cancellation = self._cancellations[number] = threading.Event()
            call = (number, given, cancellation)
            threading.Thread(target=self._call, args=call, daemon=True).start()
        else:
            self._refuse(number, _NO_METHOD, "Method not found")

    def _tools(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "description": offer.description,
                "inputSchema": offer.schema,
                "annotations": {"readOnlyHint": name in _READ_ONLY},
            }
            for name, offer in self._toolbox.offers.items()
        ]

    def _call(self, number: Id, given: _Parameters, cancellation: threading.Event) -> None:
        result = self._toolbox.answer(given.name, given.arguments or {}, cancellation.is_set)
        self._cancellations.pop(number, None)
        if not cancellation.is_set():
            content = [{"type": "text", "text": result.text}]
            self._send(number, result={"content": content, "isError": result.failed})

    def _refuse(self, number: object, code: int, cause: str) -> None:
        self._send(number, error={"code": code, "message": cause})

    def _send(self, number: object, **outcome: object) -> None:
        text = json.dumps({"jsonrpc": "2.0", "id": number, **outcome}, ensure_ascii=False)
        # A file's name need not be valid Unicode, but JSON must be.
        left = text.encode(errors="replace") + b"\n"
        # Unbuffered, since Python can't exit while another thread holds a buffer.
        with self._writing, suppress(BrokenPipeError, ConnectionResetError):
            while left:
                left = left[os.write(self._output, left) :]


def _greeting(asked: str) -> dict[str, Any]:
    return {
        "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[0],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": SERVER, "version": __version__},
    }


def serve(toolbox: Toolbox) -> None:
    """Until the input ends. Nothing else that we run can read the input or write to the output."""
    incoming, outgoing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    with open(incoming, "rb") as lines:
        Server(toolbox, outgoing).run(lines)

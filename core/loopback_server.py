"""A small HTTP server on loopback, for a scripted model to answer a real client."""

import json
import selectors
import socket
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple, Self, cast

_MAX_BODY_BYTES = 64_000_000


class Response(NamedTuple):
    content_type: str
    text: str
    status: int = 200
    headers: tuple[tuple[str, str], ...] = ()


def as_json(value: object) -> Response:
    return Response("application/json", json.dumps(value))


def as_event_stream(events: Iterable[Mapping[str, object]]) -> Response:
    lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response("text/event-stream", "".join(lines))


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:22]}"


class Server:
    """Has its address from the start, and answers with `respond` while it is `serving`."""

    def __init__(self) -> None:
        self.credentials: set[str] = set()
        """The `authorization` and `x-api-key` headers that it was sent."""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __del__(self) -> None:
        self.listener.close()

    def respond(self, path: str, body: bytes) -> Response:
        """Answer a request. One that is meant for a proxy has a URL or `host:port` as its path."""
        raise NotImplementedError

    @contextmanager
    def serving(self, listener: socket.socket | None = None) -> Iterator[Self]:
        """Answer on our own socket, or on one that listens inside a network namespace."""
        stop, stopped = socket.socketpair()
        arguments = (listener or self.listener, stopped)
        thread = threading.Thread(target=self._accept, args=arguments, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            stop.close()
            thread.join()

    def _accept(self, listener: socket.socket, stopped: socket.socket) -> None:
        with stopped, selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                with suppress(ConnectionError):
                    threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()

    def _talk(self, connection: socket.socket, address: object) -> None:
        # A client that exits resets its idle connections.
        with connection, suppress(ConnectionError):
            _Handler(connection, address, cast(Any, self))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        """Requests are recorded by their servers, not printed."""

    def _answer(self) -> None:
        server = cast(Server, self.server)
        length = self.headers.get("content-length", "0")
        if not (length.isdecimal() and len(length) < 10 and int(length) <= _MAX_BODY_BYTES):
            self.send_error(413)
            return
        body = self.rfile.read(int(length))
        sent = (self.headers.get(name) for name in ("authorization", "x-api-key"))
        server.credentials.update(filter(None, sent))
        response = server.respond(self.path, body)
        data = response.text.encode()
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", new_id("req"))
        for name, value in response.headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = do_CONNECT = _answer  # noqa: N815

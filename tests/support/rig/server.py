"""A small HTTP server on loopback, which the scripted models and the web pages build on."""

import json
import selectors
import socket
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple


class Response(NamedTuple):
    content_type: str
    text: str
    status: int = 200


def as_json(value):
    return Response("application/json", json.dumps(value))


def as_event_stream(events):
    lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response("text/event-stream", "".join(lines))


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:22]}"


class Server:
    """Has its address from the start, and answers with `respond` while a client runs."""

    def __init__(self):
        self.credentials = set()
        """The `authorization` and `x-api-key` headers that it was sent."""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __del__(self):
        self.listener.close()

    def respond(self, path, body):
        raise NotImplementedError

    @contextmanager
    def serving(self, listener=None):
        """Answer on our own socket, or on one that listens inside a network namespace."""
        stop, stopped = socket.socketpair()
        thread = threading.Thread(target=self._accept, args=(listener or self.listener, stopped))
        thread.start()
        try:
            yield self
        finally:
            stop.close()
            thread.join()

    def _accept(self, listener, stopped):
        with stopped, selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()

    def _talk(self, connection, address):
        # A client that exits resets its idle connections.
        with connection, suppress(ConnectionError):
            _Handler(connection, address, self)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        """Requests are recorded by their servers, not printed."""

    def _answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        sent = (self.headers.get(name) for name in ("authorization", "x-api-key"))
        self.server.credentials.update(filter(None, sent))
        response = self.server.respond(self.path, body)
        data = response.text.encode()
        self.send_response(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(data)))
        self.send_header("request-id", new_id("req"))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = _answer  # noqa: N815

"""The server's side of the socket that scripts/ask.py uses."""

import os
import socket
from pathlib import Path

END = b"\0"

_MAX_REQUEST_BYTES = 64_000_000  # A larger call goes through unchanged, and counts as a failure.
_READ_TIMEOUT_SECONDS = 10


def receive_request(connection: socket.socket) -> tuple[str, bytes] | None:
    """Read the project's folder and a payload. Return None if they are cut short or too long."""
    connection.settimeout(_READ_TIMEOUT_SECONDS)
    request, ends = bytearray(), 0
    while ends < 2:
        more = connection.recv(1 << 18)
        request += more
        if not more or len(request) > _MAX_REQUEST_BYTES:
            return None
        ends += more.count(END)
    folder, payload, *_ = bytes(request).split(END)
    return os.fsdecode(folder), payload


def has_listener(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(os.fsencode(address)) == 0

"""Asking `codex app-server` one question. Only Codex itself knows which hooks it would run."""

import json
import os
import select
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from ... import __version__
from ...core.paths import absolute_folders
from ...core.processes import supervised
from ...events.jsonl import ABSENT, Wire
from .locations import codex_home
from .wire import Failure

T = TypeVar("T")

TIMEOUT_SECONDS = 20
_MAX_OUTPUT_BYTES = 16_000_000
_GREETING = {"clientInfo": {"name": "ctx-stats", "version": __version__}}
# With plugins on, it fetches their catalogue as it starts.
_ARGUMENTS = ("app-server", "--config=features.plugins=false")


class NoAnswerError(Exception):
    """Codex could not be asked. The message is a clause that says why."""


class _Answer(Wire):
    id: Any = None
    method: Any = None
    result: msgspec.Raw = ABSENT
    error: Failure | None = None


def find_program() -> str | None:
    return shutil.which("codex", path=os.pathsep.join(absolute_folders(os.get_exec_path())))


def ask(method: str, params: object, shape: type[T]) -> T:
    """Start a server, return its answer to one request, and end it."""
    if not (program := find_program()):
        raise NoAnswerError("`codex` is not on the PATH")
    streams = (subprocess.PIPE, subprocess.PIPE, subprocess.DEVNULL)
    try:
        with supervised([program, *_ARGUMENTS], Path("/"), _environment(), streams) as server:
            assert server.stdin
            assert server.stdout
            with server.stdin, server.stdout:
                lines = _lines(server.stdout, time.monotonic() + TIMEOUT_SECONDS)
                _exchange(server.stdin, lines, "initialize", _GREETING)
                result = _exchange(server.stdin, lines, method, params)
        return msgspec.json.decode(result, type=shape)
    except (OSError, ValueError, RecursionError) as error:
        raise NoAnswerError("`codex app-server` gave no answer that could be read") from error


def _environment() -> dict[str, str]:
    """Return ours, with a relative CODEX_HOME made absolute: the server runs in another folder."""
    home = {"CODEX_HOME": str(codex_home())} if os.environ.get("CODEX_HOME") else {}
    return {**os.environ, **home}


def _exchange(server: IO[bytes], lines: Iterator[bytes], method: str, params: object) -> bytes:
    server.write(json.dumps({"id": method, "method": method, "params": params}).encode() + b"\n")
    server.flush()
    # A wrapper or a version manager may print lines of its own.
    for line in (each for each in lines if each.startswith(b"{")):
        answer = msgspec.json.decode(line, type=_Answer)
        if answer.id == method and answer.method is None:
            if answer.error:
                raise NoAnswerError(f"Codex refused `{method}`: {answer.error.message!s:.200}")
            return bytes(answer.result)
    raise NoAnswerError("`codex app-server` gave no answer that could be read")


def _lines(stream: IO[bytes], deadline: float) -> Iterator[bytes]:
    pending, total = bytearray(), 0
    while total < _MAX_OUTPUT_BYTES:
        left = deadline - time.monotonic()
        if left <= 0 or not select.select([stream], [], [], left)[0]:
            raise NoAnswerError(f"`codex app-server` did not answer in {TIMEOUT_SECONDS} s")
        if not (chunk := os.read(stream.fileno(), 65_536)):
            return
        total += len(chunk)
        pending += chunk
        if b"\n" in chunk:
            *whole, pending = pending.split(b"\n")
            yield from map(bytes, whole)

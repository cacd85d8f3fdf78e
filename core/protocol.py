"""The messages of the daemon's socket, one JSON object a line, and its blocking client."""

import socket
from collections.abc import Callable
from contextlib import suppress

import msgspec
from ctxstats import __version__
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.version import installed_at, version_numbers
from msgspec import Struct, field

MAX_MESSAGE_BYTES = 4_000_000
TOO_LONG = (
    f"The request is larger than the limit of {MAX_MESSAGE_BYTES // 1_000_000} MB. "
    "Name fewer things at a time."
)


class Message(Struct, tag=True):
    pass


class Hello(Message):
    """What the daemon says first. Every version must be able to read it."""

    pid: int
    version: str
    installed_at: float
    started_at: float

    def is_older_than_us(self) -> bool:
        return (version_numbers(self.version), self.installed_at) < (
            version_numbers(__version__),
            installed_at(),
        )


class CatchUp(Message):
    """Take everything that is waiting, and bring the readings up to date."""

    timeout: float = field(default=4.0, name="patience")


class Import(Message):
    places: list[bytes]
    follow: bool
    """Keep reading these folders from now on."""
    wait: bool = True


class Prune(Message):
    """Drop these sessions' older text. With none, it only finishes a prune that was cut short."""

    before: float = 0
    limit: str = ""
    """The name of the limit that set `before`, for the record."""
    sessions: list[str] = []
    runtime_sessions: list[str] | None = None
    """Those whose saved outputs go too. None leaves the runtime's data alone."""


class Forget(Message):
    sessions: list[str]
    folders: list[str]
    """Sessions that began in these before now stay out too, if their logs turn up later."""


class Rebuild(Message):
    pass


class Redact(Message):
    """Finish redacting what an earlier release stored."""


Operation = CatchUp | Import | Prune | Forget | Rebuild | Redact


class Progress(Message):
    bytes_read: int
    bytes_total: int = field(name="bytes_in_all")
    sessions_to_recompute: int = field(name="sessions_to_work_out")


class Done(Message):
    partial: bool = False
    warning: str | None = None
    count: int = 0
    """Of the files read, the texts pruned or the sessions forgotten."""
    runtime_sessions: int = 0
    """Of a prune: how many lost their saved outputs."""


class Failed(Message):
    message: str


Response = Progress | Done | Failed
OnProgress = Callable[[Progress], None]


class Changed(Message):
    """The answer to AWAIT_CHANGE: at once the first time, then after a commit or a second."""


AWAIT_CHANGE = b'{"type":"AwaitChange"}'
"""Sent in place of an operation, and again after each answer, for as long as one likes."""


def encode(message: Message) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class Connection:
    """Raises OSError if no daemon answers in time, or if it goes away."""

    def __init__(self, paths: Paths, timeout: float = 3.0) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._lines = self._socket.makefile("rb")
        try:
            if not paths.socket_folder_is_ours():
                raise FileNotFoundError(f"{paths.socket.parent} is not a folder of ours")
            self._socket.settimeout(timeout)
            self._socket.connect(str(paths.socket))
            self.hello = msgspec.json.decode(self._next_line(), type=Hello)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def perform(
        self, operation: Operation, timeout: float | None, on_progress: OnProgress | None = None
    ) -> Done:
        if len(request := encode(operation)) > MAX_MESSAGE_BYTES:
            raise UserError(TOO_LONG)
        self._socket.settimeout(timeout)
        with suppress(BrokenPipeError):  # A daemon that has hung up may have said why.
            self._socket.sendall(request)
        while True:
            answer: Response = msgspec.json.decode(self._next_line(), type=Response)
            if isinstance(answer, Done):
                return answer
            if isinstance(answer, Failed):
                raise UserError(answer.message)
            if on_progress:
                on_progress(answer)

    def await_change(self) -> None:
        self._socket.sendall(AWAIT_CHANGE + b"\n")
        if self._next_line() != encode(Changed()):
            raise ConnectionRefusedError("the daemon takes no subscribers")

    def _next_line(self) -> bytes:
        line = self._lines.readline(MAX_MESSAGE_BYTES)
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the daemon closed the connection")
        return line

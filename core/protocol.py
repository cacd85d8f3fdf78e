"""The messages of the daemon's socket, and a blocking client for it.

Each message is one line of JSON. The daemon sends `Hello`, the client sends an `Operation`, and
the daemon sends any number of `Progress` messages, then `Done` or `Failed`. Releases must
understand each other, so the names on the wire never change.
"""

import socket
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct, field

from .. import __version__
from .errors import UserError
from .install_info import installed_at
from .paths import Paths
from .stages import Stage

_MAX_MB = 4
MAX_MESSAGE_BYTES = _MAX_MB * 1_000_000
TOO_LONG = f"The request is larger than the limit of {_MAX_MB} MB. Name fewer things at a time."


class Message(Struct, tag=True):
    pass


class Hello(Message):
    """The daemon's first message on each connection. Every release must be able to read it."""

    pid: int
    version: str
    installed_at: float
    started_at: float

    def is_older_than_us(self) -> bool:
        return (_numbers(self.version), self.installed_at) < (_numbers(__version__), installed_at())


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]


class CatchUp(Message):
    """Store every waiting event, and recompute the sessions that changed."""

    timeout: float = field(default=4.0, name="patience")
    """Seconds after which the daemon answers anyway, with `Done.partial` set."""
    needs: Stage = Stage.SIGNALS
    session: str = ""
    """A session that is needed whole, whatever the stage. It goes before all others."""


class Import(Message):
    """Read the logs in these files and folders."""

    places: list[bytes]
    follow: bool  # Keep reading these folders from now on.
    wait: bool = True
    until: Stage = Stage.SIGNALS  # How far to wait.


class Prune(Message):
    """Delete these sessions' older text. With no session, only finish an interrupted prune."""

    before: float = 0
    limit: str = ""  # The name of the limit that set `before`, for the record.
    sessions: list[str] = []
    runtime_sessions: list[str] | None = None
    """The sessions whose saved outputs are deleted too. None leaves the runtime's data alone."""


class Forget(Message):
    """Delete these sessions, and never read them again."""

    sessions: list[str]
    folders: list[str]  # Sessions that began here before now are refused too, if found later.


class Rebuild(Message):
    """Recompute every session from its stored events."""


class Redact(Message):
    """Finish redacting what an earlier release stored."""


class KeepMeasurements(Message):
    """Store what `plugins measure` found."""

    measurements: list[str]  # Each is a `PluginMeasurement` as JSON.


Operation = CatchUp | Import | Prune | Forget | Rebuild | Redact | KeepMeasurements


class Progress(Message):
    bytes_read: int
    bytes_total: int = field(name="bytes_in_all")
    sessions_to_recompute: int = field(name="sessions_to_work_out")


class Done(Message):
    partial: bool = False  # Time ran out, so the store may lack the latest events.
    reached: Stage = Stage.SIGNALS  # How far the history has been read.
    warning: str | None = None
    count: int = 0  # Of files read, texts pruned or sessions forgotten.
    runtime_sessions: int = 0  # How many sessions lost their saved outputs in a prune.


class Failed(Message):
    message: str


Response = Progress | Done | Failed
OnProgress = Callable[[Progress], None]


class Changed(Message):
    """The response to AWAIT_CHANGE: at once the first time, then after a commit or a second."""


AWAIT_CHANGE = b'{"type":"AwaitChange"}'
"""A request to be told of the next commit. It may be sent again after each response."""


def encode(message: Message) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class Connection:
    """A connection to the daemon. Raises OSError if none answers in time, or if it goes away."""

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
        """Have the daemon perform the operation, and return its result. Raises UserError."""
        if len(request := encode(operation)) > MAX_MESSAGE_BYTES:
            raise UserError(TOO_LONG)
        self._socket.settimeout(timeout)
        with suppress(BrokenPipeError):  # A daemon that has hung up may have said why.
            self._socket.sendall(request)
        while True:
            response: Response = msgspec.json.decode(self._next_line(), type=Response)
            if isinstance(response, Done):
                return response
            if isinstance(response, Failed):
                raise UserError(response.message)
            if on_progress:
                on_progress(response)

    def await_change(self) -> None:
        """Block until the daemon commits a change, or for about a second."""
        self._socket.sendall(AWAIT_CHANGE + b"\n")
        if self._next_line() != encode(Changed()):
            raise ConnectionRefusedError("the daemon takes no subscribers")

    def _next_line(self) -> bytes:
        line = self._lines.readline(MAX_MESSAGE_BYTES)
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the daemon closed the connection")
        return line

"""What the runner needs of each client."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ...errors import UserError
from ..suite import Arm
from .job import Job
from .progress import Progress


class Launch(Struct):
    command: list[str]
    env: dict[str, str]


class Client(Protocol):
    def version(self) -> str: ...

    def check(self, arm: Arm) -> None: ...

    def prepare(self, job: Job) -> Launch:
        """Write the run's configuration. The command takes its prompt on standard input."""

    def see(self, data: bytes, progress: Progress) -> None:
        """Take in one line of its output."""

    def logs(self, job: Job, sessions: list[str]) -> list[Path]:
        """Files and folders that hold these sessions, and any that they started."""

    def plugin_ran(self, job: Job, attempts: list[Progress]) -> bool | None: ...


@contextmanager
def about(arm: Arm, key: str) -> Iterator[None]:
    """Name the suite's key in an error."""
    try:
        yield
    except UserError as error:
        raise UserError(f"`{key}` of the arm `{arm.name}`: {error}") from error

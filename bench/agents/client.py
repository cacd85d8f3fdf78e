"""What the runner needs of each client."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from ctxstats.bench.agents.job import Job
from ctxstats.bench.agents.progress import Progress
from ctxstats.bench.suite import Arm
from ctxstats.core.errors import UserError
from msgspec import Struct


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


class ArmError(UserError):
    """Each caller names the key in its user's terms: a suite's line, or an option."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@contextmanager
def about(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise ArmError(key, str(error)) from error

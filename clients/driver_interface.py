"""The interface between the benchmark runner and each client's driver.

A driver turns a `ClientJob` into a command, and reads that command's output into a `RunProgress`.
The output only tells how the run is going: a benchmark's amounts come from the client's log.
"""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

import msgspec
from msgspec import Struct

T = TypeVar("T")


class ClientJob(Struct, kw_only=True):
    """One attempt, as its driver needs it."""

    model: str
    allowed_tools: list[str]
    folder: Path
    """Where the client works."""
    scratch: Path
    """A folder for the run's configuration and logs. Its attempts share it."""
    plugin_data: Path
    """A folder for the arm's own state, which the client must be able to write."""
    user_env: dict[str, str]
    run_env: dict[str, str]
    arm_env: dict[str, str]
    """The three layers of the client's environment. A later one wins."""
    placeholders: dict[str, str]
    """The values for `fill_in` to put in the arm's settings."""
    guidance: str | None
    plugin_dir: str | None
    settings_file: str | None
    servers: dict[str, Any]
    """The arm's MCP servers, as in a file's `mcpServers`."""
    max_cost: float | None
    resume: str | None
    system_prompt: str | None


class Additions(Struct):
    """What our recorder and runtime add to a client that runs our hooks."""

    recorder_hooks: Mapping[str, Mapping[str, Any]] = {}
    """A handler for each hook event."""
    settings: dict[str, Any] = {}
    servers: dict[str, Any] = {}
    allowed_tools: list[str] = []


class Launch(Struct):
    """A command that takes its prompt on standard input."""

    command: list[str]
    env: dict[str, str]


class ExternalFailure(StrEnum):
    """Why a run failed through no fault of its arm."""

    LOGIN = "login"
    RATE_LIMIT = "rate_limit"
    OVERLOAD = "overload"
    NETWORK = "network"
    CLIENT = "client"


# Left alone, Claude Code retries a bad key for minutes, and Codex waits for a network for ever.
_RETRY_SECONDS = 3
_RETRY_SECONDS_AFTER_REPLY = 300

_FAILURE_PATTERNS = {
    ExternalFailure.LOGIN: r"\b40[123]\b|authentication_|billing_|logged in|log ?in again|sign in"
    r"|credential|api.key|credit balance|refresh token|missing environment variable",
    ExternalFailure.RATE_LIMIT: r"\b429\b|rate.limit|usage.limit|hit your .{0,80}limit|quota",
    ExternalFailure.OVERLOAD: r"\b5\d\d\b|overloaded|server.error|at capacity|high demand",
    ExternalFailure.NETWORK: r"connect|network|timed out|error sending request",
}
_ADDRESS_OR_COUNT = re.compile(r"\w{1,20}://\S+|^Reconnecting\.\.\.|\d[\d,.]{0,20} tokens")


def classify_failure(message: str, status: int | None = None) -> ExternalFailure | None:
    """Classify an error by its HTTP status where the client gives one, and else by its words."""
    for text in (str(status or ""), _ADDRESS_OR_COUNT.sub("", message)):
        for failure, pattern in _FAILURE_PATTERNS.items():
            if re.search(pattern, text, re.IGNORECASE):
                return failure
    return None


@dataclass
class RunProgress:
    """What a client has printed so far, and whether it is still worth waiting for."""

    session_id: str | None = None
    answer: str = ""
    model: str = ""
    usd: float | None = None
    """The client's own figure for the cost, for a run that leaves no log."""
    replied: bool = False
    finished: bool = False
    """Whether the client reported how the turn ended."""
    out_of_budget: bool = False
    must_stop: bool = False
    failure: ExternalFailure | None = None
    message: str = ""
    """The text of the last failure, until a reply follows it."""
    called: set[str] = field(default_factory=set)
    """The MCP tools, skills and agents that were called, by the client's names."""
    hook_runs: Counter[str] = field(default_factory=Counter)
    """How many hooks ran for each event, without those that crashed."""
    retries: list[float] = field(default_factory=list)

    def reply(self) -> None:
        self.replied, self.failure, self.message, self.retries = True, None, "", []

    def retry(self, failure: ExternalFailure | None, message: str) -> None:
        self.fail(failure, message)
        self.retries.append(time.monotonic())

    def fail(self, failure: ExternalFailure | None, message: str) -> None:
        self.failure, self.message = failure, message

    @property
    def is_hopeless(self) -> bool:
        """Whether to stop waiting. A run that has replied, and so cost money, gets longer."""
        # The first retry may only be renewing a token.
        if self.must_stop or self.failure is None or len(self.retries) < 2:
            return self.must_stop
        allowed = _RETRY_SECONDS_AFTER_REPLY if self.replied else _RETRY_SECONDS
        at_once = self.failure is ExternalFailure.LOGIN and not self.replied
        return at_once or self.retries[-1] - self.retries[0] >= allowed


class OutputReader:
    """Reads a client's JSON Lines as the file grows."""

    def __init__(self, file: Path, read_line: Callable[[bytes, RunProgress], None]) -> None:
        self._file, self._read_line = file, read_line
        self._offset = 0
        self._progress = RunProgress()

    def read(self) -> RunProgress:
        with self._file.open("rb") as lines:
            lines.seek(self._offset)
            for line in lines:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    self._read_line(line, self._progress)
        return self._progress


class Driver(Protocol):
    """The names that a client's `driver` module defines. Each raises UserError for a bad set-up."""

    SESSION_VARIABLES: str
    """A pattern for the variables that the client sets for its commands. A run inherits none."""

    def version(self) -> str: ...

    def check_plugin(self, folder: Path) -> None: ...

    def check_settings(self, file: Path) -> None: ...

    def prepare(self, job: ClientJob, additions: Additions) -> Launch:
        """Write the run's configuration, and return the command that uses it."""

    def read_output(self, data: bytes, progress: RunProgress) -> None:
        """Update `progress` from one line of the command's output."""

    def logs(self, job: ClientJob, sessions: list[str]) -> list[Path]:
        """Return the files and folders that hold these sessions, and any that they started."""

    def plugin_ran(
        self, job: ClientJob, attempts: list[RunProgress], runtime_events: list[str]
    ) -> bool | None:
        """Return whether anything that the arm brings was used, or None if nothing could show."""


def decode_output(data: bytes, shape: type[T]) -> T | None:
    """Decode one line of output, or return None if it has another shape."""
    # Not msgspec's decoder, which refuses a lone surrogate in a reply.
    with suppress(ValueError, RecursionError):
        return msgspec.convert(json.loads(data.decode(errors="replace")), shape)
    return None


def fill_in(table: dict[str, Any], placeholders: dict[str, str]) -> dict[str, Any]:
    """Return decoded JSON or TOML with each placeholder's value in place of its `${NAME}`."""

    def fill(value: object) -> object:
        if isinstance(value, dict):
            return {key: fill(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [fill(inner) for inner in value]
        if isinstance(value, str):
            return re.sub(r"\$\{(\w+)\}", lambda found: placeholders.get(found[1], found[0]), value)
        return value

    return cast(dict[str, Any], fill(table))

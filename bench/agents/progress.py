"""What a client has printed so far, and whether it is still worth waiting for."""

import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ctxstats.bench.agents.job import Outside

# Left alone, Claude Code retries a bad key for minutes, and Codex waits for a network for ever.
_PATIENCE_SECONDS = 3
_PATIENCE_ONCE_PAID = 300

_SIGNS = {
    Outside.LOGIN: r"\b40[123]\b|authentication_|billing_|logged in|log ?in again|sign in"
    r"|credential|api.key|credit balance|refresh token|missing environment variable",
    Outside.RATE_LIMIT: r"\b429\b|rate.limit|usage.limit|hit your .{0,80}limit|quota",
    Outside.OVERLOAD: r"\b5\d\d\b|overloaded|server.error|at capacity|high demand",
    Outside.NETWORK: r"connect|network|timed out|error sending request",
}
_ADDRESS_OR_COUNT = re.compile(r"\w{1,20}://\S+|^Reconnecting\.\.\.|\d[\d,.]{0,20} tokens")


def failure_of(message: str, status: int | None = None) -> Outside | None:
    """By the HTTP status where the client gives one, and else by its words."""
    for text in (str(status or ""), _ADDRESS_OR_COUNT.sub("", message)):
        for failure, sign in _SIGNS.items():
            if re.search(sign, text, re.IGNORECASE):
                return failure
    return None


@dataclass
class Progress:
    session_id: str | None = None
    answer: str = ""
    model: str = ""
    usd: float | None = None
    """Claude Code's own figure, for a run that leaves no log."""
    replied: bool = False
    finished: bool = False
    """The client gave its own account of how the turn ended."""
    out_of_budget: bool = False
    doomed: bool = False
    failure: Outside | None = None
    message: str = ""
    """Of the failure that no reply has followed yet."""
    called: set[str] = field(default_factory=set)
    """MCP tools, skills and agents, by the client's names."""
    hook_runs: Counter[str] = field(default_factory=Counter)
    """By event, less those that broke."""
    retries: list[float] = field(default_factory=list)

    def reply(self) -> None:
        self.replied, self.failure, self.message, self.retries = True, None, "", []

    def retry(self, failure: Outside | None, message: str) -> None:
        self.fail(failure, message)
        self.retries.append(time.monotonic())

    def fail(self, failure: Outside | None, message: str) -> None:
        self.failure, self.message = failure, message

    @property
    def is_hopeless(self) -> bool:
        """The first retry may renew a token. Work that is paid for is given longer."""
        if self.doomed or self.failure is None or len(self.retries) < 2:
            return self.doomed
        patience = _PATIENCE_ONCE_PAID if self.replied else _PATIENCE_SECONDS
        at_once = self.failure is Outside.LOGIN and not self.replied
        return at_once or self.retries[-1] - self.retries[0] >= patience


class Follower:
    """Reads a client's JSON Lines as the file grows."""

    def __init__(self, file: Path, see: Callable[[bytes, Progress], None]) -> None:
        self._file, self._see = file, see
        self._offset = 0
        self._progress = Progress()

    def read(self) -> Progress:
        with self._file.open("rb") as lines:
            lines.seek(self._offset)
            for line in lines:
                if line.endswith(b"\n"):
                    self._offset += len(line)
                    self._see(line, self._progress)
        return self._progress

"""What `plugins measure` found that one plugin adds, when it ran with no other."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from ..events.moments import Moment

if TYPE_CHECKING:
    from ..events.inventory import Hook

_CALL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolBatch")


class Delay(Struct, frozen=True):
    """Added milliseconds, with their 95% interval."""

    ms: float
    low_ms: float
    high_ms: float


class PluginMeasurement(Struct, kw_only=True):
    name: str
    version: str
    revision: str
    """See `Extension.revision`."""
    at: float
    client_version: str = ""
    tokens_per_request: int | None = None
    """What it adds to a session's first request, and so to every later one."""
    deferred_tokens: int | None = None
    """What its tools' schemas would add beyond that, if the model loaded them all."""
    call_tokens: dict[str, int] = {}
    """What its hooks add before and after one call together, for each tool that gets any."""
    injected_tokens: dict[Moment, int] = {}
    """What its hooks add each time that they run."""
    delays: dict[Moment, Delay] = {}
    """At a start, a prompt and a stop."""
    server_start_ms: float | None = None
    """The wait for its MCP servers in one cold start. An interactive session goes on meanwhile."""
    call_delays: dict[str, Delay] = {}
    """Before and after one call together, for each tool that was tried and that its hooks cover."""
    delay_per_call: Delay | None = None
    """For the most common tool that its hooks cover, or for Bash if it has no hook on calls."""
    problem: str | None = None
    """Why a figure is missing or doubtful: it hung, crashed or wanted the network."""

    @property
    def soundness(self) -> int:
        """How well it went: 0 if a main figure is missing, 1 if it has a problem, or else 2."""
        if self.tokens_per_request is None or self.delay_per_call is None:
            return 0
        return 1 if self.problem else 2


def call_hooks(hooks: Iterable["Hook"]) -> list["Hook"]:
    """Return the hooks that a successful call may wait for."""
    return [hook for hook in hooks if hook.event in _CALL_EVENTS]

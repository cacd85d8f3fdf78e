"""What `watch` is handed: the state of things at one moment, and a way to look closer."""

from typing import TYPE_CHECKING, Protocol

from ctxstats.signals.report import Finding, Report
from ctxstats.signals.usage_limits import Limit
from msgspec import Struct

if TYPE_CHECKING:
    from ctxstats.signals.answers import Hit
    from ctxstats.signals.declare import Signal
    from ctxstats.views.explain_screen import Explained


class CallSeen(Struct, frozen=True, kw_only=True):
    id: str
    at: float
    tool: str
    text: str | None
    """One line of what it asks for. None if no text is kept."""
    by_subagent: bool
    outcome: str | None
    """None until it has a result."""
    duration_ms: float | None
    result_tokens: int | None


class FindingSeen(Struct, frozen=True):
    key: str
    """Stays the same while the finding's figures grow."""
    at: float
    finding: Finding


class Watched(Struct, frozen=True, kw_only=True):
    report: Report
    short_id: str
    running: bool
    calls: list[CallSeen]
    """The latest ones, oldest first."""
    findings: list[FindingSeen]
    in_flight: CallSeen | None
    usd_per_hour: float | None

    @property
    def id(self) -> str:
        return self.report.session.id


class Board(Struct, frozen=True, kw_only=True):
    now: float
    sessions: list[Watched] = []
    """Those that run, in the order that they began, then a few that ran last."""
    limits: list[Limit] = []
    recording: bool = False
    """Whether `install` has been run."""
    connected: bool = True
    problem: str | None = None
    """Why the store could not be read. The rest is then as it last was."""


class Archive(Protocol):
    """The screen calls these in threads. They raise UserError for what they can't find."""

    def text(self, session: str, key: str) -> str | None: ...

    def explain(self, session: str, signal: "Signal") -> "Explained": ...

    def search(self, text: str) -> "tuple[list[Hit], str | None]":
        """Return the hits, and a note on the pruned text that was not searched."""

    def short_id(self, session: str) -> str: ...

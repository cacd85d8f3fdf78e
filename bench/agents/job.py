"""What a client is asked to do, and what came of it."""

from enum import StrEnum
from pathlib import Path

from ctxstats.bench.suite import Arm
from ctxstats.core.paths import Paths
from ctxstats.events.reports import Lines
from ctxstats.signals.declare import Analysis
from ctxstats.signals.report import Report
from msgspec import Struct


class Job(Struct, kw_only=True):
    agent: str
    model: str
    prompt: str
    allowed_tools: list[str]
    arm: Arm
    folder: Path
    """Where the client works."""
    scratch: Path
    """This run's own, outside `folder` and the results. Its attempts share it."""
    run_id: str
    timeout: float
    max_cost: float | None = None
    """Of this attempt. Only Claude Code can stop at it."""
    resume: str | None = None
    """The session of an earlier attempt."""
    tags: dict[str, str] = {}
    system_prompt: str | None = None
    """With one, Claude Code only answers: it has no tool, hook, server or skill, and no log."""
    task: str = ""
    relevant_files: tuple[str, ...] = ()
    relevant_lines: tuple[Lines, ...] = ()

    @property
    def paths(self) -> Paths:
        """Of the run's own recorder."""
        return Paths(self.scratch / "state", self.scratch / "state")

    @property
    def plugin_data(self) -> Path:
        """An empty folder for the arm's own state."""
        return self.scratch / "data"

    @property
    def temporary(self) -> Path:
        return self.scratch / "tmp"


class Outside(StrEnum):
    """Why a run failed through no fault of its arm."""

    LOGIN = "login"
    RATE_LIMIT = "rate_limit"
    OVERLOAD = "overload"
    NETWORK = "network"
    CLIENT = "client"


class Attempt(Struct, kw_only=True):
    session_id: str | None = None
    """None if the client never began one."""
    exit_status: int | None = None
    """None if we ended it."""
    timed_out: bool = False
    out_of_budget: bool = False
    """It was stopped at `max_cost`, so it says nothing about its arm."""
    outside_failure: Outside | None = None
    message: str = ""
    """What the client said was wrong, redacted."""
    answer: str = ""
    """The final reply."""
    seconds: float = 0


class Recording(Struct, kw_only=True):
    analyses: list[Analysis]
    """One for each session, the attempts' first, then any that the arm's plugin started."""
    reports: list[Report]
    plugin_ran: bool | None
    """None where the arm has nothing that could be seen to run."""

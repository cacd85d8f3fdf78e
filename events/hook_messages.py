"""What a hook asks the runtime, and what it may answer, in no client's words."""

from enum import StrEnum
from typing import Literal

from ctxstats.events.reports import AnyReport
from ctxstats.events.types import MAIN
from msgspec import Struct


class HookPoint(StrEnum):
    STARTED = "started"
    """Afresh, or after a clear."""
    RESUMED = "resumed"
    PROMPTED = "prompted"
    BEFORE_CALL = "before_call"
    AFTER_CALL = "after_call"
    CALL_FAILED = "call_failed"
    COMPACTING = "compacting"
    COMPACTED = "compacted"
    ENDED = "ended"


class RawPlanStep(Struct, frozen=True):
    text: str = ""
    status: str = ""
    """`pending`, `in_progress`, `completed` or `deleted`. Empty if the call does not say."""
    task: str = ""
    """The client's id for it, where it has one."""


class RawPlan(Struct, frozen=True):
    """What one call did to the agent's plan, in the agent's own words: not yet redacted."""

    how: Literal["replace", "add", "update"]
    steps: tuple[RawPlanStep, ...] = ()
    markdown: str = ""
    """A plan that was written as prose, in place of steps."""


class HookRequest(Struct, frozen=True, kw_only=True):
    moment: HookPoint
    session: str
    cwd: str
    transcript: str = ""
    agent: str = MAIN
    agent_type: str = ""
    mode: str = ""
    """The client's permission mode, where it says."""
    prompt: str = ""
    tool: str = ""
    call: str = ""
    command: str = ""
    """Of a shell call."""
    writes: str = ""
    """The absolute path that a file tool would write."""
    reads: str = ""
    url: str = ""
    output: str = ""
    """A shell call's whole output, or its error."""
    interrupted: bool = False
    """A person stopped the call, so it did not fail by itself."""
    in_background: bool = False
    """The command was only started."""
    plan: RawPlan | None = None


class HookResponse(Struct, frozen=True, kw_only=True):
    """There is no way to allow a call: the runtime never widens what the agent may do."""

    context: str = ""
    """Added to what the model sees."""
    output: str | None = None
    """In place of a shell call's own."""
    denial: str = ""
    """Stops the call, with this as the reason."""
    reports: tuple[AnyReport, ...] = ()
    """For the recorder."""

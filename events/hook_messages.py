"""A hook's request to the runtime, and the runtime's response, in no client's own terms."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from .reports import AnyReport
from .types import MAIN


class HookPoint(StrEnum):
    """The point in a session at which a hook runs."""

    STARTED = "started"
    """A new session, or one that was cleared."""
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
    """What a hook tells the runtime. The fields that don't apply at its point are empty."""

    point: HookPoint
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
    """The command of a shell call."""
    writes: str = ""
    """The absolute path that a file tool would write."""
    reads: str = ""
    url: str = ""
    output: str = ""
    """A shell call's whole output, or its error."""
    interrupted: bool = False
    """Whether a person stopped the call, so that it did not fail by itself."""
    plan: RawPlan | None = None


class HookResponse(Struct, frozen=True, kw_only=True):
    """What the runtime wants done. It can't allow a call: it never widens what the agent may do."""

    context: str = ""
    """Text to add to what the model sees."""
    output: str | None = None
    """Text to show in place of a shell call's own output."""
    denial: str = ""
    """If set, the call is stopped with this as the reason."""
    reports: tuple[AnyReport, ...] = ()

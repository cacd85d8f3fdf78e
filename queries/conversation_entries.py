"""The steps of a conversation, as every view of it is given them."""

from enum import StrEnum
from typing import Any

from msgspec import Struct

from ..events import types as ev
from ..signals.records import Call


class Kind(StrEnum):
    PROMPT = "prompt"
    REPLY = "reply"
    THINKING = "thinking"
    CALL = "call"
    AGENT = "agent"
    """The head of a subagent that no known call started."""
    BRIEF = "brief"
    """What a subagent was asked."""
    NOTICE = "notice"
    """The report of a background task."""
    COMPACTION = "compaction"
    HOOK = "hook"
    """Text that a hook added or, with an outcome, a hook that failed."""
    INTERRUPT = "interrupt"
    ERROR = "error"


class Entry(Struct, eq=False, gc=False):
    """One step of a conversation. Of its dollars, only `cost_usd` adds up across entries."""

    id: str
    """It stays the same as the session grows."""
    kind: Kind
    at: float
    agent: str
    position: int
    source: Any
    """The event or `Call` that it stands for."""
    key: str = ""
    """The key of its stored text."""
    request: str | None = None
    """The request that wrote it."""
    name: str = ""
    """A call's tool, a hook's event, a compaction's trigger, an error's status."""
    outcome: str | None = None
    duration_ms: float | None = None
    tokens: int | None = None
    """The size of its text, or of a call's result. For a compaction, the context's before it."""
    tokens_after: int | None = None
    plugin: str = ""
    """The plugin whose hook added it, refused it or rewrote it, where that is known."""
    hook_action: str | None = None
    """What a hook did to a call: `refused`, `redirected` or `rewrote`."""
    is_billed: bool = False
    """Whether its request's cost stands here. It stands at one entry of each request."""
    cost_usd: float | None = None
    carry_usd: float | None = None
    """The part of later requests' costs that paid for sending its result again."""
    agent_type: str | None = None
    """With `agent_usd`, at an entry under which a subagent nests."""
    agent_usd: float | None = None
    """The sum of `cost_usd` over all that nests under it."""
    depth: int = 0
    parent: str | None = None
    is_rewound: bool = False
    is_copied: bool = False
    """Whether a fork copied it from another session, which bears its cost."""
    end: int = 0
    """The position of its agent's next entry. Thinking may span the lines up to there."""
    is_kept: bool = True
    """False where the user had text turned off, or has pruned it. The log is then not read."""


def call_entry(call: Call, tokens: int | None, carry_usd: float | None) -> Entry:
    output, position = call.output, -1 if call.position is None else call.position
    entry = Entry(f"call:{call.id}", Kind.CALL, call.at, call.agent, position, call)
    entry.key, entry.request = f"command:{call.id}", call.use.request if call.use else None
    entry.name, entry.outcome, entry.carry_usd = call.input.tool, call.outcome, carry_usd
    if output:
        entry.tokens = output.tokens if tokens is None else tokens
        entry.duration_ms = call.duration_ms
        if entry.duration_ms is None and not call.task:
            entry.duration_ms = call.elapsed_ms
        entry.plugin = call.decided_by or output.hook_plugin
        if call.outcome is not output.outcome:
            entry.hook_action, entry.outcome = "rewrote", output.outcome
        elif output.by_hook:
            is_redirect = output.outcome is ev.Outcome.SUBSTITUTED
            entry.hook_action = "redirected" if is_redirect else "refused"
    return entry

"""Which of two tellings counts.

A later line can correct an earlier one. And a thread's stream, which tells less than its rollout
and shares no ids with it, only stands in until that is read.
"""

from typing import TypeVar

from ctxstats.events.types import AnyEvent, Client, Event, Whereabouts
from msgspec.structs import replace

E = TypeVar("E", bound=Event)

STREAM = "stream:"
"""How the id of every event from a stream begins."""

ROLLOUT = "rollout"
"""The id of the whereabouts from a thread's own rollout."""


def corrected(event: E, **changes: object) -> E:
    """One byte earlier, so that it supersedes the first telling in any order of arrival."""
    return replace(event, position=event.position - 1, **changes)


def is_stand_in(event: AnyEvent) -> bool:
    return event.id.startswith(STREAM)


def ends_stand_ins(event: AnyEvent) -> bool:
    """Once a session has this event, those that stand in must not count."""
    return isinstance(event, Whereabouts) and (event.client, event.id) == (Client.CODEX, ROLLOUT)

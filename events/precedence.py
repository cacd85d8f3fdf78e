"""Which event counts when several sources report the same thing. These values are stored.

Of two events with one type and id, the lower position wins (`Event.supersedes`). So a later line
can correct an earlier one, and a client's own log wins over its host app's copy. A client's output
stream shares no ids with its full log: its events are provisional, and count until that is read.
"""

from typing import TypeVar

from msgspec.structs import replace

from .types import AnyEvent, Event, SessionMetadata

E = TypeVar("E", bound=Event)

APP_POSITION = 4 << 48
"""The offset added to positions in a host app's files. It is above every `LogRank`."""

PROVISIONAL_PREFIX = "stream:"
"""The start of every provisional event's id."""

FULL_LOG_ID = "rollout"
"""The id of the `SessionMetadata` that marks a full log, which replaces provisional events."""


def corrected(event: E, **changes: object) -> E:
    """Return a changed copy, placed one byte earlier so that it wins in any order of arrival."""
    return replace(event, position=event.position - 1, **changes)


def is_provisional(event: AnyEvent) -> bool:
    return event.id.startswith(PROVISIONAL_PREFIX)


def is_full_log(event: AnyEvent) -> bool:
    """Return whether this event shows that the session's provisional events no longer count."""
    return event.id == FULL_LOG_ID and isinstance(event, SessionMetadata)

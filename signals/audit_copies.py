"""Finds the events of a Cowork audit log that the session's transcript has too.

Most share their id with the transcript's event, which then supersedes them. These are the rest.
"""

from collections.abc import Collection, Hashable

from ctxstats.events.precedence import APP_POSITION
from ctxstats.events.types import AnyEvent, ApiError, Compacted, Context, Prompt, Reply


def audit_copies(events: Collection[AnyEvent]) -> list[AnyEvent]:
    told = {_subject(event) for event in events if event.position < APP_POSITION} - {None}
    return [each for each in events if each.position >= APP_POSITION and _subject(each) in told]


def _subject(event: AnyEvent) -> Hashable:
    """Return what both tellings share: a message's id, a prompt's words, or only the kind."""
    if isinstance(event, Reply):
        return Reply, event.request.partition("@")[0]
    if isinstance(event, Prompt):
        return Prompt, event.text
    return type(event) if isinstance(event, Context | Compacted | ApiError) else None

"""The records that leave a machine. A destination sees these values and nothing else.

The ledger keeps a hash of each record's JSON, so renaming a field resends every session.
"""

from msgspec import Struct

from ..sharing.steps import SharedStep
from ..sharing.summary import SharedSession
from ..sharing.usage_rows import SharedGap, SharedToolUsage, SharedUsage
from ..signals.report import Effort

LAST_VERSION = 2**53 - 1
"""A tombstone's version: higher than any other, and still exact as a JSON number."""


class Timeline(Struct):
    steps: list[SharedStep]


class SessionRecord(Struct, kw_only=True, tag="session"):
    """One version of one session's shareable numbers. Only `session` stays the same in the next."""

    session: str  # Its key, 32 hex digits.
    version: int  # The highest wins. The same version always has the same content.
    machine: str  # This and the project are each a hash, or the user's label.
    project: str | None
    summary: SharedSession
    usage: list[SharedUsage] = []
    gaps: list[SharedGap] = []
    tools: list[SharedToolUsage] = []
    effort: Effort | None = None
    shows: list[str] = []  # The public plugins seen, directly or through a hook or MCP server.
    own_model_tokens: float = 0  # What plugins spent on their own models.
    own_model_usd: float | None = 0  # None if some of that has no price.
    floors: list[str] = []  # The signals whose value is only a lower bound, and so is not pooled.
    pack_strategy: str | None = None
    timeline: Timeline | None = None  # Only for a destination that wants it.


class Tombstone(Struct, kw_only=True, tag="tombstone"):
    """A record that deletes a forgotten session. No later version can replace it."""

    session: str
    version: int = LAST_VERSION


Record = SessionRecord | Tombstone

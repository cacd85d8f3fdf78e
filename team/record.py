"""All that leaves a machine. A destination sees these values and nothing else."""

from ctxstats.sharing.steps import SharedStep
from ctxstats.sharing.summary import SharedSession
from ctxstats.sharing.usage_rows import SharedGap, SharedToolUsage, SharedUsage
from ctxstats.signals.report import Effort
from msgspec import Struct

LAST_VERSION = 2**53 - 1
"""Later than any other, and still exact as a JSON number."""


class Timeline(Struct):
    """A session step by step."""

    steps: list[SharedStep]


class SessionRecord(Struct, kw_only=True, tag="session"):
    session: str
    """32 hex digits. It alone is the key: any other field may differ in the next version."""
    version: int
    """The highest wins. The same version always has the same content."""
    machine: str
    project: str | None
    """Each is a hash, or the user's label."""
    summary: SharedSession
    usage: list[SharedUsage] = []
    gaps: list[SharedGap] = []
    tools: list[SharedToolUsage] = []
    effort: Effort | None = None
    shows: list[str] = []
    """The public plugins that show in it, by themselves or by a hook or server."""
    own_model_tokens: float = 0
    own_model_usd: float | None = 0
    """What plugins spent on their own models. None if some of it has no price."""
    floors: list[str] = []
    """The shared signals whose value is only a lower bound, and so is not pooled."""
    pack_strategy: str | None = None
    """Only if a pack was built."""
    timeline: Timeline | None = None
    """Only for a destination that wants it."""


class Tombstone(Struct, kw_only=True, tag="tombstone"):
    """A forgotten session. Forgetting is for good, so nothing replaces it."""

    session: str
    version: int = LAST_VERSION


Record = SessionRecord | Tombstone

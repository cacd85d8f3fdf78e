"""The runtime's parts, and the names by which the client and the recorder know it."""

from enum import StrEnum

PLUGIN = "ctx-stats-runtime"
"""In reports, in its profile and on its bill."""

SERVER = "ctx"
"""Short, since it is part of each tool's name in every request."""


class Part(StrEnum):
    DIGESTS = "digests"
    TOOLS = "tools"
    ROUTING = "routing"
    SNAPSHOTS = "snapshots"
    TERSE = "terse"


DEFAULT_PARTS = frozenset({Part.DIGESTS, Part.TOOLS, Part.ROUTING, Part.SNAPSHOTS})

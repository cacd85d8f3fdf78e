"""A session as a replay needs it: each request's size, time and price, and what it held."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Literal

from msgspec import Struct, msgpack

from .prices import RateCard

BY_RULE = -1
"""In place of a read: nothing was changed, so the cache's rules say what the request read."""
NO_EXPIRY = 0
"""In place of a lifetime, for a provider that caches by itself and states none."""

TextKind = Literal["plugin", "server", "skill", "agent", "memory", "hook", "tool", "digest"]


class Tariff(Struct, frozen=True, array_like=True):
    """A model's prices on one day."""

    model: str
    day: int
    """In days since 1970."""
    card: RateCard


class Summary(Struct, array_like=True):
    """A compaction that took place before a turn, and what it led to."""

    is_automatic: bool
    tokens: int
    restored: int
    """What else the client put back, such as the latest files."""
    newest: int
    """The exchange that came just before it, and was kept word for word."""
    estimate_of_newest: int
    """What the client took that exchange's size to be, or 0."""
    reread: int
    reread_requests: int
    request: "Turn | None"
    """The request that wrote it, if that was logged."""


class Turn(Struct, array_like=True, omit_defaults=True, gc=False):
    at: float
    pause: int
    """The seconds since the thread's last request was sent."""
    size: int
    output: int
    uncached: int
    """The tokens at its end that it did not leave in the cache."""
    tariff: int
    lifetime: int
    """Of what it wrote to the cache, in seconds."""
    read: int = BY_RULE
    """What it still found in the cache, if it was the first, followed a change or came too late."""
    unexpired: int | None = None
    """If the cache had expired: what it would have read otherwise."""
    is_prompted: bool = False
    is_copy: bool = False
    summary: Summary | None = None


class Text(Struct, array_like=True, gc=False):
    """All of a thread's text of one kind and name.

    `hook` is injected text that may be any plugin's. `digest` is the part of a tool's results that
    the runtime shortens, and so is in that `tool` too.
    """

    kind: TextKind
    name: str
    plugin: str
    """The plugin that brings it, if one does."""
    is_shared: bool
    """Whether it lies in the prefix that sessions share, as the schemas of tools do."""
    steps: list[tuple[int, int]]
    """Each turn at which its size changed, and by how much."""
    billed: int
    """Its tokens, summed over the turns that sent it."""
    packed_entries: bytes = b""

    @property
    def entries(self) -> Mapping[str, float]:
        """For a list of skills or agents, which has no name: the share that each one takes."""
        return _unpacked(self.packed_entries)


def pack_entries(shares: Mapping[str, float]) -> bytes:
    """Pack a list's entries. Most sessions have the same few lists, which are unpacked once."""
    return msgpack.encode(shares) if shares else b""


@lru_cache(maxsize=8_192)
def _unpacked(packed: bytes) -> Mapping[str, float]:
    return msgpack.decode(packed, type=dict[str, float]) if packed else {}


class Thread(Struct, array_like=True):
    """One agent's requests."""

    agent_type: str | None
    """None for the main thread."""
    shared: int
    """The size of the prefix that sessions share: the tools and the system prompt."""
    opening: int
    """The size of all start-up text. Both are 0 if the log begins mid-conversation."""
    first_prompt: int
    """The estimated size of what was typed in the first request."""
    turns: list[Turn]
    texts: list[Text]


class Trace(Struct, array_like=True):
    tariffs: list[Tariff]
    threads: list[Thread]
    fixed: list[tuple[float, float]]
    """The time and dollars of what is not replayed: fees, side requests and unlogged costs."""
    uses: list[tuple[TextKind, str, str, int]]
    """How often each server, skill and agent was used: its kind, name, plugin and the count.

    A plugin is listed itself if it has hooks, which work without being called.
    """

"""What a replay does differently from the recording."""

from enum import IntEnum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..events.changes import LIFETIMES, Change, Lever, as_logged
from ..signals.trace import Text, TextKind

EVERY_TOOL = "all"
REMOVED: dict[Lever, TextKind] = {
    Lever.NO_PLUGIN: "plugin",
    Lever.NO_SERVER: "server",
    Lever.NO_SKILL: "skill",
    Lever.NO_AGENT: "agent",
    Lever.NO_MEMORY: "memory",
}
REMOVERS = {kind: lever for lever, kind in REMOVED.items()}


class Cut(NamedTuple):
    """A share of some text is left out."""

    kind: TextKind
    name: str
    share: float = 1

    @property
    def is_of_results(self) -> bool:
        return self.kind in ("tool", "digest")

    def share_of(self, text: Text) -> float:
        """Return how much of a text it takes out."""
        if self.kind == "plugin":
            return self.share * (text.plugin == self.name)
        if self.kind != text.kind:
            return 0
        if text.packed_entries:
            return self.share * text.entries.get(self.name, 0)
        return self.share * (
            self.name == text.name or (self.is_of_results and self.name == EVERY_TOOL)
        )


class Overhead(NamedTuple):
    """The tokens that an output saver adds."""

    name: str
    at_start: int
    per_call: tuple[tuple[str, int], ...] = ()


class Doubt(IntEnum):
    """An assumption that a range allows for, by replaying with it wrong in either direction."""

    COMPACTION_SIZES = auto()
    TRIGGER = auto()
    """The client decides on a compaction by its own estimate of the newest text."""
    PAUSES = auto()
    """When a request was sent, what else would have broken the cache, and what others kept."""
    TEXT_SIZES = auto()
    OWNERS = auto()
    """Injected text of no known owner may be the plugin's."""
    SHRINKING = auto()
    """A saver may save nothing."""
    TOKENIZER = auto()
    """The other model may count more or fewer tokens for the same text."""

    @property
    def sides(self) -> tuple[int, ...]:
        return (1,) if self in (Doubt.OWNERS, Doubt.SHRINKING, Doubt.TOKENIZER) else (-1, 1)


class Plan(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A zero or an empty value leaves that as it was recorded."""

    client: str = ""
    """The one client whose sessions it changes."""
    compact_at: int = 0
    cache: int = 0
    """The main thread's lifetime, in seconds."""
    subagent_cache: int = 0
    model: str = ""
    subagent_model: str = ""
    cuts: tuple[Cut, ...] = ()
    overhead: Overhead | None = None
    fresh_after: int = 0
    doubt: Doubt | None = None
    side: int = 0
    """Which way `doubt` is wrong: -1 or 1."""

    def leaning(self, doubt: Doubt) -> int:
        return self.side if doubt is self.doubt else 0

    def share_of(self, text: Text) -> float:
        """Return how much of a text it takes out. Where cuts overlap, the larger one holds."""
        if text.kind == "hook":
            return self.leaning(Doubt.OWNERS)
        shares = [cut.share_of(text) for cut in self.cuts]
        if text.kind == "digest":
            return max(max(shares, default=0) - self.share_of(replace(text, kind="tool")), 0)
        return max(shares, default=0) if text.kind == "tool" else min(sum(shares), 1)

    def doubts(self) -> list[Doubt]:
        applies = {
            Doubt.COMPACTION_SIZES: self.compact_at or self.fresh_after,
            Doubt.TRIGGER: self.compact_at,
            Doubt.PAUSES: self.cache or self.subagent_cache,
            Doubt.TEXT_SIZES: any(not cut.is_of_results for cut in self.cuts),
            Doubt.OWNERS: any(cut.kind == "plugin" for cut in self.cuts),
            Doubt.SHRINKING: any(cut.is_of_results for cut in self.cuts),
            Doubt.TOKENIZER: self.model or self.subagent_model,
        }
        return [doubt for doubt, is_in_doubt in applies.items() if is_in_doubt]

    def in_doubt(self, doubt: Doubt, side: int) -> "Plan":
        """Return the plan with one assumption wrong, if it makes that assumption."""
        return replace(self, doubt=doubt, side=side) if doubt in self.doubts() else self

    def sets(self, lever: Lever) -> bool:
        return not lever.removes and bool(getattr(self, lever.replace("-", "_")))

    def with_change(self, change: Change) -> "Plan":
        lever, value = as_logged(change)
        if lever in REMOVED:
            return replace(self, cuts=(*self.cuts, Cut(REMOVED[lever], value)))
        if lever is Lever.COMPACT_AT:
            return replace(self, compact_at=change.tokens)
        is_lifetime = lever in (Lever.CACHE, Lever.SUBAGENT_CACHE)
        return replace(
            self, **{lever.replace("-", "_"): LIFETIMES[value] if is_lifetime else value}
        )


AS_RECORDED = Plan()

"""What is asked for, and what a pack is."""

from collections.abc import Callable
from typing import NamedTuple

from ctxstats.events.measures import estimate_tokens
from ctxstats.events.reports import Strategy
from msgspec import Struct


class Order(NamedTuple):
    task: str
    budget: int
    """In tokens."""
    strategy: Strategy | None = None
    """None to have one chosen."""
    may_read: Callable[[str], bool] = lambda _: True
    spelling: Callable[[str], str] = str
    """A path as the pack's reader would write it."""
    is_unasked: bool = False
    """Then no pack is better than a doubtful one."""


class Passage(NamedTuple):
    first_line: int
    last_line: int
    text: str


class PackedFile(Struct, frozen=True):
    path: str
    """From the project's top."""
    score: float
    reasons: tuple[str, ...]
    shown: str = "nothing"
    """How much of it the pack has: `nothing`, `name`, `outline`, `excerpts` or `whole`."""
    passages: tuple[Passage, ...] = ()


class Pack(Struct, frozen=True):
    strategy: Strategy
    reason: str
    """Why this strategy, or why there is no pack, as a sentence."""
    text: str = ""
    """As the agent gets it."""
    files: tuple[PackedFile, ...] = ()
    """The best first, whether or not they fitted."""
    confidence: float | None = None
    """None if nothing was ranked."""

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text)

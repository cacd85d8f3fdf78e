"""The service tier that a thread's requests are sent with."""

from ctxstats.events.excerpt import clip
from ctxstats.events.types import Usage
from msgspec import UNSET, Struct
from msgspec.structs import replace

_FAST = ("priority", "fast")
_STANDARD = ("", "default", "auto", "standard")
_LONGEST_NAME = 40


class ServiceTier(Struct):
    current: str = ""
    chosen: str = ""
    """For the next turn: a change in mid-turn leaves the rest of that turn as it was."""
    in_use: bool = False
    """Whether the turn has made a request."""

    def choose(self, tier: object) -> None:
        """Take the `service_tier` of a line. UNSET changes nothing, and null is the standard."""
        if tier is not UNSET:
            self.chosen = _name(tier)
        if not self.in_use:
            self.current = self.chosen

    def between_turns(self) -> None:
        self.current, self.in_use = self.chosen, False

    def apply(self, usage: Usage, own: object) -> Usage:
        """Return a request's usage with its tier. `own` is the one on its usage line, if any."""
        self.in_use = True
        tier = _name(own) or self.current
        if tier in _STANDARD:
            return usage
        return replace(usage, fast=True) if tier in _FAST else replace(usage, tier=tier)


def _name(tier: object) -> str:
    return clip(tier, _LONGEST_NAME).lower() if isinstance(tier, str) else ""

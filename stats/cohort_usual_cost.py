"""Predict what a session will cost, from the earlier sessions of its kind."""

from collections import Counter, defaultdict
from typing import NamedTuple

# The wider group's mean counts for this many sessions in a narrower group's mean.
_WIDER_GROUP_SESSIONS = 0.25
# A prediction from three or four sessions gets half the weight of a certain one.
_DOUBT = 20


class Kind(NamedTuple):
    """What is known of a session as it starts, from the widest group to the narrowest."""

    client: str | None = None
    is_headless: bool = False
    project: str | None = None
    model: str | None = None


class Usual(NamedTuple):
    usd: float
    scale: float
    """What to divide a cost by: `usd`, plus more if few sessions back it.

    Otherwise an ordinary session after one very short one would look like a runaway.
    """


_Group = tuple[object, ...]


class UsualCosts:
    """The running mean cost of each kind of session, and of the wider groups that it is in."""

    def __init__(self) -> None:
        self._usd: defaultdict[_Group, float] = defaultdict(float)
        self._sessions: Counter[_Group] = Counter()

    def add(self, kind: Kind, usd: float, sessions: int) -> None:
        for group in ((), *_groups(kind)):
            self._usd[group] += usd
            self._sessions[group] += sessions

    def of(self, kind: Kind, *, by_model: bool) -> Usual | None:
        """Return a kind's usual cost, or None if no session has cost anything yet."""
        if not self._usd[()]:
            return None
        usd = overall = self._usd[()] / self._sessions[()]
        for group in _groups(kind)[: None if by_model else -1]:
            sessions = self._sessions[group]
            usd = (self._usd[group] + _WIDER_GROUP_SESSIONS * usd) / (
                sessions + _WIDER_GROUP_SESSIONS
            )
        return Usual(usd, usd + _DOUBT * max(usd, overall) / (sessions + 1) ** 2)


def _groups(kind: Kind) -> tuple[_Group, ...]:
    return kind[:2], kind[:3], kind

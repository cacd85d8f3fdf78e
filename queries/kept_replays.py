"""Keeps the loaded sessions of `whatif` between questions, since loading them is slow."""

from collections.abc import Hashable
from sqlite3 import Connection
from typing import NamedTuple

from ..replay.levers import Setup
from ..replay.scenarios import InForce
from ..store.filters import NO_FILTERS, Filters
from ..store.lifecycle import AWAITS_TRACE
from .best_change import KEPT_SECONDS, is_nearly_unchanged
from .whatif import Replay, Replays

_MOVED_SECONDS = 600
_KEPT_QUESTIONS = 200  # Each one's replays stay in memory.


class _Remembering(Replays):
    """Also keeps the answers that take no question, which are the slowest."""

    _levers: Replay | None = None
    _advice: tuple[InForce, Replay] | None = None

    def every_lever(self) -> Replay:
        self._levers = self._levers or super().every_lever()
        return self._levers

    def advice(self, setup: Setup) -> Replay:
        in_force = self.in_force(setup)
        if not self._advice or self._advice[0] != in_force:
            self._advice = in_force, super().advice(setup)
        return self._advice[1]


class _Kept(NamedTuple):
    filters: Filters
    key: Hashable
    at: float
    sessions: int
    cost_usd: float
    replays: Replays
    questions: int = 0

    def is_for(self, filters: Filters, key: Hashable, now: float) -> bool:
        if filters == self.filters:
            return abs(now - self.at) < KEPT_SECONDS
        return key == self.key and abs(now - self.at) < _MOVED_SECONDS


class KeptReplays:
    """Holds the replays of all sessions and those of the latest filters, for one thread."""

    def __init__(self) -> None:
        self._kept: dict[bool, _Kept] = {}

    def of(self, db: Connection, filters: Filters, key: Hashable, now: float) -> Replays:
        """Load again if the history has shrunk, or grown by more than a little.

        `key` names the filters as they were typed, since those of `7d` move with the clock.
        """
        where, values = filters.where_sessions()
        query = "SELECT count(*), total(cost_usd) FROM sessions s "
        query += f"WHERE {where} AND NOT {AWAITS_TRACE}"
        sessions, usd = db.execute(query, values).fetchone()
        is_all = filters == NO_FILTERS
        kept = self._kept.pop(is_all, None)
        if not (
            kept
            and kept.is_for(filters, key, now)
            and kept.questions < _KEPT_QUESTIONS
            and kept.sessions <= sessions
            and is_nearly_unchanged(kept.cost_usd, usd)
        ):
            kept = None  # Free the old sessions first.
            kept = _Kept(filters, key, now, sessions, usd, _Remembering(db, filters, now))
        self._kept[is_all] = kept._replace(questions=kept.questions + 1)
        return kept.replays.reading(db)

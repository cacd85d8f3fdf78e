"""Finds the turns that our hook saw end and that no log holds."""

from bisect import bisect_left, insort

from ctxstats.events.types import MAIN, Lifecycle, Reply

_SAME_TURN_SECONDS = 30


class UnansweredStops:
    """The Stop hooks with no logged reply near them, as with `--no-session-persistence`."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._replies: list[float] = []

    def add_reply(self, reply: Reply) -> None:
        if reply.agent == MAIN:
            insort(self._replies, reply.at)
            if self.times:
                self.times = [at for at in self.times if not self._is_answered(at)]

    def add_stop(self, stop: Lifecycle) -> None:
        if stop.agent == MAIN and not self._is_answered(stop.at):
            insort(self.times, stop.at)

    def _is_answered(self, at: float) -> bool:
        first = bisect_left(self._replies, at - _SAME_TURN_SECONDS)
        return first < len(self._replies) and self._replies[first] <= at + _SAME_TURN_SECONDS

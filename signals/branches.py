"""Which git branch a session was on at each of its requests and calls."""

from bisect import bisect_right
from collections import defaultdict

from ..events.types import MAIN, LogRank, Setting, SettingSeen
from .compactions import Compaction
from .declare import Analysis
from .records import Call, Request, by_position, by_time
from .session_info import DETACHED


class Branches:
    def __init__(self, analysis: Analysis) -> None:
        self._changes: dict[str, list[SettingSeen]] = defaultdict(list)
        for seen in sorted(analysis.session.all(SettingSeen), key=by_position):
            if seen.setting is Setting.BRANCH:
                self._changes[seen.agent].append(seen)
        self._turns = sorted((r for r in analysis.requests if self._is_placed(r)), key=by_time)

    def of(self, record: Request | Call | Compaction) -> str | None:
        if not self._is_placed(record):
            return self.at(record.at)
        changes = self._changes[record.agent]
        index = bisect_right(changes, record.position or 0, key=lambda seen: seen.position)
        name = changes[max(index - 1, 0)].value
        return None if name == DETACHED else name

    def at(self, time: float) -> str | None:
        """Return the branch of the latest request, for something that has no line of its own."""
        index = bisect_right(self._turns, time, key=lambda turn: turn.at)
        return self.of(self._turns[max(index - 1, 0)]) if self._turns else None

    def _is_placed(self, record: Request | Call | Compaction) -> bool:
        """Return whether it has a line in a log that names branches."""
        rank = LogRank.MAIN_LOG if record.agent == MAIN else LogRank.AGENT_LOG
        has_line = bool(record.position) and LogRank.of(record.position or 0) == rank
        return has_line and record.agent in self._changes

"""The followers that look at the store again and again while the daemon runs."""

import logging
import time
from sqlite3 import Connection
from typing import Protocol, runtime_checkable

from ctxstats.core.config import Config
from ctxstats.daemon.recorder import Recorder

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_QUIET_SECONDS = 5.0
"""Time alone changes things too: a wait grows long, a window resets."""

_SHARE = 0.01
"""Of the daemon's time, at most."""


@runtime_checkable
class Lookout(Protocol):
    def on_change(self, db: Connection, config: Config, now: float) -> None:
        """The writer waits meanwhile, so anything slow belongs in a thread."""


class Lookouts:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lookouts = [each for each in recorder.followers if isinstance(each, Lookout)]
        self._changes = -1
        self._due_at = 0.0
        self._faults: dict[type, str] = {}

    async def mind_lookouts(self) -> float:
        """Returns how long to wait."""
        writer = self._recorder.writer
        # In the writer's turn, so that none writes down a session that is being forgotten.
        async with writer.exclusively() as db:
            began = time.thread_time()
            if db.total_changes != self._changes or time.monotonic() >= self._due_at:
                self._changes, self._due_at = db.total_changes, time.monotonic() + _QUIET_SECONDS
                for lookout in self._lookouts:
                    self._look(lookout, writer.settings.config)
            return max(_TICK_SECONDS, (time.thread_time() - began) / _SHARE)

    def _look(self, lookout: Lookout, config: Config) -> None:
        try:
            lookout.on_change(self._recorder.reads, config, time.time())
        except Exception as error:  # noqa: BLE001 (the border of one follower)
            if self._faults.get(type(lookout)) != repr(error):
                logger.warning("%s failed: %r", type(lookout).__name__, error)
            self._faults[type(lookout)] = repr(error)

"""A batch: what one transaction records."""

import os
from collections import defaultdict

from ctxstats.events.collector import Collector
from ctxstats.events.types import AnyEvent
from ctxstats.store.rows import Rows


class Batch:
    """The rows for the log, and the same events for the sessions in memory."""

    def __init__(self) -> None:
        self.rows = Rows()
        self.events: dict[str, list[AnyEvent]] = defaultdict(list)
        self.must_sync = False
        """Whether it holds a report, which no log could bring back after a power cut."""
        self.empty_payloads = 0
        """How many spool files were empty, and so count as dropped events."""

    def add(self, collector: Collector, source: str) -> None:
        self.rows.add(collector, os.fsencode(source))
        for session, event in collector.events:
            self.events[session].append(event)

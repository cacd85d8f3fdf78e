"""What the backlog's worker processes do."""

import pickle
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ..settings.loading import Settings
from ..store.counts import Count
from ..store.database import open_for_reading
from ..store.lifecycle import Revision
from ..store.replay import SESSION_ROWS, build_session
from ..store.rows import Batch, Rows
from .counting import count_logs
from .ingest.discovery import LogFile
from .ingest.logfile import read_next
from .recompute import RecomputeResult, recompute

JOB_BYTES = 2_000_000  # The rows from this much of the logs commit in under a tenth of a second.


class Setup(NamedTuple):
    settings: Settings
    database: Path


@cache
def set_up(pickled: bytes) -> Setup:
    config, profiles, price_sources, database = pickle.loads(pickled)
    return Setup(Settings(config, profiles, price_sources), database)


def count_some(setup: Setup, logs: list[LogFile]) -> list[Count]:
    return count_logs(logs, setup.settings)


def read_logs(setup: Setup, logs: list[LogFile]) -> tuple[Rows, list[LogFile], int]:
    """Read a chunk of each log. Return the rows, the unfinished logs and the bytes read."""
    batch, unfinished, total = Batch(), [], 0
    with closing(open_for_reading(setup.database)) as db:
        for log in logs:
            finished, size = read_next(db, log, setup.settings.rules, batch, JOB_BYTES)
            total += size
            if not finished:
                unfinished.append(log._replace(unread=JOB_BYTES))
    return batch.rows, unfinished, total


def recompute_some(setup: Setup, sessions: list[Revision]) -> list[RecomputeResult]:
    results = []
    with closing(open_for_reading(setup.database)) as db:
        for stale in sessions:
            rows = db.execute(SESSION_ROWS, (stale.number,))
            load = partial(build_session, stale.id, rows, setup.settings.signal_config)
            results.append(recompute(stale, load, db))
    return results

"""What the backlog's worker processes do."""

import gc
import multiprocessing
import os
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

from ..core.config import Config
from ..events.profile import Profiles
from ..settings.loading import PriceSources, Settings
from ..store.counts import Count
from ..store.database import open_for_reading
from ..store.lifecycle import Revision
from ..store.replay import SESSION_ROWS, build_session
from ..store.rows import Batch, Rows
from .counting import count_logs
from .ingest.discovery import LogFile
from .ingest.logfile import read_next
from .recompute import RecomputeResult, recompute

JOB_BYTES = 3_000_000  # The rows from this much of the logs commit in under a tenth of a second.
_JOB_EVENTS = 6_000

# Set in each worker process as it starts.
_settings: Settings
_database: Path


def start_worker(config: Config, profiles: Profiles, prices: PriceSources, database: Path) -> None:
    global _settings, _database
    _settings, _database = Settings(config, profiles, prices), database
    os.nice(10)
    gc.freeze()
    gc.set_threshold(50_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def count_some(logs: list[LogFile]) -> list[Count]:
    return count_logs(logs, _settings)


def read_logs(logs: list[LogFile]) -> tuple[Rows, list[LogFile], int]:
    """Read a chunk of each log. Return the rows, the unfinished logs and the bytes read."""
    batch, unfinished, total = Batch(), [], 0
    with closing(open_for_reading(_database)) as db:
        for log in logs:
            finished, size = read_next(db, log, _settings.rules, batch, JOB_BYTES)
            total += size
            if not finished:
                unfinished.append(log._replace(unread=JOB_BYTES))
    return batch.rows, unfinished, total


def recompute_some(sessions: list[Revision]) -> list[RecomputeResult]:
    """Recompute the first few of these sessions, as many as suit one transaction."""
    results, seen = [], 0
    with closing(open_for_reading(_database)) as db:
        for stale in sessions:
            rows = db.execute(SESSION_ROWS, (stale.number,)).fetchall()
            load = partial(build_session, stale.id, rows, _settings.signal_config)
            results.append(recompute(stale, load, db))
            seen += len(rows)
            if seen > _JOB_EVENTS:
                break
    return results

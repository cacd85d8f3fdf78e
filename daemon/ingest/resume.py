"""Taking up a log where the store says that reading stopped."""

import os
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.ingest.discovery import LogFile
from ctxstats.daemon.ingest.logfile import is_finished, read_chunk
from ctxstats.events.collector import Collector, Rules
from ctxstats.store.bookkeeping import FORGOTTEN, outdated_session, source_cursor
from ctxstats.store.rows import SourceRow


class Chunk(NamedTuple):
    finished: bool
    size: int


def read_next(db: Connection, log: LogFile, rules: Rules, batch: Batch, budget: int) -> Chunk:
    reader, cursor = source_cursor(db, log.path)
    if reader == FORGOTTEN:
        return Chunk(finished=True, size=0)
    saved = cursor if reader == rules.version else None
    outdated = partial(outdated_session, db, log.path, rules.version)
    try:
        row, size = read_chunk(log, saved, rules, batch, budget, outdated)
    except Exception as error:  # noqa: BLE001 (the border of one file: it costs only itself)
        # Marked as read, so that it is left alone until it changes.
        row, size = SourceRow(os.fsencode(log.path), log.size, log.mtime_ns, rules.version, b""), 0
        collector = Collector(rules)
        collector.add_problem(0, f"can't be read: {type(error).__name__}: {error}", b"")
        batch.add(collector, log.path)
        batch.rows.sources.append((row, 0))
    return Chunk(is_finished(row), size)

"""Taking up a log where the store says that reading stopped."""

from sqlite3 import Connection
from typing import NamedTuple

from ..events.harvest import Rules
from ..store.bookkeeping import FORGOTTEN, source_cursor
from .batch import Batch
from .discovery import LogFile
from .logfile import is_finished, read_chunk


class Chunk(NamedTuple):
    finished: bool
    size: int


def read_next(db: Connection, log: LogFile, rules: Rules, batch: Batch, budget: int) -> Chunk:
    reader, cursor = source_cursor(db, log.path)
    if reader == FORGOTTEN:
        return Chunk(finished=True, size=0)
    row, size = read_chunk(log, cursor if reader == rules.version else None, rules, batch, budget)
    return Chunk(is_finished(row), size)

"""Finding Codex's index of thread names, and telling whether it has anything new."""

import os
import re
from collections.abc import Iterable
from sqlite3 import Connection

from ctxstats.daemon.ingest.discovery import find_logs
from ctxstats.store import bookkeeping

INDEX = "session_index.jsonl"

_CODEX_HOME = re.compile(rf"(.*)/(?:sessions|archived_sessions|{re.escape(INDEX)})(?:/|$)")


def indexes_beside(paths: Iterable[str]) -> set[str]:
    """Return the indexes that go with these logs and folders."""
    homes = {found[1] for path in paths if (found := _CODEX_HOME.match(path))}
    return set(filter(os.path.isfile, (os.path.join(home, INDEX) for home in homes)))


def unread_indexes(db: Connection, indexes: Iterable[str], reader: str) -> dict[str, str]:
    """Return those that have changed or may name a new session, each with its present stamp."""
    unread = {}
    for index in indexes:
        marks = [(file.size, file.mtime_ns) for file in find_logs(index)]
        stamp = f"{marks} {bookkeeping.last_session_number(db)} {reader}"
        if bookkeeping.read_note(db, stamp_note(index)) != stamp:
            unread[index] = stamp
    return unread


def stamp_note(index: str) -> str:
    """Return the name of the note that holds the index's stamp from when it was last read."""
    return f"names_read:{bookkeeping.name_hash(index).hex()}"

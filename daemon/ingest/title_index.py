"""Reading the titles that a client keeps in an index file beside its logs.

An index is not a log: it names sessions of every project, and sessions whose logs are gone. So it
is read whole, and only a session that the store already has takes a title from it.
"""

import os
from collections.abc import Iterable
from sqlite3 import Connection
from typing import TYPE_CHECKING

from ...clients.registry import CLIENTS, TitleIndex
from ...store import bookkeeping
from .discovery import find_logs

if TYPE_CHECKING:
    from ...events.collector import Rules
    from ...store.rows import Batch


def is_title_index(path: str) -> bool:
    return os.path.basename(path) in _indexes_by_name()


def indexes_beside(paths: Iterable[str]) -> set[str]:
    indexes = _indexes_by_name().values()
    candidates = {index.path_for(path) for path in paths for index in indexes}
    return {path for path in candidates if path and os.path.isfile(path)}


def unread_indexes(db: Connection, indexes: Iterable[str], reader: str) -> dict[str, str]:
    """Return the indexes that have changed or may name a new session, each with its new stamp."""
    unread = {}
    for index in indexes:
        states = [(file.size, file.mtime_ns) for file in find_logs(index)]
        stamp = f"{states} {bookkeeping.last_session_number(db)} {reader}"
        if bookkeeping.read_note(db, _stamp_note(index)) != stamp:
            unread[index] = stamp
    return unread


def read_titles(db: Connection, indexes: Iterable[str], rules: "Rules") -> "Batch":
    """Return a batch of the titles that stored sessions lack. An index over 64 MB is skipped."""
    # Every question asks `unread_indexes`, and needs none of these.
    import logging
    from pkgutil import resolve_name

    from ...core.errors import UserError
    from ...core.userfiles import read_user_stream
    from ...events.collector import Collector
    from ...store.rows import Batch

    batch = Batch()
    for index, stamp in unread_indexes(db, indexes, rules.version).items():
        collector = Collector(rules)
        parse = resolve_name(_indexes_by_name()[os.path.basename(index)].parser)
        try:
            with open(index, "rb") as file:
                titles = parse(read_user_stream(file, index, errors="replace"))
        except (OSError, UserError) as error:
            logging.getLogger(__name__).warning("The titles of sessions can't be read: %s", error)
            titles = {}
        ids = {session: title.id for session, title in titles.items()}
        for session in bookkeeping.sessions_without_title(db, ids):
            collector.add_title(session, titles[session])
        batch.add(collector, index)
        batch.rows.notes[_stamp_note(index)] = stamp
    return batch


def _indexes_by_name() -> dict[str, TitleIndex]:
    return {index.file_name: index for c in CLIENTS.values() if (index := c.title_index)}


def _stamp_note(index: str) -> str:
    """Return the name of the note that holds an index's stamp from when it was last read."""
    return f"names_read:{bookkeeping.name_hash(index).hex()}"

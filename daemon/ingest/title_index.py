"""Reading the titles that a client keeps in an index file beside its logs.

An index is not a log: it names sessions of every project, and sessions whose logs are gone. So it
is read whole, and only a session that the store already has takes a title from it.
"""

import logging
import os
from collections.abc import Iterable
from pkgutil import resolve_name
from sqlite3 import Connection

from ...core.errors import UserError
from ...core.userfiles import read_user_stream
from ...events.collector import Collector, Rules
from ...events.types import Title
from ...store import bookkeeping
from ...store.rows import Batch
from .discovery import index_note, indexes_by_name, unread_indexes

logger = logging.getLogger(__name__)


def read_titles(db: Connection, indexes: Iterable[str], rules: Rules) -> Batch:
    """Return a batch of the titles that stored sessions lack. An index over 64 MB is skipped."""
    batch = Batch()
    for index, stamp in unread_indexes(db, indexes, rules.version).items():
        collector = Collector(rules)
        titles = titles_in(index)
        ids = {session: title.id for session, title in titles.items()}
        for session in bookkeeping.sessions_without_title(db, ids):
            collector.add_title(session, titles[session])
        batch.add(collector, index)
        batch.rows.notes[index_note(index)] = stamp
    return batch


def titles_in(index: str) -> dict[str, Title]:
    """Return an index's title for each session."""
    parse = resolve_name(indexes_by_name()[os.path.basename(index)].parser)
    try:
        with open(index, "rb") as file:
            return dict(parse(read_user_stream(file, index, errors="replace")))
    except (OSError, UserError) as error:
        logger.warning("The titles of sessions can't be read: %s", error)
        return {}

"""Giving Codex's sessions the names in `session_index.jsonl`, which lies beside their logs.

The index is no log: it names threads of every project, and threads whose logs are gone. So it is
read whole, and only a session that the store already has takes a name from it.
"""

import logging
from collections.abc import Iterable
from sqlite3 import Connection

from ctxstats.clients.codex.names import read_index
from ctxstats.core.errors import UserError
from ctxstats.core.userfiles import read_user_stream
from ctxstats.daemon.ingest.batch import Batch
from ctxstats.daemon.ingest.name_index import stamp_note, unread_indexes
from ctxstats.events.collector import Collector, Rules
from ctxstats.store import bookkeeping

logger = logging.getLogger(__name__)


def read_names(db: Connection, indexes: Iterable[str], rules: Rules) -> Batch:
    """Return the titles that the store's sessions lack."""
    batch = Batch()
    for index, stamp in unread_indexes(db, indexes, rules.version).items():
        collector = Collector(rules)
        try:
            with open(index, "rb") as file:
                titles = read_index(read_user_stream(file, index, errors="replace"))
        except (OSError, UserError) as error:
            logger.warning("Codex's names of threads can't be read: %s", error)
            titles = {}
        ids = {session: title.id for session, title in titles.items()}
        for session in bookkeeping.sessions_without_title(db, ids):
            collector.add_title(session, titles[session])
        batch.add(collector, index)
        batch.rows.notes[stamp_note(index)] = stamp
    return batch

"""The record of what has been pruned, so that an answer can say what it no longer covers."""

from contextlib import suppress
from sqlite3 import Connection, DatabaseError
from typing import NamedTuple

from msgspec import Struct, json

from .bookkeeping import read_note
from .filters import Filters

RECORD = "pruned"  # The note that holds the record.
UNFINISHED = "pruning_by"  # The note that names a prune's limit, until its space is freed.

# A session whose own row was lost has lost its cut-off, and its log would bring the text back.
_RESTORE_CUTOFFS = """
UPDATE sessions SET text_since = ?1 WHERE text_since = 0
AND EXISTS (SELECT 1 FROM events WHERE session = sessions.number AND at > 0 AND at < ?1)
AND NOT EXISTS (SELECT 1 FROM texts WHERE session = sessions.number AND at < ?1)
"""


class PruneRecord(Struct):
    """All that one limit has pruned. For a store pruned with no record, only `before` is known."""

    limit: str | None  # A key of the configuration, or an option of `store prune`.
    before: float  # The latest cut-off.
    last_at: float | None = None
    texts: int | None = None
    runtime_sessions: int | None = None


class PrunedPeriod(NamedTuple):
    sessions: int
    before: float


def prune_records(db: Connection) -> list[PruneRecord]:
    """Return an entry for each limit that has taken something, the most recently used last."""
    if record := read_note(db, RECORD):
        return json.decode(record, type=list[PruneRecord])
    [(before,)] = db.execute("SELECT max(text_since) FROM sessions")
    return [PruneRecord(None, before)] if before else []


def record_with(db: Connection, new: PruneRecord) -> str:
    """Return the record's note, with `new` added to what its limit took earlier."""
    entries = {each.limit: each for each in prune_records(db)}
    old = entries.pop(new.limit, PruneRecord(new.limit, 0))
    texts = (old.texts or 0) + (new.texts or 0)
    sessions = (old.runtime_sessions or 0) + (new.runtime_sessions or 0)
    total = PruneRecord(new.limit, max(old.before, new.before), new.last_at, texts, sessions)
    return json.encode([*entries.values(), total]).decode()


def pruned_sessions(db: Connection) -> list[str]:
    return [session for (session,) in db.execute("SELECT id FROM sessions WHERE text_since > 0")]


def pruned_period(db: Connection, filters: Filters) -> PrunedPeriod | None:
    """Return how many of these sessions lost text of this period, and up to when."""
    where, values = filters.where("s.started_at", "min(s.text_since, s.last_at)")
    query = f"SELECT count(*), max(text_since) FROM sessions s WHERE text_since > 0 AND {where}"
    period = PrunedPeriod(*db.execute(query, values).fetchone())
    return period if period.sessions else None


def copy_records(damaged: Connection, new: Connection) -> None:
    """Copy the record into a recovered store, if it can still be read."""
    with suppress(DatabaseError, ValueError, TypeError):
        if record := read_note(damaged, RECORD):
            before = max(each.before for each in json.decode(record, type=list[PruneRecord]))
            new.execute("INSERT INTO notes VALUES (?, ?)", (RECORD, record))
            new.execute(_RESTORE_CUTOFFS, (before,))

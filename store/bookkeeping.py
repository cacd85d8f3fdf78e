"""Questions about the recording itself: what has been read, what could not be, what was missed."""

import json
import os
import time
from collections.abc import Container, Iterable
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..core.stages import Stage
from .blocks import FACTS, unpacked

# What `sources` holds in place of a reader's version, for a log that must not be read again.
FORGOTTEN = "forgotten"
# The note that exists while old text is redacted again: see `sessions.unredacted`.
REDACTION_PENDING = "redaction_owed"
READING_PUT_OFF = "reading_put_off"  # The note of when `import --totals` last ran.
HAS_FORGOTTEN = "SELECT 1 FROM forgotten LIMIT 1"


def name_hash(name: str | bytes) -> bytes:
    """Return the hash under which a path or id is stored where the name itself must not be."""
    import hashlib  # It loads OpenSSL, which most questions don't need.

    return hashlib.blake2b(os.fsencode(name), digest_size=16).digest()


class SkippedLine(NamedTuple):
    """A line that could not be read, or a whole file if `line` is 0."""

    source: str
    line: int
    at: float
    reason: str
    sample: str

    @property
    def shown(self) -> str:
        return os.fsencode(self.source).decode(errors="replace")

    @property
    def place(self) -> str:
        return f"{self.shown}:{self.line}" if self.line else self.shown


def read_note(db: Connection, name: str) -> str | None:
    """Return a value from `notes`, the store's table of named strings."""
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else None


def roots(db: Connection) -> dict[str, float]:
    """Return the followed folders and files, each with the time from which its logs are read."""
    return {os.fsdecode(path): since for path, since in db.execute("SELECT * FROM roots")}


def source_states(db: Connection, paths: list[str]) -> dict[str, tuple[int, int, str]]:
    query = "SELECT size, mtime_ns, reader FROM sources WHERE path_hash = ?"
    found = ((path, db.execute(query, (name_hash(path),)).fetchone()) for path in paths)
    return {path: state for path, state in found if state}


def can_count(db: Connection) -> bool:
    """Return False once anything was forgotten: only a full reading knows what to keep out."""
    return db.execute(HAS_FORGOTTEN).fetchone() is None


def counted_stage(db: Connection) -> Stage:
    """Return how far the import of the counted sessions has got. See `counts.py`."""
    query = """
    SELECT min(counted), min(is_read) FROM counted_logs CROSS JOIN sessions ON number = session
    """
    all_hold, all_read = db.execute(query).fetchone()
    if all_hold is None:
        return Stage.SIGNALS
    return (Stage.SEARCH if all_read else Stage.TOTALS) if all_hold else Stage.NOTHING


def is_reading_due(db: Connection) -> bool:
    """Return whether counted logs wait to be read, past the hour after `import --totals`."""
    put_off_at = float(read_note(db, READING_PUT_OFF) or 0)
    return counted_stage(db) is Stage.TOTALS and not 0 <= time.time() - put_off_at < 3600


def is_pending(db: Connection, session: str) -> bool:
    """Return whether an import or an upgrade has yet to come to this session."""
    query = (
        "SELECT 1 FROM sessions WHERE id = ? AND (unredacted OR stale AND (counted OR NOT live))"
    )
    return db.execute(query, (session,)).fetchone() is not None


def is_unredacted(db: Connection, session: str) -> bool:
    query = "SELECT 1 FROM sessions WHERE id = ? AND unredacted"
    return db.execute(query, (session,)).fetchone() is not None


def stale_requests(db: Connection, goal: Stage) -> int:
    """Return how many requests must be recomputed to reach this stage. Redacting counts as two."""
    query = """
    SELECT total(requests * (1 + 2 * unredacted)) FROM sessions WHERE stale AND (? OR NOT counted)
    """
    return int(db.execute(query, (goal is Stage.SIGNALS,)).fetchone()[0])


def log_of(db: Connection, session: str) -> str:
    row = db.execute("SELECT log FROM sessions WHERE id = ?", (session,)).fetchone()
    return str(row[0] or "") if row else ""


class CountedLog(NamedTuple):
    """A log that has been counted, and not yet read in full."""

    size: int
    mtime_ns: int
    session: str
    holds: bool  # Whether its session's count is still exact.


def counted_logs(db: Connection, among: Iterable[str] | None = None) -> dict[str, CountedLog]:
    """Return the counted logs by path: all, or those among the given paths."""
    query = (
        "SELECT path, size, mtime_ns, id, counted FROM counted_logs "
        "CROSS JOIN sessions ON number = session WHERE NOT is_read"
    )
    rows: Iterable[Any] = db.execute(query)
    if among is not None and db.execute(query).fetchone():
        paths = zip(map(os.fsencode, among))
        rows = (row for path in paths for row in db.execute(f"{query} AND path = ?", path))
    return {os.fsdecode(path): CountedLog(*rest) for path, *rest in rows}


def source_cursor(db: Connection, path: str) -> tuple[str, bytes]:
    query = "SELECT reader, cursor FROM sources WHERE path_hash = ?"
    reader, cursor = db.execute(query, (name_hash(path),)).fetchone() or ("", b"")
    return reader, cursor


def being_reread(db: Connection, reader: str) -> set[bytes]:
    """Return the hashes of the logs that this reader has read again only in part."""
    query = """
    SELECT path_hash FROM sources
    WHERE reader = ? AND mtime_ns < 0 AND json_extract(CAST(cursor AS TEXT), '$.replaces') != ''
    """
    return {log for (log,) in db.execute(query, (reader,))}


def outdated_session(db: Connection, path: str, reader: str, session: str) -> str:
    """Return the session that another reader took from this log, or "" if there is none."""
    # A log that has moved is known by its `session`, whose earlier path that reader still has.
    query = """
    SELECT s.id FROM sources CROSS JOIN sessions s ON s.number = session
    WHERE path_hash = ?2 AND reader != ?3
    UNION ALL
    SELECT s.id FROM sessions s CROSS JOIN sources ON session = s.number
    WHERE s.id = ?1 AND (reader < ?3 OR reader > ?3)
    """
    (found,) = db.execute(query, (session, name_hash(path), reader)).fetchone() or ("",)
    return str(found)


def hooked_transcripts(db: Connection) -> list[tuple[str, str]]:
    """Return the working folder and the transcript of each session that our hook saw."""
    query = "SELECT coalesce(cwd, ''), coalesce(log, '') FROM sessions WHERE live"
    return db.execute(query).fetchall()


def session_logs(db: Connection) -> list[str]:
    return [log for (log,) in db.execute("SELECT DISTINCT log FROM sessions WHERE log != ''")]


def last_session_number(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(number), 0) FROM sessions").fetchone()[0])


def sessions_without_title(db: Connection, titles: dict[str, str]) -> list[str]:
    """Return the stored sessions that lack the title whose id is given for them."""
    query = """
    SELECT s.id FROM json_each(?) wanted CROSS JOIN sessions s ON s.id = wanted.key
    WHERE NOT EXISTS (
        SELECT 1 FROM events WHERE session = s.number AND kind = 'title' AND id = wanted.value
    )
    """
    return [session for (session,) in db.execute(query, (json.dumps(titles),))]


def unreadable_logs(db: Connection) -> set[str]:
    query = "SELECT source FROM problems WHERE line = 0 AND reason LIKE 'can''t be read%'"
    return {os.fsdecode(source) for (source,) in db.execute(query)}


def count_skipped_lines(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM problems").fetchone()[0])


def latest_skipped_lines(db: Connection, limit: int) -> list[SkippedLine]:
    rows = db.execute("SELECT * FROM problems ORDER BY at DESC, source, line LIMIT ?", (limit,))
    return [SkippedLine(os.fsdecode(source), *rest) for source, *rest in rows]


def skipped_lines_in(db: Connection, files: Container[str]) -> list[SkippedLine]:
    rows = db.execute("SELECT source, line, at, reason, '' FROM problems ORDER BY source, line")
    found = (SkippedLine(os.fsdecode(source), *rest) for source, *rest in rows)
    return [each for each in found if each.source in files]


def integrity_problem(db: Connection) -> str | None:
    verdict = str(db.execute("PRAGMA quick_check(1)").fetchone()[0])
    return None if verdict == "ok" else verdict.splitlines()[-1]


# The client runs no hook for an invalid or cancelled call, and no second one unless the call ran.
# A log may mark more calls that run none, and Codex leaves out the second for many that ran.
# A call from before both the install and its session's first hook event does not count.
_OUTCOME = f"json_extract({unpacked('r.facts')}, '$.output.outcome')"
_MISSED_CALLS = f"""
WITH hooked AS MATERIALIZED (
    SELECT number, min(?, (
        SELECT min(at) FROM events
        WHERE session = s.number AND kind IN ('lifecycle', 'call_started', 'call_finished')
    )) AS since
    FROM sessions s WHERE live
)
SELECT count(*), count(DISTINCT r.session), max(r.at)
FROM hooked CROSS JOIN events r ON r.session = hooked.number AND r.kind = 'tool_result'
WHERE NOT r.copied AND r.at >= hooked.since
  AND coalesce({_OUTCOME}, 'ok') NOT IN ('invalid', 'cancelled')
  AND NOT EXISTS (
    SELECT 1 FROM events
    WHERE session = r.session AND kind IN ('tool_use', 'call_started') AND id = r.id
      AND (json_extract({FACTS}, '$.needs_log') OR NOT json_extract({FACTS}, '$.fires_hooks'))
  )
  AND (
    NOT EXISTS (
        SELECT 1 FROM events WHERE session = r.session AND kind = 'call_started' AND id = r.id
    ) OR {_OUTCOME} IS NULL AND NOT EXISTS (
        SELECT 1 FROM events WHERE session = r.session AND kind = 'call_finished' AND id = r.id
    )
  )
"""


class MissedCalls(NamedTuple):
    """The finished calls of hooked sessions that our hook did not report."""

    calls: int
    sessions: int
    last_at: float


def missed_calls(db: Connection, installed_at: float) -> MissedCalls | None:
    found = MissedCalls(*db.execute(_MISSED_CALLS, (installed_at,)).fetchone())
    return found if found.calls else None


def is_missed_session(db: Connection, session: str, installed_at: float) -> bool:
    """Return whether no hook saw this session, unless it is known to have begun earlier."""
    if db.execute("SELECT 1 FROM forgotten WHERE hash = ?", (name_hash(session),)).fetchone():
        return False
    query = "SELECT NOT live AND requests AND started_at >= ? FROM sessions WHERE id = ?"
    stored = db.execute(query, (installed_at, session)).fetchone()
    return stored is None or bool(stored[0])

"""Reading a session once it is over, whether or not its last hook ran.

The client gives that hook little time, and a killed client runs none. So each session is noted
as it starts, and each start reads what earlier sessions left unread.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import Part
from ctxstats.runtime.site import Site
from ctxstats.runtime.snapshots.transcripts import sheet_of
from ctxstats.signals.declare import Analysis

_MOST_AT_ONCE = 3
_IDLE_SECONDS = 30 * 60
_IDLE_SECONDS_IF_RUNNING = 12 * 3600
"""It may have been left open, or its process's number may have been given to another."""

_BEGIN = """
INSERT INTO visits (session, part, at, cwd, transcript, client) VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET at = excluded.at, cwd = excluded.cwd, transcript = excluded.transcript,
    client = excluded.client, ended = 0
"""
_END = "UPDATE visits SET ended = 1 WHERE session = ?"
_ALL = "SELECT session, at, cwd, transcript, client, ended, read_bytes FROM visits WHERE part = ?"
_RESUMED = "SELECT 1 FROM visits WHERE session = ? AND at > ? AND NOT ended"
_READ = "UPDATE visits SET read_bytes = ?, ended = 1 WHERE session = ? AND part = ?"


class Visit(NamedTuple):
    session: str
    site: Site
    """With the work tree that it was in."""
    cwd: str
    """Where it began."""
    log: Path
    size: int
    at: float
    """When its transcript was last written."""

    @property
    def analysis(self) -> Analysis:
        return _sheet(self.log, self.size, self.at, self.site.paths, self.site.top)


@lru_cache(maxsize=_MOST_AT_ONCE)
def _sheet(log: Path, size: int, at: float, paths: Paths, top: Path) -> Analysis:
    """Memory and handoff both ask, and a long transcript is read once."""
    return sheet_of(log, Site.at(top, paths, load_config(paths)), at)


def finished(part: Part, occasion: Occasion) -> Iterator[Visit]:
    """Notes this start or end, then gives the sessions that are over and unread, oldest first."""
    question, site = occasion.question, occasion.site
    with site.db() as db:
        if question.moment is HookPoint.ENDED:
            db.execute(_END, (question.session,))
        else:
            places = map(os.fsencode, (os.path.realpath(question.cwd), question.transcript))
            db.execute(_BEGIN, (question.session, part, occasion.now, *places, _client()))
        rows = db.execute(_ALL, (part,)).fetchall()
    due = []
    for session, began, cwd, transcript, client, ended, read_bytes in rows:
        is_own = session == question.session
        if is_own != (question.moment is HookPoint.ENDED):
            continue
        with suppress(OSError, ValueError):
            found = os.stat(transcript)
            idle = occasion.now - max(found.st_mtime, began)
            if found.st_size != read_bytes and (ended or _is_over(client, idle)):
                folder, log = os.fsdecode(cwd), Path(os.fsdecode(transcript))
                # Its work tree may be gone, and the project's database is still this one.
                there = replace(Site.at(folder, site.paths, site.config), project=site.project)
                due.append(Visit(session, there, folder, log, found.st_size, found.st_mtime))
    for visit in sorted(due, key=lambda each: each.at)[-_MOST_AT_ONCE:]:
        try:
            yield visit
        finally:
            # Also if it failed: one bad transcript must not cost every later start.
            with site.db() as db:
                db.execute(_READ, (visit.size, visit.session, part))


def is_resumed(db: Connection, session: str, since: float) -> bool:
    """It was taken up again, and is still going on."""
    return db.execute(_RESUMED, (session, since)).fetchone() is not None


def was_answered(log: Path) -> bool:
    with suppress(OSError), log.open("rb") as file:
        return any(b'"assistant"' in line for line in file)
    return False


def _client() -> int:
    """The client tells its hooks."""
    pid = os.environ.get("CLAUDE_PID", "")
    return int(pid) if pid.isdecimal() and len(pid) < 10 else 0


def _is_over(client: int, idle: float) -> bool:
    if not client:
        return idle > _IDLE_SECONDS
    try:
        os.kill(client, 0)
    except OSError:
        return True
    # One client has one session at a time, so after a `/clear` the earlier one is over.
    return client == _client() or idle > _IDLE_SECONDS_IF_RUNNING

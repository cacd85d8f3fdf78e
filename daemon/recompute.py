"""Recomputing a session from all its events, in a thread of the writer or in a worker process."""

import sqlite3
import time
import traceback
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from typing import NamedTuple

from ..events.types import AnyEvent
from ..signals.compute import compute_results
from ..signals.declare import GRACE_SECONDS, Analysis, TextLookup
from ..signals.session import Session
from ..store.derived import DerivedRows, derived_rows
from ..store.lifecycle import Revision
from ..store.sessions import load_text
from .commit_probe import check_commits
from .probes import probe


class RecomputeResult(NamedTuple):
    session: Revision
    rows: DerivedRows | None  # None if a bug stopped the computation.
    probed: list[AnyEvent]  # New events from the probes, for the writer to append.
    error: str = ""  # The traceback, for the writer to log: a worker has no log.
    ended: bool = False


def recompute(stale: Revision, load: Callable[[], Session], db: Connection) -> RecomputeResult:
    """Run the probes on a session, and compute all its derived rows. Nothing is written."""
    try:
        return _recompute(stale, load(), partial(load_text, db, stale.id))
    except sqlite3.Error:
        raise  # The store is at fault and not the session, which stays stale.
    except Exception:  # noqa: BLE001 (one session must not stop the others)
        return RecomputeResult(stale, None, [], traceback.format_exc())


def _recompute(stale: Revision, session: Session, text_of: TextLookup) -> RecomputeResult:
    now = time.time()
    probed = probe(session, now, text_of)
    # This probe comes last, since it needs the project.
    commits = check_commits(session, now)
    session.apply(commits.events)
    # A call that no hook has seen yet turns into a miss by growing older.
    final = abs(now - (session.info.last_at or 0)) > GRACE_SECONDS
    results = compute_results(Analysis(session, now, text_of))
    rows = derived_rows(stale, results, final, commits.awaited)
    ended = results.report.session.state == "ended"
    return RecomputeResult(stale, rows, [*probed, *commits.events], ended=ended)

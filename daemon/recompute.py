"""Working a session out in full. It runs in a thread of the writer, or in a worker process."""

import sqlite3
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ctxstats.daemon.commit_probe import check_commits
from ctxstats.daemon.probes import probe
from ctxstats.events.types import AnyEvent
from ctxstats.signals.compute import compute_results
from ctxstats.signals.declare import GRACE_SECONDS, Analysis, TextLookup
from ctxstats.signals.session import Session
from ctxstats.store.derived import DerivedRows, Stale, derived_rows
from ctxstats.store.sessions import load_text


class RecomputeResult(NamedTuple):
    session: Stale
    rows: DerivedRows | None
    """None if a fault of ours stopped it."""
    probed: list[AnyEvent]
    fault: str = ""
    """For the writer to log: a worker has no log."""
    ended: bool = False


def recompute(stale: Stale, load: Callable[[], Session], db: sqlite3.Connection) -> RecomputeResult:
    try:
        return _recompute(stale, load(), partial(load_text, db, stale.id), time.time())
    except sqlite3.Error:
        raise  # The store's trouble and not the session's, which stays to be worked out.
    except Exception:  # noqa: BLE001 (the border of one session: it costs only itself)
        return RecomputeResult(stale, None, [], traceback.format_exc())


def _recompute(stale: Stale, session: Session, quote: TextLookup, now: float) -> RecomputeResult:
    probed = probe(session, now, quote)
    # After the others, since it needs the project.
    commits = check_commits(session, now)
    session.apply(commits.events)
    # A call that no hook has seen yet turns into a miss by growing older.
    final = abs(now - (session.info.last_at or 0)) > GRACE_SECONDS
    settlement = compute_results(Analysis(session, now, quote))
    rows = derived_rows(stale, settlement, final, commits.awaited)
    ended = settlement.report.session.state == "ended"
    return RecomputeResult(stale, rows, [*probed, *commits.events], ended=ended)

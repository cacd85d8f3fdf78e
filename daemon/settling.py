"""Working a session out in full. It runs in a thread of the writer, or in a worker process."""

import traceback
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ..events.types import AnyEvent
from ..signals.declare import Sheet
from ..signals.sections.routing import GRACE_SECONDS
from ..signals.session import Knowledge, Session
from ..signals.summarise import settle
from ..store.derived import Settled, Stale, settled_rows
from ..store.rows import decode_events
from .commits import check_commits
from .probes import probe


class WorkedOut(NamedTuple):
    session: Stale
    rows: Settled | None
    """None if a fault of ours stopped it."""
    probed: list[AnyEvent]
    fault: str = ""
    """For the writer to log: a worker has no log."""


def session_of(session_id: str, event_rows: Iterable[Any], knowledge: Knowledge) -> Session:
    events, forked = decode_events(event_rows)
    session = Session(session_id, knowledge, forked=forked)
    session.apply(events)
    return session


def work_out(stale: Stale, load: Callable[[], Session], now: float) -> WorkedOut:
    try:
        session = load()
        probed = probe(session)
        session.apply(probed)
        # After the others, since it needs the project.
        commits = check_commits(session, now)
        session.apply(commits.events)
        # A call that no hook has seen yet turns into a miss by growing older.
        final = abs(now - (session.outline.last_at or 0)) > GRACE_SECONDS
        rows = settled_rows(stale, settle(Sheet(session, now)), final, commits.awaited)
        return WorkedOut(stale, rows, [*probed, *commits.events])
    except Exception:  # noqa: BLE001 (the border of one session: it costs only itself)
        return WorkedOut(stale, None, [], traceback.format_exc())

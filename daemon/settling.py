"""Working a session out in full. It runs in a thread of the writer, or in a worker process."""

import logging
from typing import NamedTuple

from ..events.types import AnyEvent
from ..signals.declare import Sheet
from ..signals.sections.routing import GRACE_SECONDS
from ..signals.session import Session
from ..signals.summarise import settle
from ..store.derived import Settled, Stale, settled_rows
from .probes import probe

log = logging.getLogger(__name__)


class WorkedOut(NamedTuple):
    session: Stale
    rows: Settled | None
    """None if a fault of ours stopped it."""
    probed: list[AnyEvent]


def work_out(stale: Stale, session: Session, now: float) -> WorkedOut:
    try:
        probed = probe(session)
        session.apply(probed)
        # A call that no hook has seen yet turns into a miss by growing older.
        final = abs(now - (session.outline.last_at or 0)) > GRACE_SECONDS
        return WorkedOut(stale, settled_rows(stale, settle(Sheet(session, now)), final), probed)
    except Exception:  # The border of one session: it costs only itself.
        log.exception("Could not work out session %s", session.id)
        return WorkedOut(stale, None, [])

"""Which sessions count as running."""

from sqlite3 import Connection

from ctxstats.signals.report import Overview
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import list_sessions
from msgspec.structs import replace

# A client that is killed never says that it ended, and one with no hooks never says anything.
_HOOKED_QUIET_SECONDS = 30 * 60
_UNHOOKED_QUIET_SECONDS = 2 * 60


def running_sessions(db: Connection, filters: Filters, now: float) -> list[Overview]:
    """The most recently active first."""
    recent = list_sessions(db, replace(filters, since=now - _HOOKED_QUIET_SECONDS))
    return [session for session in recent if _is_running(session, now)]


def _is_running(session: Overview, now: float) -> bool:
    if session.live:
        return session.state != "ended"
    # Either way, since a log from a machine with a wrong clock can be dated in the future.
    return abs(now - (session.last_at or 0)) < _UNHOOKED_QUIET_SECONDS

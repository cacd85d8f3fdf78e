"""Questions about sessions: the list, one session, and those that are running.

They read stored rows only, and so import neither the writer nor the catalogue of signals.
"""

from sqlite3 import Connection

from msgspec import Struct

from ..core.checkout import branch_of, find_checkout, worktrees_of
from ..core.errors import UserError
from ..signals.report import Overview, Report
from ..signals.states import QUIET_SECONDS, Reason, State
from ..store.bookkeeping import is_unredacted
from ..store.filters import IS_SESSION, NO_FILTERS, TITLE, Filters
from ..store.lifecycle import AWAITS_READINGS, IS_UNREAD
from ..store.sessions import OVERVIEW_COLUMNS, load_report, load_text, overview_of_row
from .errors import NotFoundError

_MAX_CANDIDATES = 5
_RECENT_SESSIONS = 200

# How long a quiet session without our hooks counts as running, since it never says that it ended.
_UNHOOKED_QUIET_SECONDS = 2 * 60
_JUST_FINISHED_SECONDS = 600
_NEEDS_THE_USER = (State.WAITING, State.STOPPED)

# A session that is not yet computed has no figures, and a plugin may report before any hook.
_CAN_BE_NAMED = f"""(
    {IS_SESSION} OR {AWAITS_READINGS}
    OR EXISTS (SELECT 1 FROM events WHERE session = s.number AND kind = 'reported')
)"""

_JUDGED = """
SELECT id FROM sessions s
WHERE EXISTS (SELECT 1 FROM events WHERE session = s.number AND kind = 'judged') ORDER BY id
"""


class SessionPage(Struct):
    sessions: list[Overview]
    total: int
    """How many sessions match, including those beyond the limit."""


def session_page(db: Connection, filters: Filters, limit: int | None) -> SessionPage:
    """Return the most recently active sessions, and how many match in all."""
    sessions = list_sessions(db, filters, limit)
    is_cut = len(sessions) == limit
    return SessionPage(sessions, count_sessions(db, filters) if is_cut else len(sessions))


def session_detail(db: Connection, session: str) -> tuple[Report, str]:
    """Return a session's figures, signals and findings, and its short id."""
    return load_report(db, session), short_id(db, session)


def list_sessions(db: Connection, filters: Filters, limit: int | None = None) -> list[Overview]:
    """Return the sessions that match, the most recently active first."""
    where, values = filters.where_sessions()
    rows = db.execute(
        f"SELECT {OVERVIEW_COLUMNS} FROM sessions s WHERE {where} "
        "ORDER BY last_at DESC, id LIMIT ?",
        [*values, -1 if limit is None else limit],
    )
    return [overview_of_row(row) for row in rows]


def count_sessions(db: Connection, filters: Filters = NO_FILTERS) -> int:
    where, values = filters.where_sessions()
    count: int = db.execute(f"SELECT count(*) FROM sessions s WHERE {where}", values).fetchone()[0]
    return count


def unread_sessions(db: Connection, filters: Filters) -> set[str]:
    """Return the sessions of which only totals are known so far."""
    where, values = filters.where_sessions()
    query = f"SELECT id FROM sessions s INDEXED BY stale_sessions WHERE {IS_UNREAD} AND {where}"
    return {session for (session,) in db.execute(query, values)}


def latest_session(db: Connection, filters: Filters = NO_FILTERS) -> str | None:
    """Return the id of the user's latest session, ignoring those that plugins started."""
    where, values = filters.where_sessions()
    row = db.execute(
        f"SELECT id FROM sessions s WHERE {where} AND helper_of IS NULL "
        "ORDER BY last_at DESC, id LIMIT 1",
        values,
    ).fetchone()
    return str(row[0]) if row else None


def judged_sessions(db: Connection) -> list[str]:
    return [session for (session,) in db.execute(_JUDGED)]


def find_session(db: Connection, prefix: str) -> str:
    """Return the id that equals `prefix`, or the only one that starts with it."""
    rows = db.execute(
        f"SELECT id, {TITLE} FROM sessions s WHERE id >= ?1 AND substr(id, 1, length(?1)) = ?1 "
        f"AND {_CAN_BE_NAMED} ORDER BY id LIMIT ?2",
        (prefix, _MAX_CANDIDATES + 1),
    ).fetchall()
    if not rows:
        raise NotFoundError(f"No session starts with '{prefix}'.", "sessions")
    if len(rows) == 1 or rows[0][0] == prefix:
        return str(rows[0][0])
    listed = "".join(f"\n  {found}  {title or ''}" for found, title in rows[:_MAX_CANDIDATES])
    more = "\n  …" if len(rows) > _MAX_CANDIDATES else ""
    raise UserError(f"Several sessions start with '{prefix}'. Type more of one:{listed}{more}")


def short_id(db: Connection, session: str) -> str:
    """Return the shortest unique start of a session's id, of at least eight characters."""
    neighbours = db.execute(
        "SELECT (SELECT max(id) FROM sessions WHERE id < ?1), "
        "(SELECT min(id) FROM sessions WHERE id > ?1)",
        (session,),
    ).fetchone()
    length = 8
    while length < len(session) and any(n and n.startswith(session[:length]) for n in neighbours):
        length += 1
    return session[:length]


def running_sessions(db: Connection, filters: Filters, now: float) -> list[Overview]:
    """Return the sessions that count as running, those that need the user first."""
    sessions = _active_or_watched(db, filters, now - QUIET_SECONDS)
    running = [session for session in sessions if _is_running(session, now)]
    return sorted(running, key=lambda each: (_urgency(each, now), each.started_at or 0, each.id))


def _active_or_watched(db: Connection, filters: Filters, since: float) -> list[Overview]:
    """Return the sessions that were active since then, or whose client still runs."""
    where, values = filters.where_sessions()
    rows = db.execute(
        f"SELECT {OVERVIEW_COLUMNS} FROM sessions s WHERE {where} AND number IN ("
        "SELECT number FROM sessions WHERE last_at >= ? "
        "UNION SELECT number FROM sessions WHERE process IS NOT NULL)",
        [*values, since],
    )
    return [overview_of_row(row) for row in rows]


def _is_running(session: Overview, now: float) -> bool:
    if session.live:
        return session.state != State.ENDED
    # `abs`, since a log from a machine with a wrong clock can be dated in the future.
    return abs(now - (session.last_at or 0)) < _UNHOOKED_QUIET_SECONDS


def _urgency(session: Overview, now: float) -> tuple[int, float]:
    """Rank a running session by how much it needs the user, and then by how long it has."""
    (state, reason), since = session.state_at(now), session.state_since or 0
    if state in _NEEDS_THE_USER:
        return _NEEDS_THE_USER.index(state), since
    if reason == Reason.ANSWER_UNSEEN and now - since < QUIET_SECONDS:
        return 2, since
    if reason == Reason.FINISHED and now - since < _JUST_FINISHED_SECONDS:
        return 3, since
    return 5 if state in (State.IDLE, State.UNKNOWN) else 4, 0


def hooked_sessions(db: Connection, since: float, *, ended: bool = False) -> list[Overview]:
    """Return the user's sessions that our hooks recorded and that were active since then."""
    return [
        each
        for each in list_sessions(db, Filters(since=since))
        if each.live and not each.helper_of and (ended or each.state != State.ENDED)
    ]


def call_in_flight(db: Connection, session: Overview) -> str | None:
    """Return the text of the call that a session is running, or is waiting for the user about."""
    if not (call := session.call_in_flight) or is_unredacted(db, session.id):
        return None
    return load_text(db, session.id, f"command:{call}")


def current_branch(session: Overview) -> str | None:
    """Return a running session's branch. Its log names one only now and then."""
    logged, checkout = session.latest_branch, find_checkout(session.cwd or "")
    if checkout is None or (here := branch_of(checkout.top) or None) == logged:
        return logged
    # The session may have moved to another worktree, which then has the logged branch.
    others = map(branch_of, [checkout.project, *worktrees_of(checkout.project)])
    return logged if logged and logged in others else here


def session_of_call(db: Connection, call: str, *, by_hook: bool = True) -> str | None:
    """Return the recent session that made a call. Without `by_hook`, only a transcript counts."""
    row = db.execute(
        "SELECT s.id FROM (SELECT id, number FROM sessions ORDER BY last_at DESC LIMIT ?) s "
        "CROSS JOIN events e ON e.session = s.number AND e.kind IN (?, 'tool_use') "
        "AND e.id = ? WHERE NOT e.copied LIMIT 1",
        (_RECENT_SESSIONS, "call_started" if by_hook else None, call),
    ).fetchone()
    return str(row[0]) if row else None

"""What a fix is predicted to save, and what the bills since then show that it has."""

from collections.abc import Sequence
from functools import cache
from math import inf
from sqlite3 import Connection
from typing import NamedTuple

from ..clients.claude import CLIENT_ID as CLAUDE_CODE
from ..core.errors import UserError
from ..events.changes import Change
from ..replay.history import Agent, History
from ..replay.levers import Setup
from ..replay.plan import Plan
from ..replay.proof import Proof, prove
from ..store.filters import Filters
from .whatif import Replays

_MOST_SESSIONS_BEFORE = 30
_STARTED = """
SELECT id FROM sessions s
WHERE {where} AND client = ? AND helper_of IS NULL AND requests
  AND started_at > ? AND started_at <= ?
ORDER BY started_at DESC LIMIT ?
"""


class FixPeriod(NamedTuple):
    """When and where a change was in force."""

    change: Change
    project: str | None
    since: float
    until: float | None
    tokens_removed: int | None
    """As its check measured."""

    def covers(self, agent: Agent) -> bool:
        is_during = self.since < agent.session.trace.threads[0].turns[0].at <= (self.until or inf)
        return is_during and self.project in (None, agent.session.project)

    def tokens_in(self, agent: Agent) -> float:
        """Return what it would take out of an agent's first request, and at least a token.

        The check can't size a server, nor a log a hook of no known owner, so the larger counts.
        """
        plan = Plan().with_change(self.change)
        first = ((text, n) for text in agent.thread.texts for turn, n in text.steps if not turn)
        return max(sum(plan.share_of(text) * n for text, n in first), self.tokens_removed or 0, 1)


def predict(
    db: Connection, change: Change, project: str | None, setup: Setup, now: float
) -> dict[str, float] | None:
    """Return the share of the bill that a change would have saved, or None if no session tells.

    As in advice, that is beyond the changes in force.
    """
    replays = Replays(db, _sessions(db, project, -inf, inf), now)
    if not replays.history.billed_usd:
        return None
    try:
        plan = Plan().with_change(replays.checked(change))
    except UserError:
        return None
    outcome = replays.starting_from(replays.in_force(setup)).outcome(plan)
    if not outcome.saving_usd:
        return None
    costs = {"share": outcome.cost_usd, "low": outcome.high_usd, "high": outcome.low_usd}
    return {key: 1 - usd / outcome.before_usd for key, usd in costs.items()}


def proof_of(db: Connection, fix: FixPeriod, every_fix: Sequence[FixPeriod], now: float) -> Proof:
    def history(since: float, until: float, limit: int = -1) -> History:
        return Replays(db, _sessions(db, fix.project, since, until, limit), now).history

    others = [each for each in every_fix if each is not fix and each.change.lever.removes]
    size = cache(FixPeriod.tokens_in)

    def own_share(earlier: Agent, later: Agent) -> float:
        since = (size(f, earlier) * (f.covers(later) - f.covers(earlier)) for f in others)
        return size(fix, earlier) / (size(fix, earlier) + max(sum(since), 0))

    before = history(-inf, fix.since, _MOST_SESSIONS_BEFORE)
    return prove(fix.change, before, history(fix.since, fix.until or inf), own_share)


def _sessions(
    db: Connection, project: str | None, since: float, until: float, limit: int = -1
) -> Filters:
    """Return a filter for the latest Claude Code sessions that started in a period."""
    where, values = Filters(projects=(project,) if project else None).where_sessions()
    rows = db.execute(_STARTED.format(where=where), [*values, CLAUDE_CODE, since, until, limit])
    return Filters(sessions=tuple(session for (session,) in rows))

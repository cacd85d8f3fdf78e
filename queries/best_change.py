"""The history's total and the change that would have saved most, for the overview.

A replay of a long history is too slow for that screen, so the answer is kept in a file until the
history has grown, a day has passed or a setting has changed.
"""

from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from .. import __version__
from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import Paths
from ..events.changes import Change
from ..events.measures import content_hash
from ..signals.gaps import Reason, reasons_of
from ..store.filters import Filters
from ..store.lifecycle import AWAITS_TRACE

if TYPE_CHECKING:
    from ..replay.levers import Setup
    from .whatif import Replay

KEPT_SECONDS = 86_400
_KEPT_GROWTH = 0.01


class BestChange(Struct):
    change: Change
    client: str
    saving_usd: float
    low_usd: float
    high_usd: float


class HistoryTotal(Struct):
    sessions: int
    cost_usd: float | None
    lower_bound: bool
    since: float | None
    best: BestChange | None = None
    lower_bound_reasons: list[Reason] = []


class _Kept(Struct):
    key: str
    at: float
    cost_usd: float
    best: BestChange | None


def history_total(
    db: Connection,
    filters: Filters,
    paths: Paths,
    setup: "Setup",
    now: float,
    advice: "Callable[[], Replay] | None" = None,
) -> HistoryTotal:
    """Return the total and the best change. `advice` is for a caller that replays elsewhere."""
    where, values = filters.where_sessions()
    sums = "count(*), sum(cost_usd), count(gaps) > 0, min(nullif(started_at, 0))"
    count, usd, has_gaps, since = db.execute(
        f"SELECT {sums} FROM sessions s WHERE {where}", values
    ).fetchone()
    total = HistoryTotal(count, usd, bool(has_gaps), since)
    if has_gaps:
        rows = db.execute(f"SELECT gaps FROM sessions s WHERE {where} AND gaps NOT NULL", values)
        total.lower_bound_reasons = reasons_of(gaps for (gaps,) in rows)
    awaited = f"SELECT 1 FROM sessions s INDEXED BY stale_sessions WHERE stale AND {AWAITS_TRACE}"
    if not usd or db.execute(awaited).fetchone():
        return total
    rows = db.execute(f"SELECT DISTINCT project FROM sessions s WHERE {where}", values)
    in_force = setup.in_force(sorted(project for (project,) in rows if project))
    key = content_hash(ascii((__version__, filters, in_force)))
    kept = _read(paths)
    is_recent = kept and kept.key == key and 0 <= now - kept.at < KEPT_SECONDS
    if not (kept and is_recent and is_nearly_unchanged(kept.cost_usd, usd)):
        from .whatif import Replays

        db.rollback()  # The WAL would grow for as long as the replay takes.
        advised = advice() if advice else Replays(db, filters, now).advice(setup)
        kept = _Kept(key, now, usd, _best_change(advised))
        with suppress(OSError, UserError):
            write_private(paths.best_change, msgspec.json.encode(kept))
    total.best = kept.best
    return total


def is_nearly_unchanged(kept_usd: float, usd: float) -> bool:
    """Return whether a history's cost has not shrunk since a replay, and has grown but little."""
    return -1e-9 <= usd - kept_usd <= _KEPT_GROWTH * usd


def _read(paths: Paths) -> _Kept | None:
    try:
        return msgspec.json.decode(paths.best_change.read_bytes(), type=_Kept)
    except (OSError, ValueError, RecursionError):
        return None


def _best_change(advised: "Replay") -> BestChange | None:
    for each in advised.scenarios[:1]:
        outcome = each.outcome
        return BestChange(
            each.changes[0], outcome.plan.client, outcome.saving_usd, *outcome.saving_range
        )
    return None

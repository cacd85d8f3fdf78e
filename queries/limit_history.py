"""Loads the usage limits' windows with their requests, and learns each limit's rate from them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from math import inf
from operator import attrgetter
from sqlite3 import Connection

from ..signals.usage_limits import Window, windows_of
from ..stats.limit_division import Division, Ledger, batches, divide, ledgers
from ..stats.limit_rate import Rate, Request
from .limits import limit_samples

HISTORY_DAYS = 28
"""How long before a period the readings that teach its rate may be."""

REQUEST_COLUMNS = """
r.at, r.session, r.model, r.input, r.output, r.cache_read, r.cache_write, r.cost_usd, r.agent_type
"""

_DAY = 86_400

_LAST_RESET = """
SELECT max(json_extract(facts, '$.resets_at')) FROM events
WHERE kind = 'limit_seen' AND json_extract(facts, '$.resets_at') <= ?
"""

# What is billed outside the transcript has no time of its own, so the rate has to absorb it.
_REQUESTS = f"""
SELECT {REQUEST_COLUMNS}
FROM sessions s INDEXED BY sessions_by_time CROSS JOIN requests r ON r.session = s.number
WHERE s.last_at >= ?1 AND s.client = ?3 AND coalesce(s.started_at, 0) <= ?2
AND r.at BETWEEN ?1 AND ?2 AND NOT r.unlogged
"""


class Batch:
    """Windows of one limit that are fitted together. Nothing is loaded until it is asked for."""

    def __init__(self, db: Connection, windows: list[Window], history: list[Window]) -> None:
        self.windows, self._db, self._history = windows, db, history

    @cached_property
    def ledgers(self) -> dict[Window, Ledger]:
        client, pool, minutes = kind = self.windows[0].kind
        start = min(each.started_at for each in self.windows) - 1
        end = max(each.ended_at for each in self.windows)
        rows = self._db.execute(_REQUESTS, (start, end, client))
        requests = sorted(map(Request._make, rows), key=attrgetter("at", "session"))
        pools: dict[str, set[int]] = defaultdict(set)
        for each in self._history:
            if each.kind[::2] == (client, minutes):
                pools[each.kind[1].lower()] |= each.reporters
        if pool or len(pools) > 1:
            requests = _of_pool(requests, pool.lower(), pools)
        same = [each for each in self._history if each.kind == kind]
        return {each.window: each for each in ledgers(self.windows, same, requests)}

    @cached_property
    def divisions(self) -> dict[Window, Division]:
        """Empty if the readings are too few for a rate."""
        return {each.ledger.window: each for each in divide(list(self.ledgers.values()))}


def _of_pool(requests: list[Request], pool: str, pools: dict[str, set[int]]) -> list[Request]:
    """Keep a pool's requests. It has the model that it is named after, or else its reporters."""
    models = {each.model.lower() for each in requests}
    if pool in models:
        return [each for each in requests if each.model.lower() == pool]
    if pool:
        return [each for each in requests if each.session in pools[pool]]
    others = set().union(*pools.values()) - pools[""]
    named = pools.keys() - {""}
    return [r for r in requests if r.session not in others and r.model.lower() not in named]


def load_batches(
    db: Connection, now: float, since: float | None = None, until: float | None = None
) -> Iterator[Batch]:
    """Yield each limit's batches, the latest first. With no period, end at the last reading."""
    latest = inf if until is None else until + HISTORY_DAYS * _DAY
    (last_reset,) = db.execute(_LAST_RESET, (min(until or now, now) + 8 * _DAY,)).fetchone()
    start = min(last_reset or now, until or now, now) if since is None else since
    samples = limit_samples(db, start - HISTORY_DAYS * _DAY, latest)
    # A reading from the future comes from a wrong clock.
    history = windows_of(each for each in samples if each.at <= now + 3600)
    for _, same in groupby(history, attrgetter("kind")):
        yield from (Batch(db, windows, history) for windows in batches(list(same)))


def learned_rates(db: Connection, now: float) -> dict[tuple[str, str, int], Rate]:
    """Return the latest rate of each client, pool and window's minutes, for `points_for`."""
    rates = {}
    for kind, same in groupby(load_batches(db, now), lambda batch: batch.windows[0].kind):
        if divisions := next(same).divisions:
            rates[kind] = list(divisions.values())[-1].rate
    return rates

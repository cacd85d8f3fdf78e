"""A session's conversation, as an outline of entries without their texts.

`conversation_texts.py` gives the texts of any slice. The outline needs only the session's events
and its stored costs: it runs no model of the context, and opens no log.
"""

from bisect import bisect_left
from functools import cached_property
from operator import add
from sqlite3 import Connection
from typing import NamedTuple

from ..core.errors import UserError
from ..core.garbage import garbage_collector_paused
from ..events import types as ev
from ..events.collector import TextKind, text_key
from ..signals.records import Call
from ..signals.report import Overview
from ..store.blocks import FACTS, in_stored_order
from ..store.rows import decode_events
from ..store.sessions import OVERVIEW_COLUMNS, overview_of_row
from .conversation_builder import EntryBuilder
from .conversation_entries import Entry, Kind

_KINDS = """(
'prompt', 'reply', 'tool_use', 'tool_result', 'call_started', 'call_finished', 'task_update',
'hook_run', 'injection', 'context', 'compacted', 'api_error', 'follows', 'rolled_back',
'turn_started', 'agent_named', 'whereabouts'
)"""
# Most runs of other hooks change nothing that a reader would see.
_OF_SESSION = f"""
session = ? AND kind IN {_KINDS}
AND (kind != 'hook_run' OR instr(facts, '"failed"') OR instr(facts, '"rewrote_to"'))
"""
_PLACE = "iif(typeof(facts) = 'blob', facts, x'')"  # One that is packed anew is the highest.
_EVENTS = f"""
SELECT 0, kind, id, at, position, {FACTS}, length(facts), {_PLACE} FROM events
WHERE {in_stored_order("events", f"{_OF_SESSION} AND +number > ? AND copied = ?")}
"""
_LOW_BITS = 0xFFFFFF
# An event that is replaced, deleted, masked or found to be a copy changes one of these.
_CHECKSUM = f"""
SELECT count(*), total(position & {_LOW_BITS}), total(copied), total(length(facts)),
       coalesce(max({_PLACE}), x'')
FROM events WHERE {_OF_SESSION} AND +number <= ?
"""


class _Loaded(NamedTuple):
    """The events up to the number `last`."""

    last: int
    sums: tuple[float, ...]
    last_place: bytes
    own: list[ev.AnyEvent]
    copied: list[ev.AnyEvent]


class Outline:
    """A session's entries in reading order. A subagent's follow the call that started it."""

    def __init__(
        self, session: Overview, entries: list[Entry], loaded: _Loaded, built: EntryBuilder
    ) -> None:
        self.session, self.entries = session, entries
        self.text_since = built.text_since
        self.turn_starts = built.turn_starts
        """For each agent, the positions of the lines that a reader needs before a turn's others."""
        self.other_usd = None
        """What the session was billed beyond its entries, as for titles and unlogged requests."""
        if session.cost_usd is not None:
            self.other_usd = max(session.cost_usd - sum(e.cost_usd or 0 for e in entries), 0)
        self.logs: dict[str | None, list[str]] = {}
        """Each agent's files, once they were looked for. Under None are all that were imported."""
        self._loaded = loaded
        self._row: object = None  # The session's row, which changes whenever its entries can.

    def index_of(self, name: str) -> int | None:
        """Return where an entry is, given its id, a call's or request's id, or a text's key."""
        return self._indexes.get(name)

    @cached_property
    def _indexes(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, entry in enumerate(self.entries):
            names = [entry.id, entry.key, entry.request]
            if isinstance(call := entry.source, Call):
                results = {call.id, call.result_name, *(each.result for each in call.updates)}
                names += [call.id, *(text_key(TextKind.RESULT, each) for each in results)]
            for name in filter(None, names):
                found.setdefault(name, index)
        return found

    def index_near(self, key: str, at: float) -> int | None:
        """Return the entry of a stored text or, for one that has none, the nearest in time."""
        if (index := self.index_of(key)) is not None:
            return index
        after = bisect_left(self._by_time, (at,))
        near = self._by_time[max(after - 1, 0) : after + 1]
        return min(near, key=lambda each: abs(each[0] - at))[-1] if near else None

    @cached_property
    def _by_time(self) -> list[tuple[float, bool, int]]:
        """The entries' times and indexes. Of those at one moment, a call comes first."""
        return sorted((e.at, e.kind is not Kind.CALL, n) for n, e in enumerate(self.entries))

    @property
    def last_event(self) -> int:
        """The number of the store's last event when this was read."""
        return self._loaded.last


def outline(db: Connection, session: str, earlier: Outline | None = None) -> Outline:
    """Return a session's outline. Given an `earlier` one, only the events since then are read.

    That same object is returned if nothing has changed. New requests and calls have no cost until
    the writer has recomputed the session.
    """
    columns = f"number, text_since, revision, stale, streamed IS NULL, {OVERVIEW_COLUMNS}"
    row = db.execute(f"SELECT {columns} FROM sessions s WHERE id = ?", (session,)).fetchone()
    if not row:
        raise UserError(f"The session {session} is not in the store.")
    number, text_since, overview = row[0], row[1], overview_of_row(row[5:])
    if earlier and earlier.session.id != session:
        earlier = None
    if earlier and earlier._row == row:
        return earlier
    with garbage_collector_paused():
        loaded = _load(db, number, earlier._loaded if earlier else None)
        built = EntryBuilder(db, number, overview, text_since)
        found = Outline(overview, built.entries(loaded.own, loaded.copied), loaded, built)
    found._row = row
    return found


def _load(db: Connection, number: int, known: _Loaded | None) -> _Loaded:
    checksum = known and db.execute(_CHECKSUM, (number, known.last)).fetchone()
    if not known or checksum != (*known.sums, known.last_place):
        known = _Loaded(0, (0, 0, 0, 0), b"", [], [])
    [(last, shares)] = db.execute(
        "SELECT (SELECT coalesce(max(number), 0) FROM events), shares FROM sessions "
        "WHERE number = ?",
        (number,),
    )
    own = db.execute(_EVENTS, (number, known.last, 0)).fetchall()
    copied = db.execute(_EVENTS, (number, known.last, 1)).fetchall() if shares else []
    rows = own + copied
    places, sizes = sum(row[4] & _LOW_BITS for row in rows), sum(row[6] for row in rows)
    sums = tuple(map(add, known.sums, (len(rows), places, len(copied), sizes)))
    last_place = max([known.last_place, *(row[7] for row in rows)])
    own, copied = (decode_events(row[:6] for row in each) for each in (own, copied))
    return _Loaded(last, sums, last_place, known.own + own, known.copied + copied)

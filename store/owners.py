"""Deciding which session owns a message that a resume or a fork has copied.

The owner is, in this order: not a session that names another holder as its origin; the one with
the earliest copy; the one whose own lines start first; the one with the lower id. All of that is
in the log, so the order in which files are read makes no difference.

The owner's events are flagged `owned`, and the other holders' `copied`. A session is `undecided`
from any change that may make it win or lose a message. It is then compared with the present
owners alone, which takes time in proportion to its own lines. All holders of a message are
compared only if it has no owner yet, or if its owner may lose it.

The table `standings` caches each session's rank.
"""

import json
import math
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain
from typing import NamedTuple

from ..events.types import HOOK_KINDS
from .blocks import FACTS, in_stored_order
from .connection import Db
from .copies import FIRST_COPY, MATCHES, MessageKey, match_parameters
from .lifecycle import mark_stale

_MESSAGES_AT_ONCE = 200

_IS_LINE = f"(line NOTNULL OR identity NOTNULL OR kind IN {HOOK_KINDS!r})"
_ORIGIN = f"json_extract({FACTS}, '$.origin')"
_COLUMNS = "number, session, at, line, identity, owned, copied"

_LINES = f"""
SELECT {_COLUMNS}, {FIRST_COPY} NOTNULL, {_ORIGIN} FROM events e
WHERE {in_stored_order("events", "session = ?")} AND {_IS_LINE}
"""
_COPIES = f"SELECT {_COLUMNS} FROM events WHERE {MATCHES}"
_OWNED_COPIES = f"""
SELECT {_COLUMNS} FROM json_each(?1) j CROSS JOIN events INDEXED BY owned_by_line
WHERE line = j.value AND owned
UNION SELECT {_COLUMNS} FROM json_each(?2) j CROSS JOIN events INDEXED BY owned_by_identity
WHERE identity = j.value AND owned
"""

_RANKS = """
SELECT s.number, p.times, s.id, p.origins FROM json_each(?) j
CROSS JOIN sessions s ON s.number = j.value CROSS JOIN standings p ON p.session = s.number
"""

_MARK_CHANGED_RANKS = f"""
UPDATE sessions SET undecided = 1 WHERE number IN (
    SELECT e.session FROM events e NOT INDEXED CROSS JOIN standings p ON p.session = e.session
    WHERE e.number > ? AND {_IS_LINE}
      AND (at <= p.alone_from OR NOT instr(p.origins, json_quote({_ORIGIN})) AND {_ORIGIN} NOTNULL)
)
"""
_MARK_OVERTAKERS = """
UPDATE sessions SET undecided = 1
WHERE number IN (SELECT session FROM standings WHERE times BETWEEN ? AND ?)
"""


class _Copy(NamedTuple):
    """One session's event for a message. The original is one too."""

    event: int
    session: int
    at: float
    line: int | None
    identity: int | None
    owned: int
    copied: int


class _Rank(NamedTuple):
    """What ranks a session among the holders of any message."""

    times: bytes
    """The times of its lines, up to the first that no other session holds, packed to sort.

    A session and its forks begin with the same times. So the lower value is that of the session
    whose own lines start first, or of one that has none, since the others continued it.
    """
    id: str
    origins: frozenset[str]  # The sessions that its lines name as their origin.


class _Lines(NamedTuple):
    """A session's events, split by whether another session holds them too."""

    shared: list[_Copy]
    alone: list[_Copy]
    origins: frozenset[str]


async def mark_changed_ranks(db: Db, after_event: int) -> None:
    await db.run(_MARK_CHANGED_RANKS, after_event)


async def drop_ranks(db: Db, sessions: Collection[str]) -> None:
    chosen = "SELECT number FROM sessions WHERE id = ?"
    await db.executemany(f"DELETE FROM standings WHERE session = ({chosen})", zip(sessions))
    await db.executemany("UPDATE sessions SET undecided = 1 WHERE id = ?", zip(sessions))


async def clear_owners(db: Db) -> None:
    """Have every owner decided again from the events alone."""
    await db.run("DELETE FROM standings")
    await db.run("UPDATE events SET owned = 0 WHERE owned")
    await db.run("UPDATE sessions SET undecided = 1 WHERE shares")


async def next_undecided(db: Db) -> int | None:
    query = "SELECT max(number) FROM sessions INDEXED BY undecided_sessions WHERE undecided"
    [(number,)] = await db.run(query)
    return None if number is None else int(number)


async def owned_since(db: Db, keys: set[MessageKey], since: float) -> set[MessageKey]:
    """Return the keys among these whose owner made its event at this time or later."""
    return _keys(each for each in await _find_copies(db, _OWNED_COPIES, keys) if each.at >= since)


async def assign_owners(db: Db, session: int) -> set[str]:
    """Decide who owns each message of an undecided session. Return the sessions now stale."""
    if not await db.run("SELECT 1 FROM sessions WHERE number = ? AND undecided", session):
        return set()
    lines = await _lines(db, session)
    before = (await _stored_ranks(db, [session])).get(session)
    ranks = {session: (rank := await _store_rank(db, session, lines))}
    if before and before.times < rank.times and any(each.owned for each in lines.shared):
        await db.run(_MARK_OVERTAKERS, before.times, rank.times)
    has_new_origins = before is not None and not rank.origins <= before.origins

    changed = await _set_flags(db, [(each, False, False) for each in lines.alone])
    owned = await _find_copies(db, _OWNED_COPIES, _keys(lines.shared))
    await _add_ranks(db, ranks, owned)
    contested, flags = [], []
    for message in _group_by_message({*lines.shared, *owned}):
        owners = {each.session for each in message if each.owned}
        if owners != {_owner(message, ranks)} or (has_new_origins and session in owners):
            contested.append(message)
        else:
            flags += _flags(message, owners.pop())
    changed |= await _set_flags(db, flags)

    for start in range(0, len(contested), _MESSAGES_AT_ONCE):
        keys = _keys(chain(*contested[start : start + _MESSAGES_AT_ONCE]))
        changed |= await _compare_all_holders(db, keys, ranks)
    await db.run("UPDATE sessions SET undecided = 0 WHERE number = ?", session)
    stale = {ranks[number].id for number in changed}
    await mark_stale(db, stale)
    return stale


async def _compare_all_holders(db: Db, keys: set[MessageKey], ranks: dict[int, _Rank]) -> set[int]:
    """Decide these messages among all sessions that hold them. Return the sessions affected."""
    # Another holder may have the id that these lost, or more lines of the same request.
    while _keys(copies := await _find_copies(db, _COPIES, keys)) != keys:
        keys = _keys(copies)
    await _add_ranks(db, ranks, copies)
    flags, changed = [], set()
    for message in _group_by_message(copies):
        if len(holders := {each.session for each in message}) > 1:
            owner = _owner(message, ranks)
            flags += _flags(message, owner)
            # A fork's cost depends on which session it inherited from.
            if not any(each.owned for each in message if each.session == owner):
                changed |= holders - {owner}
    return changed | await _set_flags(db, flags)


def _owner(message: list[_Copy], ranks: dict[int, _Rank]) -> int:
    """Return the session that owns a message, by the order in this module's docstring."""
    holders = {ranks[each.session].id for each in message}

    def order(copy: _Copy) -> tuple[bool, float, bytes, str]:
        rank = ranks[copy.session]
        return not rank.origins.isdisjoint(holders), copy.at, rank.times, rank.id

    return min(message, key=order).session


def _group_by_message(copies: Collection[_Copy]) -> list[list[_Copy]]:
    """Group by request or call. A copy that has lost that id joins through its line."""
    identity_of_line = {h.line: h.identity for h in copies if h.line and h.identity}
    groups: dict[int | None, list[_Copy]] = defaultdict(list)
    for copy in copies:
        key = copy.identity or identity_of_line.get(copy.line or 0) or copy.line
        groups[key].append(copy)
    return list(groups.values())


def _keys(copies: Iterable[_Copy]) -> set[MessageKey]:
    return {(each.line, each.identity) for each in copies}


async def _find_copies(db: Db, query: str, keys: set[MessageKey]) -> list[_Copy]:
    return [_Copy(*row) for row in await db.run(query, *match_parameters(keys))]


def _flags(message: list[_Copy], owner: int) -> list[tuple[_Copy, bool, bool]]:
    return [(each, each.session == owner, each.session != owner) for each in message]


async def _set_flags(db: Db, flags: list[tuple[_Copy, bool, bool]]) -> set[int]:
    """Set `owned` and `copied`. Return the sessions that now count other events."""
    if new := [(*flag, each.event) for each, *flag in flags if flag != [each.owned, each.copied]]:
        await db.executemany("UPDATE events SET owned = ?, copied = ? WHERE number = ?", new)
    return {each.session for each, _, copied in flags if copied != each.copied}


async def _lines(db: Db, session: int) -> _Lines:
    rows = await db.run(_LINES, session)
    return _Lines(
        shared=[_Copy(*row) for *row, is_shared, _ in rows if is_shared],
        alone=[_Copy(*row) for *row, is_shared, _ in rows if not is_shared],
        origins=frozenset(origin for *_, origin in rows if origin),
    )


async def _add_ranks(db: Db, ranks: dict[int, _Rank], copies: Iterable[_Copy]) -> None:
    """Add these copies' sessions to `ranks`. One with an outdated rank is decided again later."""
    if wanted := {each.session for each in copies} - ranks.keys():
        ranks |= await _stored_ranks(db, wanted)
        for session in wanted - ranks.keys():
            ranks[session] = await _store_rank(db, session, await _lines(db, session))


async def _stored_ranks(db: Db, sessions: Iterable[int]) -> dict[int, _Rank]:
    rows = await db.run(_RANKS, json.dumps([*sessions]))
    return {n: _Rank(times, id_, frozenset(json.loads(names))) for n, times, id_, names in rows}


async def _store_rank(db: Db, session: int, lines: _Lines) -> _Rank:
    alone_from = min((each.at for each in lines.alone if each.at > 0), default=math.inf)
    times = sorted({each.at for each in lines.shared if 0 < each.at <= alone_from})
    times += [alone_from] if alone_from < math.inf else []
    packed = struct.pack(f">{len(times)}d", *times)
    origins = json.dumps(sorted(lines.origins), ensure_ascii=False)
    insert = "INSERT OR REPLACE INTO standings VALUES (?, ?, ?, ?)"
    await db.run(insert, session, alone_from, origins, packed)
    return (await _stored_ranks(db, [session]))[session]

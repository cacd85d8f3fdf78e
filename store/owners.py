"""Deciding which session owns a message that a resume or a fork has copied.

The owner is, in this order: not a session that names another holder as its origin; the one with
the earliest copy; the one whose own lines start first; the one with the lower id. All of that is
in the log, so the order in which files are read makes no difference.

The owner's events are flagged `owned`, and the other holders' `copied`. A session is `undecided`
from any change that may make it win or lose a message. It is then compared with the present
owners alone, which takes time in proportion to its own lines. All holders of a message are
compared only if it has no owner yet, or if its owner may lose it.

Every function here runs inside the writer's transaction.
"""

import json
import math
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ctxstats.events.types import HOOK_KINDS
from ctxstats.store.connection import Db
from ctxstats.store.copies import FIRST_COPY, MATCHES, Claim, claims_of
from ctxstats.store.lifecycle import mark_stale

_MESSAGES_AT_ONCE = 200

_IS_LINE = f"(line NOTNULL OR identity NOTNULL OR kind IN {HOOK_KINDS!r})"
_ORIGIN = "json_extract(facts, '$.origin')"
_COLUMNS = "number, session, at, line, identity, owned, copied"

_LINES = f"""
SELECT {_COLUMNS}, {FIRST_COPY} NOTNULL, {_ORIGIN} FROM events e WHERE session = ? AND {_IS_LINE}
"""
_HOLDINGS = f"SELECT {_COLUMNS} FROM events WHERE {MATCHES}"
_OWNED_HOLDINGS = f"""
SELECT {_COLUMNS} FROM json_each(?1) j CROSS JOIN events INDEXED BY owned_by_line
WHERE line = j.value AND owned
UNION SELECT {_COLUMNS} FROM json_each(?2) j CROSS JOIN events INDEXED BY owned_by_identity
WHERE identity = j.value AND owned
"""

_STANDINGS = """
SELECT s.number, p.times, s.id, p.origins FROM json_each(?) j
CROSS JOIN sessions s ON s.number = j.value CROSS JOIN standings p ON p.session = s.number
"""

_MARK_CHANGED_STANDINGS = f"""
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


class _Holding(NamedTuple):
    """One session's event of a message."""

    event: int
    session: int
    at: float
    line: int | None
    identity: int | None
    owned: int
    copied: int


class _Standing(NamedTuple):
    """What ranks a session among the holders of any message."""

    times: bytes
    """Those of its lines, up to the first that no other session holds, packed so that they sort.

    The sessions of a family begin with the same times. So the lower value is that of the session
    whose own lines start first, or of one that has none, since the others continued it.
    """
    id: str
    origins: frozenset[str]


class _Lines(NamedTuple):
    shared: list[_Holding]
    alone: list[_Holding]
    origins: frozenset[str]


async def mark_changed_ranks(db: Db, after_event: int) -> None:
    """Flag the sessions whose rank may be changed by the events after this one."""
    await db.execute_fetchall(_MARK_CHANGED_STANDINGS, (after_event,))


async def drop_ranks(db: Db, sessions: Collection[str]) -> None:
    """Have these sessions ranked again."""
    chosen = "SELECT number FROM sessions WHERE id = ?"
    await db.executemany(f"DELETE FROM standings WHERE session = ({chosen})", zip(sessions))
    await db.executemany("UPDATE sessions SET undecided = 1 WHERE id = ?", zip(sessions))


async def clear_owners(db: Db) -> None:
    """Have every owner decided again from the events alone."""
    await db.execute_fetchall("DELETE FROM standings")
    await db.execute_fetchall("UPDATE events SET owned = 0 WHERE owned")
    await db.execute_fetchall("UPDATE sessions SET undecided = 1 WHERE shares")


async def next_undecided(db: Db) -> int | None:
    query = "SELECT max(number) FROM sessions INDEXED BY undecided_sessions WHERE undecided"
    [(number,)] = await db.execute_fetchall(query)
    return None if number is None else int(number)


async def owned_since(db: Db, claims: Iterable[Claim], since: float) -> set[Claim]:
    """Return those of these claims whose owner made its event at this time or later."""
    rows = await db.execute_fetchall(_OWNED_HOLDINGS, claims_of(claims))
    return _claims(each for row in rows if (each := _Holding(*row)).at >= since)


async def assign_owners(db: Db, session: int) -> set[str]:
    """Decide the messages of a session, if it is undecided.

    Returns the sessions that won any, or whose copy has a new owner. Those are now stale.
    """
    query = "SELECT 1 FROM sessions WHERE number = ? AND undecided"
    if not await db.execute_fetchall(query, (session,)):
        return set()
    lines = await _lines(db, session)
    before = (await _stored_standings(db, [session])).get(session)
    standings = {session: (standing := await _store_standing(db, session, lines))}
    if before and before.times < standing.times and any(each.owned for each in lines.shared):
        await db.execute_fetchall(_MARK_OVERTAKERS, (before.times, standing.times))
    names_more = before is not None and not standing.origins <= before.origins

    changed = await _flag(db, [(each, False, False) for each in lines.alone])
    owned = await _holdings(db, _OWNED_HOLDINGS, lines.shared)
    await _add_standings(db, standings, owned)
    contested, flags = [], []
    for message in _same_messages({*lines.shared, *owned}):
        owners = {each.session for each in message if each.owned}
        if owners != {_owner(message, standings)} or (names_more and session in owners):
            contested.append(message)
        else:
            flags += _flags(message, owners.pop())
    changed |= await _flag(db, flags)

    for start in range(0, len(contested), _MESSAGES_AT_ONCE):
        some = [
            each for message in contested[start : start + _MESSAGES_AT_ONCE] for each in message
        ]
        changed |= await _compare_all_holders(db, some, standings)
    await db.execute_fetchall("UPDATE sessions SET undecided = 0 WHERE number = ?", (session,))
    stale = {standings[number].id for number in changed}
    await mark_stale(db, stale)
    return stale


async def _compare_all_holders(
    db: Db, some: Collection[_Holding], standings: dict[int, _Standing]
) -> set[int]:
    holdings = await _holdings(db, _HOLDINGS, some)
    # Another holder may have the id that these lost, or more lines of the same request.
    while _claims(holdings) != _claims(some):
        some, holdings = holdings, await _holdings(db, _HOLDINGS, holdings)
    await _add_standings(db, standings, holdings)
    flags, changed = [], set()
    for message in _same_messages(holdings):
        if len(holders := {each.session for each in message}) > 1:
            owner = _owner(message, standings)
            flags += _flags(message, owner)
            # A fork's cost depends on which session it inherited from.
            if not any(each.owned for each in message if each.session == owner):
                changed |= holders - {owner}
    return changed | await _flag(db, flags)


def _owner(message: list[_Holding], standings: dict[int, _Standing]) -> int:
    holders = {standings[each.session].id for each in message}

    def rank(holding: _Holding) -> tuple[bool, float, bytes, str]:
        standing = standings[holding.session]
        return not standing.origins.isdisjoint(holders), holding.at, standing.times, standing.id

    return min(message, key=rank).session


def _same_messages(holdings: Collection[_Holding]) -> list[list[_Holding]]:
    """Group by request or call. A copy that has lost that id joins through its line."""
    identity_of_line = {h.line: h.identity for h in holdings if h.line and h.identity}
    groups: dict[int | None, list[_Holding]] = defaultdict(list)
    for holding in holdings:
        key = holding.identity or identity_of_line.get(holding.line or 0) or holding.line
        groups[key].append(holding)
    return list(groups.values())


def _claims(holdings: Iterable[_Holding]) -> set[Claim]:
    return {(each.line, each.identity) for each in holdings}


async def _holdings(db: Db, query: str, like: Iterable[_Holding]) -> list[_Holding]:
    return [_Holding(*row) for row in await db.execute_fetchall(query, claims_of(_claims(like)))]


def _flags(message: list[_Holding], owner: int) -> list[tuple[_Holding, bool, bool]]:
    return [(each, each.session == owner, each.session != owner) for each in message]


async def _flag(db: Db, flags: list[tuple[_Holding, bool, bool]]) -> set[int]:
    """Set `owned` and `copied`. Returns the sessions that now count other events."""
    if new := [(*flag, each.event) for each, *flag in flags if flag != [each.owned, each.copied]]:
        await db.executemany("UPDATE events SET owned = ?, copied = ? WHERE number = ?", new)
    return {each.session for each, _, copied in flags if copied != each.copied}


async def _lines(db: Db, session: int) -> _Lines:
    rows = await db.execute_fetchall(_LINES, (session,))
    return _Lines(
        shared=[_Holding(*row) for *row, is_shared, _ in rows if is_shared],
        alone=[_Holding(*row) for *row, is_shared, _ in rows if not is_shared],
        origins=frozenset(origin for *_, origin in rows if origin),
    )


async def _add_standings(
    db: Db, standings: dict[int, _Standing], holdings: Iterable[_Holding]
) -> None:
    """Add those of these holders to `standings`.

    An outdated one does no lasting harm: its session is undecided, and will have its turn.
    """
    if wanted := {each.session for each in holdings} - standings.keys():
        standings |= await _stored_standings(db, wanted)
        for session in wanted - standings.keys():
            standings[session] = await _store_standing(db, session, await _lines(db, session))


async def _stored_standings(db: Db, sessions: Iterable[int]) -> dict[int, _Standing]:
    rows = await db.execute_fetchall(_STANDINGS, (json.dumps([*sessions]),))
    return {n: _Standing(times, id_, frozenset(json.loads(names))) for n, times, id_, names in rows}


async def _store_standing(db: Db, session: int, lines: _Lines) -> _Standing:
    alone_from = min((each.at for each in lines.alone if each.at > 0), default=math.inf)
    times = sorted({each.at for each in lines.shared if 0 < each.at <= alone_from})
    times += [alone_from] if alone_from < math.inf else []
    packed = struct.pack(f">{len(times)}d", *times)
    origins = json.dumps(sorted(lines.origins), ensure_ascii=False)
    await db.execute_fetchall(
        "INSERT OR REPLACE INTO standings VALUES (?, ?, ?, ?)",
        (session, alone_from, origins, packed),
    )
    return (await _stored_standings(db, [session]))[session]

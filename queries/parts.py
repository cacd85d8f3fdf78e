"""Where the money went: the parts of the bill in any period, beside the period before it."""

from collections import defaultdict
from datetime import datetime
from sqlite3 import Connection
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..signals.report import PartKind
from ..store.filters import Filters
from ..store.parts import sum_between
from .times import first_of_month, local_midnight

Sums = dict[tuple[PartKind, str], tuple[float, float]]
"""Tokens and dollars, by kind and name."""


class NamedPart(Struct, kw_only=True):
    name: str | None
    tokens: int | None
    """The tokens billed, so a text counts in every request that sent it. None for a surcharge."""
    cost_usd: float | None
    share: float | None
    previous_usd: float | None = None
    change_usd: float | None = None


class PartUsage(NamedPart, kw_only=True):
    """One kind of part, with its tools, files, skills or servers."""

    key: PartKind
    names: list[NamedPart]


class Period(Struct):
    since: float
    until: float


def previous_period(filters: Filters, now: float) -> Period | None:
    """Return the period of the same length before this one. Whole months give whole months."""
    since, until = filters.since, now if filters.until is None else filters.until
    if since is None or filters.sessions is not None or not 0 < until - since < since:
        return None
    first, end = datetime.fromtimestamp(since), datetime.fromtimestamp(until)
    if not first.time() == end.time() == datetime.min.time():
        return Period(2 * since - until, since)
    if first.day == end.day == 1:
        months = 12 * (end.year - first.year) + end.month - first.month
        return Period(local_midnight(first_of_month(first, -months)), since)
    return Period(local_midnight(first.date(), -(end - first).days), since)


def within(filters: Filters, period: Period) -> Filters:
    return replace(filters, since=period.since, until=period.until)


def usage_by_part(db: Connection, filters: Filters, period: Period | None) -> list[PartUsage]:
    """Return the parts, costliest first, and their change since `period`."""
    sums = part_sums(db, filters)
    before = part_sums(db, within(filters, period)) if period else {}
    whole = sum(dollars for _, dollars in sums.values())

    def named(keys: list[tuple[PartKind, str]], name: str | None) -> NamedPart:
        tokens, cost = (sum(sums.get(key, (0, 0))[n] for key in keys) for n in (0, 1))
        is_priced = bool(cost or not tokens)
        # With nothing recorded in the period before, there is nothing to compare with.
        previous = sum(before.get(key, (0, 0))[1] for key in keys) if before else None
        return NamedPart(
            name=name,
            tokens=round(tokens) or None,
            cost_usd=round(cost, 9) if is_priced else None,
            share=round(cost / whole, 6) if whole and is_priced else None,
            previous_usd=None if previous is None else round(previous, 9),
            change_usd=round(cost - previous, 9) if previous is not None and is_priced else None,
        )

    by_kind = defaultdict(list)
    for key in sorted({*sums, *before}):
        by_kind[key[0]].append(key)
    rows = []
    for kind, keys in by_kind.items():
        names = [named([key], key[1] or None) for key in keys] if keys[-1][1] else []
        figures = asdict(named(keys, None))
        rows.append(PartUsage(key=kind, names=sorted(names, key=_costliest_first), **figures))
    return sorted(rows, key=_costliest_first)


def _costliest_first(part: NamedPart) -> tuple[float, int]:
    return -(part.cost_usd or 0), -(part.tokens or 0)


def part_sums(db: Connection, filters: Filters, kind: PartKind | None = None) -> Sums:
    """Return what the period's requests paid for each part, or for each part of one kind."""
    return _sums(db, filters, "kind, name", kind, None)


def part_by_session(
    db: Connection, filters: Filters, kind: str, name: str | None
) -> dict[str, float]:
    """Return what each session paid in the period for a kind of part, or for one of that kind."""
    sums = _sums(db, filters, "(SELECT id FROM sessions WHERE number = session), kind", kind, name)
    return {session: cost for (session, _), (_, cost) in sums.items()}


def _sums(
    db: Connection, filters: Filters, keys: str, kind: str | None, name: str | None
) -> dict[tuple[Any, Any], tuple[float, float]]:
    """Return the tokens and dollars of the parts, grouped by two SQL expressions."""
    where, values = filters.where("x.at")
    inside = f"FROM sessions s CROSS JOIN requests x ON x.session = s.number WHERE {where}"
    chosen = "SELECT count(*) FROM requests WHERE session = s.number"
    sessions = db.execute(
        f"SELECT s.number, count(*), ({chosen}), ({chosen} AND at < ?) {inside} GROUP BY 1",
        [filters.since or 0, *values],
    ).fetchall()
    parts = (
        "FROM parts WHERE session IN (SELECT value FROM json_each(?)) "
        "AND kind = coalesce(?, kind) AND name = coalesce(?, name)"
    )
    # Only a session that crosses an end of the period needs its requests told apart.
    whole = [session for session, count, every, _ in sessions if count == every]
    cut = {s: (earlier, earlier + count) for s, count, every, earlier in sessions if count != every}
    query = f"SELECT {keys}, total(tokens), total(cost_usd) {parts} GROUP BY 1, 2"
    sums = {row[:2]: row[2:] for row in db.execute(query, (str(whole), kind, name))}
    query = f"SELECT {keys}, session, series {parts}"
    for *key, session, series in db.execute(query, (str([*cut]), kind, name)):
        tokens, cost = sum_between(series, *cut[session])
        known = sums.get(tuple(key), (0, 0))
        sums[tuple(key)] = known[0] + tokens, known[1] + cost
    return {key: figures for key, figures in sums.items() if any(figures)}


def rough_sessions(db: Connection, filters: Filters) -> int:
    """Count the sessions whose split rests on an older reader's facts."""
    where, values = filters.where_sessions()
    query = f"SELECT count(*) FROM sessions s WHERE s.rough_split AND s.requests AND {where}"
    count: int = db.execute(query, values).fetchone()[0]
    return count

"""Turning terms into MATCH expressions that are quick to rank. Both indexes have these columns."""

from collections.abc import Iterable
from sqlite3 import Connection

from ctxstats.runtime.index.words import Term

WEIGHTS = "2, 8, 1, 1"
"""For `bm25`: where it is, the names that it defines, its text, and its identifiers' parts."""

# Ranking costs the same for each row that matches, and common words tell the least.
_MOST_MATCHES = 20_000
_MOST_TERMS = 60


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(term.expression for term in terms)


def any_of(db: Connection, table: str, terms: Iterable[Term]) -> str | None:
    """The rarest terms, as many as are quick to rank. None if the index has none of them."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"
    counted = [
        (db.execute(query, (term.expression, _MOST_MATCHES)).fetchone()[0], term.expression)
        for term in terms
    ]
    chosen: list[str] = []
    room = _MOST_MATCHES
    for count, expression in sorted(pair for pair in counted if pair[0])[:_MOST_TERMS]:
        if (room := room - count) < 0:
            break
        chosen.append(expression)
    return " OR ".join(chosen) or None


def holders(db: Connection, table: str, term: Term, among: Iterable[int]) -> list[int]:
    numbers = ", ".join(map(str, among))
    query = f"SELECT rowid FROM {table} WHERE {table} MATCH ? AND +rowid IN ({numbers})"
    return [number for (number,) in db.execute(query, (term.expression,))]

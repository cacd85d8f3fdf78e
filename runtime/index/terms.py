"""Turn a query into search terms, and terms into MATCH expressions. A query is never syntax."""

import re
import zlib
from collections.abc import Iterable
from itertools import filterfalse
from sqlite3 import Connection
from typing import NamedTuple

from ...store.cjk import for_index

_WORD = re.compile(r"[^\W_]+")
_CAMEL_BOUNDARY = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_MIXED_CASE = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][a-z0-9]*+[A-Z][A-Za-z0-9]*+")
_QUOTED_OR_BARE = re.compile(r'"([^"\n]+)"(?!\S)|(\S+)')
_ALPHANUMERIC = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_MAX_NAME_CHARS = 60
_STOP_WORDS = re.compile(
    "an?|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|of|on|or|that|the|this|to|was"
    "|we|what|when|where|which|why|with"
)

BM25_WEIGHTS = "2, 8, 1, 1"
"""The weights of the columns: location, defined names, text, and parts of identifiers."""

# Ranking costs the same for each row that matches, and common words tell the least.
_MAX_MATCHES = 20_000
_MAX_TERMS = 60


class Term(NamedTuple):
    """Words that must appear together, as in `cart.total` or a quoted phrase."""

    text: str
    is_prefix: bool = False

    @property
    def words(self) -> list[str]:
        return _WORD.findall(_split_words(self.text))

    @property
    def expression(self) -> str:
        """The term for MATCH. It is quoted whole, so that SQLite splits it as it split the text."""
        spellings = dict.fromkeys([self.text, _split_words(self.text)])
        wildcard = "*" if self.is_prefix else ""
        phrases = (for_index(spelling).replace('"', " ") for spelling in spellings)
        return "(" + " OR ".join(f'"{phrase}"{wildcard}' for phrase in phrases) + ")"


def parse_query(query: str) -> list[Term]:
    """Return the distinct terms. Stop words count only if quoted, or if there is no other word."""
    query = query.encode(errors="replace").decode().replace("\0", " ")
    found = [pair for pair in _QUOTED_OR_BARE.findall(query) if _WORD.search("".join(pair))]
    meaningful = [pair for pair in found if not _STOP_WORDS.fullmatch(pair[1].lower())]
    texts = (quoted or bare for quoted, bare in meaningful or found)
    return list({text.lower(): Term(text) for text in texts}.values())


def camel_case_parts(text: str) -> str:
    """Return `get User` for `getUser`. SQLite splits `get_user` by itself."""
    # The pattern is slow, so skip the words in lower case.
    words = text.encode("ascii", "replace").translate(_ALPHANUMERIC).split()
    capitalised = list(filterfalse(bytes.islower, words))
    found = _MIXED_CASE.findall(b" ".join(capitalised).decode())
    return _split_words(" ".join(w for w in found if len(w) <= _MAX_NAME_CHARS and not w.isupper()))


def with_parts(text: str) -> str:
    """Return a text for indexing, followed by the parts of its camelCase words."""
    return for_index(f"{text} {camel_case_parts(text)}".rstrip())


def exact_name_token(name: str) -> str:
    """Return a token for exactly this name, unsplit and case-sensitive. No text contains it."""
    return f"\ue000{zlib.crc32(name.encode(errors='replace'))}"


def _split_words(text: str) -> str:
    return _CAMEL_BOUNDARY.sub(lambda boundary: " " + boundary[0], text)


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(term.expression for term in terms)


def any_of(db: Connection, table: str, terms: Iterable[Term]) -> str | None:
    """Return an OR of as many of the rarest terms as are quick to rank, or None if none occurs."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {table} MATCH ? LIMIT ?)"
    counted = [
        (db.execute(query, (term.expression, _MAX_MATCHES)).fetchone()[0], term.expression)
        for term in terms
    ]
    chosen: list[str] = []
    room = _MAX_MATCHES
    for count, expression in sorted(pair for pair in counted if pair[0])[:_MAX_TERMS]:
        if (room := room - count) < 0:
            break
        chosen.append(expression)
    return " OR ".join(chosen) or None


def rows_with_term(db: Connection, table: str, term: Term, among: Iterable[int]) -> list[int]:
    numbers = ", ".join(map(str, among))
    query = f"SELECT rowid FROM {table} WHERE {table} MATCH ? AND +rowid IN ({numbers})"
    return [number for (number,) in db.execute(query, (term.expression,))]

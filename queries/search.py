"""Finding stored text. What the user types is text, never query syntax."""

import math
import re
import shlex
from collections import defaultdict
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.core.paths import COWORK_FOLDER
from ctxstats.signals.totals import Fix, Hit
from ctxstats.store.cjk import for_index, from_index
from ctxstats.store.filters import Filters

MAX_QUERY_CHARS = 2_000

_MOST_TERMS = 100
_CANDIDATES = 400
_HALF_LIFE_DAYS = 30
_SNIPPET = 200
_WITNESSES_DIFFER_SECONDS = 1
_TERM = re.compile(r'"([^"]+)"(?!\S)|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_COLUMNS = """
s.id, t.at, t.kind, t.key, t.body, s.title, s.project, s.project_label, s.client, s.cwd,
s.log, s.started_at, s.shares
"""
_JOIN = "JOIN sessions s ON s.number = t.session"
_RESUME = {"claude-code": "claude --resume", "codex": "codex resume"}


class _Found(NamedTuple):
    session: str
    at: float
    kind: str
    key: str
    body: str
    title: str | None
    project: str | None
    project_label: str | None
    client: str | None
    cwd: str | None
    log: str | None
    started_at: float | None
    shares: int
    relevance: float


def search(
    db: Connection,
    text: str,
    filters: Filters,
    now: float,
    *,
    kinds: tuple[str, ...] = (),
    file: str | None = None,
    limit: int = 20,
) -> list[Hit]:
    """The best first: by relevance, by holding the very characters typed, and by recency."""
    if len(text) > MAX_QUERY_CHARS:
        raise UserError(f"The search is over {MAX_QUERY_CHARS:,} characters. Use a part of it.")
    text = text.encode(errors="replace").decode().replace("\0", " ").strip()
    terms = list(dict.fromkeys(quoted or bare for quoted, bare in _TERM.findall(text)))
    del terms[_MOST_TERMS:]
    if not terms:
        raise UserError("There is nothing to search for. Try `ctx-stats search KeyError`.")

    where, values = _narrowed(filters, kinds, file)
    most = max(_CANDIDATES, 2 * limit)
    rows = _by_index(db, terms, where, values, most) or _by_scan(db, terms, where, values, most)
    ranked = sorted(_without_copies(rows), key=lambda row: -_score(row, text, terms, now))
    return [_hit(db, row, text, terms) for row in ranked[:limit]]


def _without_copies(rows: list[_Found]) -> list[_Found]:
    """A fork holds copies of its parent's text, from before its own start."""
    originals: dict[tuple[str, str], list[_Found]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.started_at or math.inf):
        same = originals[row.key, row.body]
        times = [each.at for each in same if each.shares and row.shares]
        if not any(abs(row.at - at) < _WITNESSES_DIFFER_SECONDS for at in times):
            same.append(row)
    return [row for same in originals.values() for row in same]


def _narrowed(
    filters: Filters, kinds: tuple[str, ...], file: str | None
) -> tuple[str, list[object]]:
    where, values = filters.where("t.at")
    if kinds:
        where += f" AND t.kind IN ({', '.join('?' * len(kinds))})"
        values += kinds
    if file:
        ending = "/" + file.encode(errors="replace").decode().removeprefix("./").lstrip("/")
        where += " AND s.number IN (SELECT session FROM files WHERE substr('/' || path, ?) = ?)"
        values += [-len(ending), ending]
    return where, values


def _by_index(
    db: Connection, terms: list[str], where: str, values: list[object], most: int
) -> list[_Found]:
    """Each term is a phrase of its words. The last word may be the start of a longer one."""
    phrases = []
    for term in terms:
        if words := _WORD.findall(spaced := for_index(term)):
            # Quoted whole, so that SQLite splits it as it split the text.
            phrase = spaced.replace('"', " ")
            phrases.append(f'"{phrase}"' + ("*" if len(words[-1]) > 2 else ""))
    if not phrases:
        return []
    rows = db.execute(
        f"SELECT {_COLUMNS}, best.score FROM (SELECT t.number, -bm25(text_index) AS score "
        f"FROM text_index CROSS JOIN texts t ON t.number = text_index.rowid {_JOIN} "
        f"WHERE text_index MATCH ? AND {where} ORDER BY score DESC, t.at DESC LIMIT ?) best "
        f"JOIN texts t USING (number) {_JOIN}",
        [" ".join(phrases), *values, most],
    )
    return [_Found(*row) for row in rows]


def _by_scan(
    db: Connection, terms: list[str], where: str, values: list[object], most: int
) -> list[_Found]:
    """For what the index does not hold: punctuation, and the middle of an identifier."""
    patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", for_index(term)) + "%" for term in terms]
    holds_all = " AND ".join(["t.body LIKE ? ESCAPE '\\'"] * len(patterns))
    rows = db.execute(
        f"SELECT {_COLUMNS}, 1.0 FROM texts t CROSS {_JOIN} WHERE {holds_all} AND {where} "
        "ORDER BY t.at DESC LIMIT ?",
        [*patterns, *values, most],
    )
    return [_Found(*row) for row in rows]


def _score(row: _Found, text: str, terms: list[str], now: float) -> float:
    body = from_index(row.body).lower()
    exactness = 1 + (text.lower() in body) + 2 * all(term.lower() in body for term in terms)
    freshness = 0.5 ** (max(now - row.at, 0) / 86_400 / _HALF_LIFE_DAYS)
    return float(row.relevance * exactness * (1 + freshness))


def _hit(db: Connection, row: _Found, text: str, terms: list[str]) -> Hit:
    snippet, highlights = _snippet(" ".join(from_index(row.body).split()), text, terms)
    return Hit(
        session_id=row.session,
        at=row.at,
        kind=row.kind,
        key=row.key,
        snippet=snippet,
        highlights=highlights,
        title=row.title,
        project=row.project,
        project_label=row.project_label,
        resume=_resume_command(row),
        fix=_fix(db, row),
    )


def _fix(db: Connection, row: _Found) -> Fix | None:
    found = db.execute(
        "SELECT f.edited, t.body, f.at FROM sessions s JOIN fixes f ON f.session = s.number "
        "JOIN texts t ON t.session = s.number AND t.key = 'command:' || f.passed "
        "WHERE s.id = ? AND f.failed = ?",
        (row.session, row.key.removeprefix("result:")),
    ).fetchone()
    return Fix(found[0].splitlines(), from_index(found[1]), found[2]) if found else None


def _resume_command(row: _Found) -> str | None:
    # Only the app can resume a Cowork session.
    if row.client not in _RESUME or COWORK_FOLDER in (row.log or ""):
        return None
    resume = f"{_RESUME[row.client]} {shlex.quote(row.session)}"
    return f"cd {shlex.quote(row.cwd)} && {resume}" if row.cwd else resume


def _snippet(body: str, text: str, terms: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Around the closest thing to what was typed: all of it, else a term, else a word."""
    words = _WORD.findall(text)
    patterns = (
        re.compile("|".join(map(re.escape, needles)), re.IGNORECASE)
        for needles in ([text], terms, words or terms)
    )
    pattern, first = next(((p, m) for p in patterns if (m := p.search(body))), (None, None))
    start = max(first.start() - _SNIPPET // 4, 0) if first else 0
    if first and start:
        start = body.find(" ", start, first.start()) + 1 or start
    end = max(start + _SNIPPET, first.end() if first else 0)
    snippet = ("…" if start else "") + body[start:end] + ("…" if end < len(body) else "")
    return snippet, [match.span() for match in pattern.finditer(snippet)] if pattern else []

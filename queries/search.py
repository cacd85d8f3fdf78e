"""Full-text search over stored text. What the user types is text, never query syntax."""

import json
import math
import re
from collections import Counter, defaultdict
from hashlib import blake2b
from sqlite3 import Connection
from typing import Literal, NamedTuple

from msgspec import Struct

from ..clients.registry import resume_command
from ..core.errors import UserError
from ..signals.report import Fix, Hit
from ..store.blocks import BODY, may_hold
from ..store.cjk import for_index, from_index
from ..store.filters import Filters
from .storage import PrunedText, pruned_text

MAX_QUERY_CHARS = 2_000

_MAX_TERMS = 100
_MAX_SKIPPED_HITS = 50
_CANDIDATES = 400
_MIN_SESSIONS = 6
_HITS_A_SESSION = 3
_QUICK_MATCHES = 1_000
_QUICK_SCANNED = 10_000
_HIT_ID = re.compile(r"[0-9a-f]{12}")
_HALF_LIFE_DAYS = 30
_SNIPPET_CHARS = 200
_SAME_MOMENT_SECONDS = 1
_TERM = re.compile(r'"([^"]+)"(?!\S)|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_COLUMNS = f"""
s.id, t.at, t.kind, t.key, {BODY}, s.title, s.project, s.project_label, s.client, s.cwd,
s.log, s.started_at, s.shares
"""
_JOIN = "JOIN sessions s ON s.number = t.session"

TextKind = Literal["prompt", "reply", "command", "result", "error", "summary"]


class SearchRequest(Struct, frozen=True):
    text: str
    limit: int
    kinds: tuple[TextKind, ...] = ()
    """The kinds of text to search. Empty means all."""
    file: str | None = None
    """The end of a path. Only sessions that read or edited such a file are searched."""
    skip_server: str | None = None
    """An MCP server whose calls are left out of the hits."""
    is_quick: bool = False
    """Whether to bound the work, for a search on each key. See `SearchResults.is_partial`."""


class SearchResults(Struct):
    hits: list[Hit]
    has_more: bool
    """Whether the limit cut off further hits."""
    pruned: PrunedText | None
    is_partial: bool = False
    """Whether a quick search saw only the last stored texts, so that a full one may find others."""


class HitPlace(NamedTuple):
    session: str
    key: str
    at: float


class _Match(NamedTuple):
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


def search(db: Connection, filters: Filters, request: SearchRequest, now: float) -> SearchResults:
    """Return the best hits, ranked by relevance, by exactness of the match and by recency."""
    text, limit, skipped = request.text, request.limit, request.skip_server
    if len(text) > MAX_QUERY_CHARS:
        raise UserError(f"The search is over {MAX_QUERY_CHARS:,} characters. Use a part of it.")
    text = text.encode(errors="replace").decode().replace("\0", " ").strip()
    terms = list(dict.fromkeys(quoted or bare for quoted, bare in _TERM.findall(text)))
    del terms[_MAX_TERMS:]
    if not terms:
        raise UserError("There is nothing to search for. Give a word, such as KeyError.")

    where, values = _condition(filters, request.kinds, request.file)
    wanted = limit + (_MAX_SKIPPED_HITS if skipped else 1)
    finder = _Finder(db, where, values, wanted, request.is_quick)
    rows = finder.by_index(terms) or finder.by_scan(terms)
    ranked = sorted(_without_copies(rows), key=lambda row: -_score(row, text, terms, now))
    turns = _in_turns(ranked, max(min(_HITS_A_SESSION, limit // 3), 1))[:wanted]
    kept = [n for n in turns if not skipped or _server_of(db, ranked[n]) != skipped]
    chosen = [ranked[n] for n in sorted(kept[:limit])]
    places = {(row.client, row.session, row.cwd, row.log or "") for row in chosen}
    resumes = {place[1]: resume_command(*place) for place in places}
    hits = [_hit(db, row, text, terms, resumes[row.session]) for row in chosen]
    return SearchResults(hits, len(kept) > limit, pruned_text(db, filters), finder.is_partial)


def hit_id(session: str, key: str) -> str:
    """Return a text's id: a hash of its session, to find it by, and then one of itself."""
    return _hash(session, 2) + _hash(f"{session} {key}", 4)


def find_hit(db: Connection, name: str) -> HitPlace | None:
    """Return the text that has this id, if it is still stored."""
    if not _HIT_ID.fullmatch(name := name.strip().lower()):
        return None
    for number, session in db.execute("SELECT number, id FROM sessions").fetchall():
        if name.startswith(_hash(session, 2)):
            for key, at in db.execute("SELECT key, at FROM texts WHERE session = ?", (number,)):
                if hit_id(session, key) == name:
                    return HitPlace(session, key, at)
    return None


def _hash(text: str, size: int) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def _in_turns(ranked: list[_Match], share: int) -> list[int]:
    """Return the matches' indexes, with each session's best `share` before any session's next."""
    seen: Counter[str] = Counter()
    turns = []
    for row in ranked:
        turns.append(seen[row.session] // share)
        seen[row.session] += 1
    return sorted(range(len(ranked)), key=turns.__getitem__)


def _server_of(db: Connection, row: _Match) -> str | None:
    """Return the MCP server of the call that a text belongs to, if it belongs to one."""
    found = db.execute(
        "SELECT server FROM calls WHERE id = ? AND session = "
        "(SELECT number FROM sessions WHERE id = ?)",
        (row.key.partition(":")[2], row.session),
    ).fetchone()
    return found[0] if found else None


def _without_copies(rows: list[_Match]) -> list[_Match]:
    """Drop the copies that a fork holds of its parent's text, keeping the earliest session's."""
    originals: dict[tuple[str, str], list[_Match]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.started_at or math.inf):
        same = originals[row.key, row.body]
        times = [each.at for each in same if each.shares and row.shares]
        if not any(abs(row.at - at) < _SAME_MOMENT_SECONDS for at in times):
            same.append(row)
    return [row for same in originals.values() for row in same]


def _condition(
    filters: Filters, kinds: tuple[str, ...], file: str | None
) -> tuple[str, list[object]]:
    """Return the SQL condition on texts `t` and sessions `s`, and its values."""
    where, values = filters.where("t.at")
    where += " AND NOT s.unredacted"
    if kinds:
        where += f" AND t.kind IN ({', '.join('?' * len(kinds))})"
        values += kinds
    if file:
        ending = "/" + file.encode(errors="replace").decode().removeprefix("./").lstrip("/")
        where += " AND s.number IN (SELECT session FROM files WHERE substr('/' || path, ?) = ?)"
        values += [-len(ending), ending]
    return where, values


class _Finder:
    """Picks the candidates for ranking, from as many sessions as the hits have room for."""

    def __init__(
        self, db: Connection, where: str, values: list[object], wanted: int, is_quick: bool
    ) -> None:
        self._db, self._where, self._values = db, where, values
        self._wanted, self._is_quick = wanted, is_quick
        self._max_rows = max(_CANDIDATES, 2 * wanted)
        self.is_partial = False

    def by_index(self, terms: list[str]) -> list[_Match]:
        """Search the index, taking each term as a phrase whose last word may be a prefix."""
        if not (whole := _index_query(terms, prefixes=False)):
            return []
        query = _index_query(terms, prefixes=True)
        source = (
            f"text_index CROSS JOIN texts t ON t.number = text_index.rowid {_JOIN} "
            f"WHERE text_index MATCH ? AND {self._where}"
        )
        # Whole words come first: a prefix has all its words' matches merged before any is read.
        for tried in dict.fromkeys([whole, query]) if self._is_quick else ():
            latest = f"SELECT t.number FROM {source} ORDER BY text_index.rowid DESC LIMIT ?"
            found = self._db.execute(latest, [tried, *self._values, _QUICK_MATCHES]).fetchall()
            if len(found) == _QUICK_MATCHES:
                self.is_partial = True
                listed = f"texts t {_JOIN} WHERE t.number IN (SELECT value FROM json_each(?))"
                return self._best("1.0", listed, [json.dumps([number for (number,) in found])])
        return self._best("-bm25(text_index)", source, [query, *self._values])

    def by_scan(self, terms: list[str]) -> list[_Match]:
        """Scan all text, for what the index lacks: punctuation, and the middle of an identifier."""
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", for_index(term)) + "%" for term in terms]
        texts = f"texts t CROSS {_JOIN} WHERE {self._where}"
        if self._is_quick:
            [(last,)] = self._db.execute("SELECT coalesce(max(number), 0) FROM texts")
            self.is_partial = last > _QUICK_SCANNED
            texts += f" AND t.number > {last - _QUICK_SCANNED}"
        holds_all = " AND ".join([f"{BODY} LIKE ? ESCAPE '\\'"] * len(patterns))
        source = f"{texts} AND CASE WHEN {may_hold(texts)} THEN {holds_all} END"
        longest = for_index(max(terms, key=len))
        return self._best("1.0", source, [*self._values, *self._values, longest, *patterns])

    def _best(self, score: str, source: str, values: list[object]) -> list[_Match]:
        matches = f"SELECT t.number, t.session, t.at, {score} AS score FROM {source}"
        rows = self._rows(f"{matches} ORDER BY score DESC, t.at DESC", values)
        counts = Counter(row.session for row in rows).values()
        spread = sum(min(count, _HITS_A_SESSION) for count in counts)
        if len(rows) < self._max_rows or (spread >= self._wanted and len(counts) >= _MIN_SESSIONS):
            return rows
        # A few sessions have filled the candidates. Ranking within each costs a sort of all.
        place = "row_number() OVER (PARTITION BY session ORDER BY score DESC, at DESC) - 1"
        return self._rows(
            f"WITH matches AS MATERIALIZED ({matches}) SELECT number, score FROM matches "
            f"ORDER BY ({place}) / {_HITS_A_SESSION}, score DESC, at DESC",
            values,
        )

    def _rows(self, ordered: str, values: list[object]) -> list[_Match]:
        rows = self._db.execute(
            f"SELECT {_COLUMNS}, best.score FROM ({ordered} LIMIT ?) best "
            f"JOIN texts t USING (number) {_JOIN}",
            [*values, self._max_rows],
        )
        return [_Match(*row) for row in rows]


def _index_query(terms: list[str], *, prefixes: bool) -> str:
    phrases = []
    for term in terms:
        if words := _WORD.findall(spaced := for_index(term)):
            # Quoted whole, so that SQLite splits it as it split the text.
            phrase = spaced.replace('"', " ")
            phrases.append(f'"{phrase}"' + ("*" if prefixes and len(words[-1]) > 2 else ""))
    return " ".join(phrases)


def _score(row: _Match, text: str, terms: list[str], now: float) -> float:
    body = from_index(row.body).lower()
    exactness = 1 + (text.lower() in body) + 2 * all(term.lower() in body for term in terms)
    freshness = 0.5 ** (max(now - row.at, 0) / 86_400 / _HALF_LIFE_DAYS)
    return float(row.relevance * exactness * (1 + freshness))


def _hit(db: Connection, row: _Match, text: str, terms: list[str], resume: str | None) -> Hit:
    snippet, highlights = _snippet(" ".join(from_index(row.body).split()), text, terms)
    return Hit(
        id=hit_id(row.session, row.key),
        session_id=row.session,
        at=row.at,
        kind=row.kind,
        key=row.key,
        snippet=snippet,
        highlights=highlights,
        title=row.title,
        project=row.project,
        project_label=row.project_label,
        resume=resume,
        fix=_load_fix(db, row),
    )


def _load_fix(db: Connection, row: _Match) -> Fix | None:
    found = db.execute(
        f"SELECT f.edited, {BODY}, f.at FROM sessions s JOIN fixes f ON f.session = s.number "
        "JOIN texts t ON t.session = s.number AND t.key = 'command:' || f.passed "
        "WHERE s.id = ? AND f.failed = ?",
        (row.session, row.key.removeprefix("result:")),
    ).fetchone()
    return Fix(found[0].splitlines(), from_index(found[1]), found[2]) if found else None


def _snippet(body: str, text: str, terms: list[str]) -> tuple[str, list[tuple[int, int]]]:
    """Return an excerpt around the best match, and the spans to highlight in it.

    The best match is all that was typed, or else a term, or else a word.
    """
    words = _WORD.findall(text)
    patterns = (
        re.compile("|".join(map(re.escape, needles)), re.IGNORECASE)
        for needles in ([text], terms, words or terms)
    )
    pattern, first = next(((p, m) for p in patterns if (m := p.search(body))), (None, None))
    start = max(first.start() - _SNIPPET_CHARS // 4, 0) if first else 0
    if first and start:
        start = body.find(" ", start, first.start()) + 1 or start
    end = max(start + _SNIPPET_CHARS, first.end() if first else 0)
    snippet = ("…" if start else "") + body[start:end] + ("…" if end < len(body) else "")
    return snippet, [match.span() for match in pattern.finditer(snippet)] if pattern else []

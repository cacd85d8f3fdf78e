"""The `pages` table: which capture answers for a URL, and until when."""

from sqlite3 import Connection

from ctxstats.runtime import captures
from ctxstats.runtime.captures import Capture
from ctxstats.runtime.fetch.download import Hop
from msgspec import Struct, json


class Entry(Struct, frozen=True):
    title: str
    text: str
    hops: tuple[Hop, ...]
    headers: dict[str, str]
    checked: float
    fresh_until: float

    def is_fresh(self, now: float) -> bool:
        return self.checked <= now < self.fresh_until


def find(db: Connection, url: str) -> Entry | None:
    query = """
        SELECT title, text, hops, headers, checked, fresh_until
        FROM pages JOIN captures ON id = capture WHERE url = ? LIMIT 1
    """
    if not (row := db.execute(query, (url,)).fetchone()):
        return None
    title, text, hops, headers, checked, fresh_until = row
    route = json.decode(hops, type=tuple[Hop, ...])
    return Entry(title, text, route, json.decode(headers), checked, fresh_until)


def capture(db: Connection, session: str, entry: Entry, now: float) -> Capture:
    """The session's own, so that forgetting another session never breaks its handle."""
    source, kind = entry.hops[-1].url, captures.Kind.PAGE
    query = "SELECT id, at FROM captures WHERE session = ? AND kind = ? AND source = ? AND text = ?"
    if row := db.execute(query, (session, kind, source, entry.text)).fetchone():
        return Capture(row[0], session, kind, source, row[1], entry.text)
    return captures.keep(db, session, kind, source, entry.text, now)


def remember(db: Connection, url: str, entry: Entry, kept: Capture) -> None:
    """Other versions stop answering for the URL; their captures stay."""
    outdated = "url = ? AND (SELECT text FROM captures WHERE id = capture) != ?"
    db.execute(f"DELETE FROM pages WHERE {outdated}", (url, kept.text))
    hops, headers = (json.encode(part).decode() for part in (entry.hops, entry.headers))
    facts = (entry.title, hops, headers, entry.checked, entry.fresh_until)
    db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", (url, kept.id, *facts))
    columns = "title = ?, hops = ?, headers = ?, checked = ?, fresh_until = ?"
    db.execute(f"UPDATE pages SET {columns} WHERE url = ?", (*facts, url))


def drop(db: Connection, url: str) -> None:
    db.execute("DELETE FROM pages WHERE url = ?", (url,))

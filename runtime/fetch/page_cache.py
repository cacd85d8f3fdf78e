"""Serve a page from the cache or the network, and store it as a capture.

The cache follows RFC 9111. Once a page's lifetime is over, the server is asked whether it changed.
"""

from collections.abc import Callable, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from sqlite3 import Connection

from httpx2 import URL
from msgspec import Struct, json

from ...events.redaction import redact
from ..storage import captures
from ..storage.captures import Capture
from ..storage.transactions import transaction
from ..workspace import Workspace
from .download import Hop, HopResponse, download
from .to_markdown import Document, to_document
from .url_guard import UrlGuard, parse_url

_Headers = Mapping[str, str]  # The names are in lower case.

_DEFAULT_LIFETIME_SECONDS = 15 * 60
# The agent can't tell that a page is stale, so longer lifetimes are capped.
_MAX_LIFETIME_SECONDS = 24 * 3600

_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
# These still apply after a 304 that does not repeat them.
_CACHE_HEADERS = ("cache-control", "expires", "vary", *_VALIDATORS)


class Page(Struct, frozen=True):
    capture: Capture | None  # None with `store.text = false`.
    title: str
    cached: bool
    text: str


class _CacheEntry(Struct, frozen=True):
    title: str
    text: str
    hops: tuple[Hop, ...]
    headers: dict[str, str]
    checked: float
    fresh_until: float


def fetch_page(
    workspace: Workspace,
    session: str,
    url: str,
    check: Callable[[str], None],
    now: float,
    *,
    reload: bool = False,
) -> Page:
    """Return a page. `check` raises for a URL that the user's rules forbid.

    This blocks and runs its own event loop, so async code must call it in a thread.
    """
    target, guard = parse_url(url), UrlGuard(check, workspace.config.runtime.fetch_private_hosts)
    if not workspace.config.store.text:
        page = _redacted_document(download(target, guard, {})[-1])
        return Page(None, page.title, False, page.text)
    with workspace.db() as db:
        stored = _find_entry(db, str(target))
    if stored and stored.checked <= now < stored.fresh_until and not reload:
        for hop in stored.hops:
            _admit_again(guard, hop)
        entry, cached = stored, True
    else:
        entry, cached = _download_entry(target, guard, stored, now)
    with workspace.db() as db, transaction(db):
        capture = _session_capture(db, session, entry, now)
        if _may_cache(entry):
            _save_entry(db, str(target), entry, capture)
        else:
            db.execute("DELETE FROM pages WHERE url = ?", (str(target),))
    return Page(capture, entry.title, cached, capture.text)


def _admit_again(guard: UrlGuard, hop: Hop) -> None:
    """Apply the current rules to the addresses that a cached page came from."""
    guard.admit(URL(hop.url), lambda _: hop.addresses)


def _download_entry(
    url: URL, guard: UrlGuard, stored: _CacheEntry | None, now: float
) -> tuple[_CacheEntry, bool]:
    """Download or revalidate a page. Return its entry, and whether it was unchanged."""
    known = stored.headers if stored else {}
    validators = {header: known[name] for name, header in _VALIDATORS.items() if name in known}
    conditions = {stored.hops[-1].url: validators} if stored else {}
    *redirects, last = replies = download(url, guard, conditions)
    unchanged = stored if last.body is None else None
    page = unchanged or _redacted_document(last)
    headers = (known if unchanged else {}) | last.headers
    # `/latest` may move on while the page that it led to stays good.
    every = [headers, *(redirect.headers for redirect in redirects)]
    until = now + min(_seconds_left(each, now) for each in every)
    hops = tuple(reply.hop for reply in replies)
    kept = {name: headers[name] for name in _CACHE_HEADERS if name in headers}
    return _CacheEntry(page.title, page.text, hops, kept, now, until), unchanged is not None


def _redacted_document(reply: HopResponse) -> Document:
    page = to_document(reply.body or b"", reply.headers.get("content-type", ""), reply.hop.url)
    return Document(redact(page.title), redact(page.text))


def _may_cache(entry: _CacheEntry) -> bool:
    """Return whether to cache a page. URLs are stored whole, so none may hold a secret."""
    has_secret = any(redact(hop.url) != hop.url for hop in entry.hops)
    is_refused = "no-store" in _directives(entry.headers) or "*" in entry.headers.get("vary", "")
    return not (is_refused or has_secret)


def _find_entry(db: Connection, url: str) -> _CacheEntry | None:
    query = """
        SELECT title, text, hops, headers, checked, fresh_until
        FROM pages JOIN captures ON id = capture WHERE url = ? LIMIT 1
    """
    if not (row := db.execute(query, (url,)).fetchone()):
        return None
    title, text, hops, headers, checked, fresh_until = row
    route = json.decode(hops, type=tuple[Hop, ...])
    return _CacheEntry(title, text, route, json.decode(headers), checked, fresh_until)


def _session_capture(db: Connection, session: str, entry: _CacheEntry, now: float) -> Capture:
    """Return the session's own capture, so that forgetting another never breaks its handle."""
    source, kind = entry.hops[-1].url, captures.CaptureKind.PAGE
    query = "SELECT id, at FROM captures WHERE session = ? AND kind = ? AND source = ? AND text = ?"
    if row := db.execute(query, (session, kind, source, entry.text)).fetchone():
        return Capture(row[0], session, kind, source, row[1], entry.text)
    return captures.save(db, session, kind, source, entry.text, now)


def _save_entry(db: Connection, url: str, entry: _CacheEntry, saved: Capture) -> None:
    """Make this version of a page answer for its URL. Other versions keep their captures."""
    outdated = "url = ? AND (SELECT text FROM captures WHERE id = capture) != ?"
    db.execute(f"DELETE FROM pages WHERE {outdated}", (url, saved.text))
    hops, headers = (json.encode(part).decode() for part in (entry.hops, entry.headers))
    facts = (entry.title, hops, headers, entry.checked, entry.fresh_until)
    db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", (url, saved.id, *facts))
    columns = "title = ?, hops = ?, headers = ?, checked = ?, fresh_until = ?"
    db.execute(f"UPDATE pages SET {columns} WHERE url = ?", (*facts, url))


def _seconds_left(headers: _Headers, now: float) -> float:
    left = _lifetime(headers, now) - _parse_seconds(headers.get("age", ""))
    return max(0, min(left, _MAX_LIFETIME_SECONDS))


def _lifetime(headers: _Headers, now: float) -> float:
    directives = _directives(headers)
    if "no-cache" in directives or "no-store" in directives:
        return 0
    if "max-age" in directives:
        return _parse_seconds(directives["max-age"])
    if "expires" in headers:
        # Compare with the server's own clock, which may differ from ours.
        expires = _parse_date(headers["expires"])
        return expires - (_parse_date(headers.get("date", "")) or now) if expires else 0
    return _DEFAULT_LIFETIME_SECONDS


def _directives(headers: _Headers) -> dict[str, str]:
    """Parse Cache-Control. Of a repeated directive, the first counts."""
    parts = (part.partition("=") for part in reversed(headers.get("cache-control", "").split(",")))
    return {name.strip().lower(): value.strip(' "') for name, _, value in parts}


def _parse_seconds(text: str) -> int:
    return int(text[:12]) if text.isdecimal() else 0


def _parse_date(text: str) -> float | None:
    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()

"""Serves a page from the cache or the network, and keeps it as a capture."""

from collections.abc import Callable

from ctxstats.events.redaction import redact
from ctxstats.runtime.captures import Capture
from ctxstats.runtime.database import transaction
from ctxstats.runtime.fetch import cache, freshness
from ctxstats.runtime.fetch.cache import Entry
from ctxstats.runtime.fetch.download import Hop, Reply, download
from ctxstats.runtime.fetch.guard import Guard, parse
from ctxstats.runtime.fetch.markdown import Document, document
from ctxstats.runtime.site import Site
from httpx2 import URL
from msgspec import Struct


class Page(Struct, frozen=True):
    capture: Capture | None
    """None with `store.text = false`."""
    title: str
    """Empty if it has none."""
    cached: bool
    text: str


def fetch(
    site: Site,
    session: str,
    url: str,
    check: Callable[[str], None],
    now: float,
    *,
    reload: bool = False,
) -> Page:
    """Blocks, with an event loop of its own: async code calls it in a thread."""
    target, guard = parse(url), Guard(check, site.config.runtime.fetch_private_hosts)
    if not site.config.store.text:
        page = _document(download(target, guard, {})[-1])
        return Page(None, page.title, False, page.text)
    with site.db() as db:
        known = cache.find(db, str(target))
    if known and known.is_fresh(now) and not reload:
        for hop in known.hops:
            _admit_again(guard, hop)
        entry, cached = known, True
    else:
        entry, cached = _renewed(target, guard, known, now)
    with site.db() as db, transaction(db):
        capture = cache.capture(db, session, entry, now)
        if _may_cache(entry):
            cache.remember(db, str(target), entry, capture)
        else:
            cache.drop(db, str(target))
    return Page(capture, entry.title, cached, capture.text)


def _admit_again(guard: Guard, hop: Hop) -> None:
    """Today's rules, on the addresses that the page came from."""
    guard.admit(URL(hop.url), lambda _: hop.addresses)


def _renewed(url: URL, guard: Guard, known: Entry | None, now: float) -> tuple[Entry, bool]:
    conditions = {known.hops[-1].url: freshness.conditions(known.headers)} if known else {}
    *redirects, last = replies = download(url, guard, conditions)
    unchanged = known if last.body is None else None
    page = unchanged or _document(last)
    headers = (unchanged.headers if unchanged else {}) | last.headers
    # `/latest` may move on while the page that it led to stays good.
    every = [headers, *(redirect.headers for redirect in redirects)]
    until = now + min(freshness.seconds_left(each, now) for each in every)
    hops = tuple(reply.hop for reply in replies)
    entry = Entry(page.title, page.text, hops, freshness.lasting(headers), now, until)
    return entry, unchanged is not None


def _document(reply: Reply) -> Document:
    page = document(reply.body or b"", reply.headers.get("content-type", ""), reply.hop.url)
    return Document(redact(page.title), redact(page.text))


def _may_cache(entry: Entry) -> bool:
    """A row holds its URLs whole, so one with a secret in it gets none."""
    has_secret = any(redact(hop.url) != hop.url for hop in entry.hops)
    return freshness.may_store(entry.headers) and not has_secret

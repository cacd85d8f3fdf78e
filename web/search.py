"""The view Search. A quick search answers each key, and a full one follows if that is partial."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import get_args

from ..core.stages import Stage
from ..queries.search import SearchRequest, TextKind, search
from ..queries.sessions import count_sessions
from ..signals.report import Hit
from ..store.filters import NO_FILTERS
from .visit import Visit

_KINDS: tuple[TextKind, ...] = get_args(TextKind)
_MAX_HITS = 30


def page(visit: Visit) -> str:
    with visit.store(Stage.SEARCH) as db:
        return visit.render("search.html", kinds=_KINDS, **_content(visit, db))


def hits(visit: Visit) -> str:
    with visit.store(for_page=False) as db:
        return visit.render("hits.html", **_content(visit, db))


def _content(visit: Visit, db: Connection) -> dict[str, object]:
    text, kind, filters = visit.get("q").strip(), visit.choice("kind", _KINDS), visit.filters(db)
    is_quick = not visit.get("full")
    request = SearchRequest(text, _MAX_HITS, (kind,) if kind else (), is_quick=is_quick)
    results = search(db, filters, request, visit.now) if text else None
    by_session: dict[str, list[Hit]] = {}
    # A command that was run again and again is shown once.
    for hit in (
        {(h.session_id, h.snippet, str(h.fix)): h for h in results.hits}.values() if results else ()
    ):
        by_session.setdefault(hit.session_id, []).append(hit)
    return {
        "text": text,
        "results": results,
        "groups": by_session.values(),
        "pieces": _pieces,
        "has_history": bool(by_session or count_sessions(db, NO_FILTERS)),
    }


def _pieces(hit: Hit) -> Iterator[tuple[str, str]]:
    """Yield a snippet as pairs of plain text and the match that follows it."""
    done = 0
    for start, end in hit.highlights:
        yield hit.snippet[done:start], hit.snippet[start:end]
        done = end
    yield hit.snippet[done:], ""

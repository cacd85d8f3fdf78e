"""The view of one session: its conversation, beside its context and what was picked in either."""

import time
from collections.abc import Iterator
from itertools import chain

from ..core.formatting import compact, counted, dot_joined, percent
from ..queries.board import follow
from ..queries.conversation_entries import Entry
from ..queries.request_series import costs_version
from ..queries.sessions import find_session, running_sessions
from ..signals.chart_series import chart_data
from ..store.filters import Filters
from ..store.lifecycle import change_marker
from ..store.sessions import load_report
from ..views.conversation_text import footnotes
from ..views.html.charts import context_curve
from ..views.html.session_page import session_content
from ..views.session_text import SessionText
from .session_entries import Window, around
from .session_picks import LISTS, panel
from .session_visit import SessionVisit, opened
from .visit import Visit, address, session_address


def page(visit: Visit) -> str:
    with opened(visit, for_page=True) as here:
        session, at = here.session, visit.get("at")
        named = session.find(here.db, at) if at else None
        picked = panel(here)
        entry = named or picked.entry
        follows = not entry and _state(here) is not None
        last = session.threads[None][-1] if follows and session.threads[None] else None
        return here.render(
            "session.html",
            window=around(here, entry or last, [named.id] if named else []),
            follows=follows,
            is_lost=bool(at and not named),
            panel=picked,
            notes=list(footnotes(session.outline)),
            **_head(here),
            **_live(here, []),
        )


def head(visit: Visit) -> str:
    with opened(visit) as here:
        return here.render("session_head.html", **_head(here))


def details(visit: Visit) -> str:
    """Return the sections of the exported page, whose signals lead back to the conversation."""
    with visit.store() as db:
        session = find_session(db, visit.request.path_params["id"])
        with visit.site.sessions.analysis(db, session, visit.site.paths) as analysis:
            charts = chart_data(analysis)
        content = session_content(load_report(db, session), charts, shared=False)
    back = session_address(session)
    return visit.render(
        "session_details.html",
        back=back,
        signal_address=lambda signal: address(back, pick=f"signal:{signal}"),
        **content,
    )


def updates(visit: Visit) -> Iterator[str]:
    """Yield the session's state, its newest calls, and values that say what else to ask for."""

    def read(_: bool) -> str:
        with opened(visit, as_last_read=True) as here:
            return here.render("session_live.html", **_live(here, here.session.new_calls(here.db)))

    return chain([read(True)], follow(visit.site.paths, read))


def _live(here: SessionVisit, new: list[Entry]) -> dict[str, object]:
    return {
        "state": _state(here),
        "marker": " ".join(map(str, change_marker(here.db, here.session.id))),
        "costs": costs_version(here.db, here.session.id),
        "new": Window([(message, None) for message in here.texts(new)]),
    }


def _state(here: SessionVisit) -> str | None:
    """Return what the session is doing, or None if it is not running."""
    now = time.time()
    running = running_sessions(here.db, Filters(sessions=(here.session.id,)), now)
    return (running[0].state_at(now)[0] or "running") if running else None


def _head(here: SessionVisit) -> dict[str, object]:
    session, text = here.report.session, SessionText(here.report)
    return {
        "title": text.title,
        "facts": dot_joined(session.client, text.facts()),
        "numbers": list(_numbers(here)),
        "curve": context_curve(here.series.context),
    }


def _numbers(here: SessionVisit) -> Iterator[tuple[str, str]]:
    """Yield the head's numbers, each with what it picks."""
    report, turns = here.report, here.series.turns
    yield counted(report.session.requests, "request"), "requests"
    for name, listed in LISTS.items():
        if count := len(listed.of(here.session.outline.entries)):
            yield counted(count, listed.noun), name
    if breaks := report.details.cache_breaks:
        yield counted(sum(each.count for each in breaks), "cache break"), "part:cache_breaks"
    if peak := max(turns, key=lambda turn: turn.context, default=None):
        yield f"peak {compact(peak.context)} tokens", f"request:{peak.id}"
    cached = report.signals.get("usage.prompt_cache_hit_rate")
    if cached and cached.value is not None:
        yield f"{percent(cached.value)} cached", "signal:usage.prompt_cache_hit_rate"

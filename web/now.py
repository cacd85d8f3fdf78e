"""The view Now: running sessions, limits, the history's total and the latest sessions."""

from collections.abc import Iterator
from contextlib import suppress

from ..core.errors import UserError
from ..queries.board import Board, BoardReader, follow_boards
from ..queries.sessions import list_sessions
from ..signals.gaps import reasons_of
from ..store.filters import Filters
from ..views.cost_text import lower_bound_note, marked_money
from ..views.history_text import best_change_words, total_words
from ..views.limit_text import limit_lines
from ..views.overview_screen import context_fill
from ..views.watch.lines import call_text, headline_words, session_state
from .visit import Visit

_RECENT_SESSIONS = 12
_LATEST_CALLS = 10  # Enough to find the one in flight or the last, which alone is shown.


def page(visit: Visit) -> str:
    board = BoardReader(visit.site.paths, calls=_LATEST_CALLS).read(visit.now)
    return visit.render("now.html", **_content(visit, board))


def updates(visit: Visit) -> Iterator[str]:
    for board in follow_boards(visit.site.paths, calls=_LATEST_CALLS):
        yield visit.render("board.html", **_content(visit, board))


def history(visit: Visit) -> str:
    total = visit.site.replays.history_total(visit.now)
    words = total_words(total) if total.cost_usd else None
    return visit.render("history.html", total=words, best=best_change_words(total))


def _content(visit: Visit, board: Board) -> dict[str, object]:
    running = [each for each in board.sessions if each.running]
    latest = []
    # If the store can't be read, the board says why.
    with suppress(UserError), visit.store(for_page=False) as db:
        latest = list_sessions(db, Filters(until=board.now), len(running) + _RECENT_SESSIONS)
    ids = {each.id for each in running}
    recent = [each for each in latest if each.id not in ids][:_RECENT_SESSIONS]
    shown = [*(each.report.session for each in running), *recent]
    return {
        "board": board,
        "headline": headline_words(board).plain,
        "rate": sum(each.usd_per_hour or 0 for each in running),
        "running": [(each, session_state(each, board.now)) for each in running],
        "limits": list(zip(board.limits, limit_lines(board.limits, board.now), strict=True)),
        "recent": recent,
        "notes": list(lower_bound_note(reasons_of(each.gaps for each in shown))),
        "call_text": call_text,
        "context_fill": context_fill,
        "marked_money": marked_money,
    }

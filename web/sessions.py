"""The list of sessions, with what each spent in a period or on one row of Spend."""

from ..core.stages import Stage
from ..queries.breakdown import DIMENSIONS, Subject, ranked_sessions
from ..signals.gaps import reasons_of
from ..views.cost_text import lower_bound_note
from .costs import cost_words, period_words, subject_name
from .visit import Visit

_PAGE_ROWS, _MAX_PAGES = 50, 100_000


def page(visit: Visit) -> str:
    by, number = visit.choice("by", DIMENSIONS), visit.number("page", 1, _MAX_PAGES)
    subject = Subject(by, visit.get("key") or None) if by else None
    order = visit.choice("sort", ("cost", "recent")) or ("cost" if subject else "recent")
    rows = slice((number - 1) * _PAGE_ROWS, number * _PAGE_ROWS)
    with visit.store(Stage.SIGNALS if subject else Stage.TOTALS) as db:
        filters = visit.filters(db)
        ranked = ranked_sessions(db, filters, subject, rows, by_cost=order == "cost")
    return visit.render(
        "sessions.html",
        ranked=ranked,
        by=by,
        subject=subject and subject_name(subject, dict(visit.projects)),
        period=period_words(filters),
        is_part=bool(subject) or (filters.since, filters.until) != (None, None),
        order=order,
        number=number,
        rows=rows,
        cost_words=cost_words,
        notes=list(lower_bound_note(reasons_of(session.gaps for session, _ in ranked.page))),
    )

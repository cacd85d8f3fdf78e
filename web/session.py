"""The view of one session: the summary that `export` writes, inside the app's frame."""

from markupsafe import Markup

from ..queries.export import ExportSelection
from ..queries.sessions import find_session
from ..views.html.session_page import session_page
from .visit import Visit


def page(visit: Visit) -> str:
    with visit.store() as db:
        selection = ExportSelection(
            db, find_session(db, visit.request.path_params["id"]), share=False
        )
        report = next(selection.reports())
        whole = session_page(report, selection.charts(), shared=False)
    # The session's text is escaped, so these tags can only be the template's.
    header = whole.partition("<header>")[2].partition("</header>")[0]
    sections = whole.partition("<main>")[2].partition("</main>")[0]
    return visit.render(
        "summary.html", session=report.session, header=Markup(header), sections=Markup(sections)
    )

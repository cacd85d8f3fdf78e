"""Turns what a user gave, such as a project's name or the current folder, into filters."""

from sqlite3 import Connection

from msgspec.structs import replace

from ..core.errors import UserError
from ..store.filters import Filters
from .errors import NotFoundError
from .projects import find_project
from .sessions import count_sessions, latest_session


def resolve_scope(
    db: Connection, project: str | None, since: float | None = None, until: float | None = None
) -> Filters:
    """Return the filters for a project's label or folder. An unknown one gives `projects == ()`."""
    check_period(since, until)
    projects: tuple[str, ...] | None = None
    if project is not None:
        found = find_project(db, project)
        projects = (found.folder,) if found else ()
    return Filters(since=since, until=until, projects=projects)


def check_period(since: float | None, until: float | None) -> None:
    if since is not None and until is not None and since >= until:
        raise UserError("'since' is not before 'until', so nothing can match.")


def default_session(db: Connection, filters: Filters) -> tuple[str | None, bool]:
    """Return the latest session that matches, preferring the current folder's project.

    Also return whether that project had none. The session is None if nothing at all is recorded.
    """
    if filters.projects is None:
        here = replace(filters, projects=resolve_scope(db, ".").projects)
        if latest := latest_session(db, here):
            return latest, False
    latest = latest_session(db, filters)
    if not latest and count_sessions(db):
        raise NotFoundError("No session matches these filters.", "sessions")
    return latest, filters.projects is None

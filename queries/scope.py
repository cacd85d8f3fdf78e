"""Turns what a user gave, such as a project's name or the current folder, into filters."""

from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.queries.errors import NotFoundError
from ctxstats.queries.projects import as_path, find_project
from ctxstats.queries.sessions import count_sessions, latest_session
from ctxstats.store.filters import Filters
from msgspec import Struct
from msgspec.structs import replace


class Scope(Struct, frozen=True, kw_only=True):
    """What a question is about, as the user put it. `times.py` parses the two times."""

    since: float | None = None
    until: float | None = None
    project: str | None = None
    """A project's label or folder."""
    folder: str | None = None
    """A folder whose project is meant if `project` is not given. With neither, all are meant."""


class DefaultSession(NamedTuple):
    id: str
    is_elsewhere: bool
    """Whether it belongs to another project, because the current one has no session."""


def resolve_scope(db: Connection, scope: Scope) -> Filters:
    """Return the filters for a scope. An unknown project gives `projects == ()`: no session."""
    check_period(scope.since, scope.until)
    name = scope.project
    if name is None and scope.folder is not None:
        name = as_path(scope.folder)
    projects: tuple[str, ...] | None = None
    if name is not None:
        found = find_project(db, name)
        projects = (found.folder,) if found else ()
    return Filters(since=scope.since, until=scope.until, projects=projects)


def check_period(since: float | None, until: float | None) -> None:
    """Refuse a period that ends before it starts."""
    if since is not None and until is not None and since >= until:
        raise UserError("'since' is not before 'until', so nothing can match.")


def default_session(db: Connection, filters: Filters, folder: str) -> DefaultSession | None:
    """Return the latest session that matches, preferring one in the project of `folder`.

    Return None if nothing at all is recorded.
    """
    if filters.projects is None:
        projects = resolve_scope(db, Scope(folder=folder)).projects
        if latest := latest_session(db, replace(filters, projects=projects)):
            return DefaultSession(latest, is_elsewhere=False)
    if latest := latest_session(db, filters):
        return DefaultSession(latest, is_elsewhere=filters.projects is None)
    if count_sessions(db):
        raise NotFoundError("No session matches these filters.", "sessions")
    return None

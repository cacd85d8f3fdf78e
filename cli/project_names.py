"""Finding the project that a typed name or folder means."""

import os
from sqlite3 import Connection

from ..checkout import find_checkout
from ..errors import UserError
from ..store.sessions import known_projects


def one_project(db: Connection, name: str) -> str:
    """With no guessing, since forgetting can't be undone."""
    projects = projects_called(db, name)
    if not projects:
        raise UserError(f"No session is in '{name}'. `ctx-stats usage --by project` lists them.")
    if len(projects) > 1:
        listed = "".join(f"\n  {project}" for project in projects)
        raise UserError(f"Nothing was forgotten. Give one project's folder:{listed}")
    return projects[0]


def projects_called(db: Connection, name: str) -> tuple[str, ...]:
    return projects_at(db, name) or _projects_named(db, name)


def projects_at(db: Connection, folder: str) -> tuple[str, ...]:
    """The project that this folder is, or whose repository it is in."""
    try:
        typed = os.path.abspath(os.path.expanduser(folder))
    except OSError:
        return ()
    real = os.path.realpath(typed)
    checkout = find_checkout(real)
    spellings = {typed, real, checkout.project if checkout else real}
    return tuple(sorted({p for p, cwd in known_projects(db) if spellings & {p, cwd}}))


def project_above(db: Connection, folder: str) -> tuple[str, ...]:
    """A guess, for a folder that is in no repository: the nearest project that holds it."""
    try:
        real = os.path.realpath(os.path.expanduser(folder))
    except OSError:
        return ()
    if not os.path.isdir(real) or find_checkout(real):
        return ()
    above = [project for project, _ in known_projects(db) if real.startswith(project + "/")]
    return (max(above, key=len),) if above else ()


def _projects_named(db: Connection, name: str) -> tuple[str, ...]:
    ending = "/" + name.strip("/").casefold()
    projects = {project for project, _ in known_projects(db)}
    return tuple(sorted(p for p in projects if p.replace("\\", "/").casefold().endswith(ending)))

"""What `store prune` and `store forget` would delete, for the user to confirm."""

import time
from sqlite3 import Connection
from typing import NamedTuple

from ..core.errors import UserError
from ..core.protocol import Forget, Prune
from ..signals.projects import Project
from ..signals.report import Overview
from ..store import cleanup, prune_history
from ..store.bookkeeping import read_note
from ..store.filters import Filters
from ..store.projects import known_projects
from ..store.prune_plan import PruneLimits, PrunePlan, plan_prune, used_bytes
from ..store.sessions import load_report
from .projects import folders_to_forget, whole_project
from .sessions import find_session, list_sessions, short_id


class PrunePreview(NamedTuple):
    operation: Prune
    plan: PrunePlan
    short_ids: dict[str, str]
    size: int
    """The store's bytes before the prune."""

    @property
    def deletes_anything(self) -> bool:
        return bool(self.operation.sessions or self.operation.runtime_sessions)


class ForgetPreview(NamedTuple):
    operation: Forget
    sessions: list[Overview]
    short_ids: dict[str, str]
    project: Project | None


def preview_prune(
    db: Connection, limits: PruneLimits, runtime_sessions: list[str] | None
) -> PrunePreview:
    """Return the prune that meets the limits, and also takes these sessions' runtime data."""
    plan = plan_prune(db, limits, time.time())
    short_ids = {loss.session: short_id(db, loss.session) for loss in plan.losses}
    operation = Prune(plan.before, plan.limit, list(short_ids), runtime_sessions)
    return PrunePreview(operation, plan, short_ids, used_bytes(db))


def has_unfinished_deletion(db: Connection) -> bool:
    """Return whether an earlier prune or forget was cut short."""
    notes = (prune_history.UNFINISHED, cleanup.REWRITE_PENDING)
    return any(read_note(db, name) is not None for name in notes)


def preview_forget(db: Connection, prefixes: list[str], project_name: str | None) -> ForgetPreview:
    """Return what forgetting the sessions whose ids start so, and a whole project, would take."""
    named = [find_session(db, prefix) for prefix in prefixes]
    project = whole_project(known_projects(db), project_name) if project_name else None
    within = list_sessions(db, Filters(projects=(project.folder,))) if project else []
    _refuse_ambiguity(named, {session.id for session in within})
    sessions = {each: load_report(db, each).session for each in named}
    sessions |= {session.id: session for session in within}
    operation = Forget(list(sessions), folders_to_forget(db, project.folder) if project else [])
    short_ids = {session: short_id(db, session) for session in sessions}
    return ForgetPreview(operation, list(sessions.values()), short_ids, project)


def _refuse_ambiguity(named: list[str], of_project: set[str]) -> None:
    """Raise if the project may be meant to narrow the named sessions, as in other commands."""
    if of_project.intersection(named) and of_project.difference(named):
        raise UserError(
            "Nothing was forgotten: this could mean only the named sessions, or all "
            f"{len(of_project):,} of their project.",
            "Give either the sessions or --project.",
        )

"""`ctx-stats store forget` at work: which sessions are meant, the question, and what went."""

import argparse
from collections.abc import Iterator

from ctxstats.cli import deleting
from ctxstats.cli.console import CommandStore, read_store
from ctxstats.cli.progress import perform_with_progress
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Forget
from ctxstats.core.sanitize import one_line
from ctxstats.daemon.listeners.runtime_data import RuntimeData
from ctxstats.queries.projects import folders_to_forget, whole_project
from ctxstats.queries.sessions import find_session, list_sessions
from ctxstats.queries.storage import local_day
from ctxstats.signals.projects import Project, is_within
from ctxstats.signals.report import Overview
from ctxstats.store.filters import Filters
from ctxstats.store.projects import known_projects, load_choices
from ctxstats.store.sessions import load_report
from ctxstats.views.labels import project_name


def forget(args: argparse.Namespace, paths: Paths) -> None:
    if not all(args.sessions) or not (args.sessions or args.project):
        raise UserError("Name the sessions to forget, or a project with --project.")
    if args.project:
        load_choices(paths)  # Refuses a damaged file, without which a project has other sessions.
    with read_store(paths) as store:
        ids = [find_session(store.db, each) for each in args.sessions]
        sessions = {each: load_report(store.db, each).session for each in ids}
        project = whole_project(known_projects(store.db), args.project) if args.project else None
        within = list_sessions(store.db, Filters(projects=(project.folder,))) if project else []
        _refuse_a_filter(ids, within)
        sessions |= {session.id: session for session in within}
        folders = folders_to_forget(store.db, project.folder) if project else []
        operation = Forget(list(sessions), folders)
        plan = [
            f"To forget for good: {counted(len(sessions), 'session')}, with all text and numbers",
            *deleting.listed(args, [_row(store, session) for session in sessions.values()]),
        ]
    if project:
        plan[:0] = _project_lines(args, project)
    if not deleting.confirm(args, [*plan, *_also_going(paths, operation)], "Forget?"):
        return
    count = perform_with_progress(paths, operation).count
    print(f"Forgot {counted(count, 'session')}. The client's own logs are left as they are.")
    if paths.team_ledger.exists():
        from ctxstats.cli.team.push import tell_servers_to_forget

        tell_servers_to_forget(paths)


def _refuse_a_filter(named: list[str], within: list[Overview]) -> None:
    """In other commands --project narrows, so it may not be meant to add a project's sessions."""
    ids = {session.id for session in within}
    if ids.intersection(named) and ids.difference(named):
        raise UserError(
            "Nothing was forgotten: this could mean only the named sessions, or all "
            f"{len(ids):,} of their project.",
            "Give either the sessions or --project.",
        )


def _project_lines(args: argparse.Namespace, project: Project) -> list[str]:
    others = [each for each in project.folders if not is_within(each, project.folder)]
    if not others:
        return [f"The project is {project.folder}."]
    return [
        f"The project is {project.folder}. Its sessions in these folders go too:",
        *deleting.listed(args, others),
    ]


def _row(store: CommandStore, session: Overview) -> str:
    day = local_day(session.last_at) if session.last_at else ""
    project, title = one_line(project_name(session), 20), one_line(session.title or "", 34)
    return f"{store.short_id(session.id)}  {day}  {project}  {title}".rstrip()


def _also_going(paths: Paths, operation: Forget) -> Iterator[str]:
    runtime = RuntimeData(paths)
    if any(file.exists() for file in runtime.databases_of(operation.folders)):
        yield "The project's runtime database goes too, with its saved outputs and your notes."
    if facts := runtime.count_facts(operation.sessions, operation.folders):
        yield f"The runtime's memory loses {counted(facts, 'fact')}."
    if paths.team_ledger.exists():
        from ctxstats.team.sender import may_have_sent

        if may_have_sent(paths, operation.sessions):
            yield "A team's server that was sent any of it is told to forget too."

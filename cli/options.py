"""The options that questions share, and what they select."""

import argparse
import re
import shlex
from contextlib import closing
from sqlite3 import Connection

from ctxstats.cli.console import is_recording, upgrade_store, warn
from ctxstats.core.checkout import find_checkout
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.queries.projects import (
    LIST_PROJECTS_HINT,
    _ambiguous,
    _as_name,
    _as_path,
    _at,
    _existing,
    _is_path,
    _named,
    projects_at,
    projects_called,
)
from ctxstats.queries.sessions import count_sessions, find_session, latest_session
from ctxstats.queries.times import end_of, start_of
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.store.projects import known_projects


def check_folder(word: str, paths: Paths, *, deletes: bool = False) -> None:
    """For an option that takes a folder: refuse a word that is also another project's name.

    A command that `deletes` also refuses a subfolder, which would stand for its whole repository.
    """
    folder = _existing(word)
    if not folder:
        return
    if not _is_path(word) and paths.database.exists():
        upgrade_store(paths)
        with closing(open_for_reading(paths.database)) as db:
            projects = known_projects(db)
        here = _at(projects, word)
        if others := [each for each in _named(projects, word) if each is not here]:
            raise _ambiguous(word, [(_as_path(word), "the folder here"), *map(_as_name, others)])
    if deletes and (checkout := find_checkout(folder)) and checkout.top != folder:
        raise UserError(
            f"'{word}' is only a part of the project {checkout.project}, so nothing was changed.",
            f"To mean all of that project, say {shlex.quote(checkout.project)}",
        )


_PROJECT = "a project's folder or its label"


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_project(parser: argparse.ArgumentParser, text: str = _PROJECT) -> None:
    parser.add_argument("--project", help=text)


def add_filters(parser: argparse.ArgumentParser, project: str = _PROJECT) -> None:
    parser.add_argument(
        "--since",
        type=start_of,
        metavar="WHEN",
        help='such as 12h, 7d, 6mo, "last week" or 2026-01',
    )
    parser.add_argument(
        "--until",
        type=end_of,
        metavar="WHEN",
        help="likewise; a day, week or month is included whole",
    )
    add_project(parser, project)


def add_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "session",
        nargs="?",
        metavar="SESSION",
        help="the start of its id (default: the latest here)",
    )


def add_limit(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--limit", "-n", type=_count, metavar="N", help=text)


def check_period(args: argparse.Namespace) -> None:
    if args.since is not None and args.until is not None and args.since >= args.until:
        raise UserError("--since is not before --until, so nothing can match.")


def filters_of(args: argparse.Namespace, db: Connection) -> Filters:
    check_period(args)
    projects = None
    if args.project is not None:
        projects = projects_called(db, args.project, guess=True)
        if not projects:
            warn(f"No session is in '{args.project}'. {LIST_PROJECTS_HINT}")
    return Filters(since=args.since, until=args.until, projects=projects)


def refuse_filters(args: argparse.Namespace, beside: str, fix: str) -> None:
    """Raise if a filter was given together with something that it can't narrow."""
    given = [f"--{key}" for key in ("since", "until", "project") if getattr(args, key) is not None]
    if given:
        raise UserError(f"{' and '.join(given)} can't be applied to {beside}.", fix)


def named_sessions(prefixes: list[str], args: argparse.Namespace, db: Connection) -> list[str]:
    """Return the sessions that these ids begin, each once. No filter may go with them."""
    if prefixes:
        refuse_filters(args, "a session that is named", "Give the id or the filters, not both.")
    return list(dict.fromkeys(find_session(db, prefix) for prefix in prefixes))


def chosen_session(prefix: str | None, args: argparse.Namespace, db: Connection) -> str:
    """The one named, or else the latest of this project."""
    if prefix:
        return named_sessions([prefix], args, db)[0]
    filters = filters_of(args, db)
    if filters.projects is None:
        projects = projects_at(db, ".", guess=True)
        here = Filters(since=filters.since, until=filters.until, projects=projects)
        if latest := latest_session(db, here):
            return latest
    if latest := latest_session(db, filters):
        if filters.projects is None:
            warn("No session is in this project, so this is the latest of any.")
        return latest
    if count_sessions(db, Filters()):
        raise UserError("No session matches these filters. `ctx-stats sessions` lists them all.")
    hint = (
        "The next session with our hooks will be"
        if is_recording()
        else "`ctx-stats install` starts recording"
    )
    raise UserError(f"Nothing is recorded yet. {hint}, and `ctx-stats demo` shows a sample.")


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999999")
    return int(text)


def name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the name is empty")
    return text.strip()


def add_sides(group: argparse._ActionsContainer, flag: str, metavar: str, text: str) -> None:
    """A comparison's option that names one side, or both."""
    group.add_argument(flag, nargs="+", action="extend", type=name, metavar=metavar, help=text)

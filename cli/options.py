"""The options that several commands share, and the sessions that those options select."""

import argparse
import re
from contextlib import suppress
from functools import partial
from sqlite3 import Connection

from ..core.errors import UserError
from ..core.paths import Paths
from ..queries import projects, read_transaction
from ..queries.scope import default_session, resolve_scope
from ..queries.sessions import find_session
from ..queries.times import end_of, start_of
from ..store.filters import Filters
from .console import is_recording, upgrade_store, warn

_JSON = "print one JSON object"
_PROJECT = "a project's folder or its label"


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help=_JSON)


def add_format(parser: argparse.ArgumentParser, formats: tuple[str, ...], text: str) -> None:
    """Add --format, and --json as its short form."""
    add = parser.add_mutually_exclusive_group().add_argument
    add("--format", choices=formats, help=text)
    add("--json", dest="format", action="store_const", const="json", help=_JSON)


def add_project(parser: argparse.ArgumentParser, text: str = _PROJECT) -> None:
    parser.add_argument("--project", help=text)


def add_filters(parser: argparse.ArgumentParser, project: str = _PROJECT) -> None:
    add = partial(parser.add_argument, metavar="WHEN")
    add("--since", type=start_of, help='such as 12h, 7d, 6mo, "last week" or 2026-01')
    add("--until", type=end_of, help="as for --since; includes all of a day, week or month")
    add_project(parser, project)


def add_session(parser: argparse.ArgumentParser) -> None:
    text = "the start of its id (default: the latest here)"
    parser.add_argument("session", nargs="?", metavar="SESSION", help=text)


def add_project_folder(parser: argparse._ActionsContainer, text: str) -> None:
    parser.add_argument("--project", nargs="?", const=".", metavar="FOLDER", help=text)


def add_limit(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("--limit", "-n", type=_count, metavar="N", help=text)


def name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the name is empty")
    return text.strip()


def dollars(text: str) -> float:
    return _positive_up_to(1e9, text.removeprefix("$"), "an amount of dollars, such as 5 or 0.50")


def seconds(text: str) -> float:
    return _positive_up_to(86_400, text, "a number of seconds up to a day, such as 120")


def megabytes(text: str) -> float:
    return _positive_up_to(1e9, text, "a number above zero")


def _positive_up_to(limit: float, text: str, what: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text)) <= limit:
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not {what}")


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999999")
    return int(text)


def filters_of(args: argparse.Namespace, db: Connection) -> Filters:
    """Return the filters that the options give, with a warning if the project is unknown."""
    filters = resolve_scope(db, args.project, args.since, args.until)
    if filters.projects == ():
        warn(f"No session is in '{args.project}'. {projects.LIST_PROJECTS_HINT}")
    return filters


def refuse_filters(args: argparse.Namespace, beside: str, fix: str) -> None:
    """Raise if a filter was given together with something that it can't narrow."""
    given = [f"--{key}" for key in ("since", "until", "project") if getattr(args, key) is not None]
    if given:
        raise UserError(f"{' and '.join(given)} can't be applied to {beside}.", fix)


def named_sessions(prefixes: list[str], args: argparse.Namespace, db: Connection) -> list[str]:
    """Return the sessions whose ids start with these prefixes, each once. Refuse any filter."""
    if prefixes:
        refuse_filters(args, "a session that is named", "Give the id or the filters, not both.")
    return list(dict.fromkeys(find_session(db, prefix) for prefix in prefixes))


def chosen_session(prefix: str | None, args: argparse.Namespace, db: Connection) -> str:
    """Return the session whose id starts with `prefix`, or else this project's latest."""
    if prefix:
        return named_sessions([prefix], args, db)[0]
    latest, is_elsewhere = default_session(db, filters_of(args, db))
    if not latest:
        hint = (
            "The next session with our hooks will be"
            if is_recording()
            else "`ctx-stats install` starts recording"
        )
        raise UserError(f"Nothing is recorded yet. {hint}, and `ctx-stats demo` shows a sample.")
    if is_elsewhere:
        warn("No session is in this project, so this is the latest of any.")
    return latest


def check_folder(word: str, paths: Paths, *, deletes: bool = False) -> None:
    """Refuse the value of an option that takes a folder, if it is also another project's label.

    A command that `deletes` also refuses a subfolder, which would stand for its whole repository.
    """
    if projects.could_be_label(word) and paths.database.exists():
        upgrade_store(paths)
        with read_transaction(paths) as db:
            projects.refuse_other_projects_label(db, word)
    if deletes:
        projects.refuse_subfolder(word)

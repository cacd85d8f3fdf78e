"""`ctx-stats emit`: a plugin reports what only it knows. It runs in hooks, so it stays light."""

import argparse
import os
import re
import sys
from contextlib import closing, suppress
from typing import NoReturn

import msgspec
from ctxstats.cli.inputs import STDIN, input_name, read_input
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.events.report_checks import TYPES, check_reports
from ctxstats.events.reports import AnyReport
from ctxstats.hooks.send_reports import send_reports

_SHORT_ID = re.compile(r"[0-9a-f]{4,8}(-[0-9a-f-]{0,26})?")
_EPILOG = f"""\
from a script:
  echo '{{"plugin": "mine", "type": "search", "results": 3}}' | ctx-stats emit

types:
  {", ".join(TYPES[:8])},
  {", ".join(TYPES[8:])}

It prints nothing on success. If one report is malformed it sends none, and
exits 1. docs/reports.md describes every field."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    # argparse would exit 2, which from a hook blocks the user's prompt or tool call.
    parser.error = _refuse  # type: ignore[method-assign]
    parser.add_argument(
        "file",
        nargs="?",
        default=STDIN,
        metavar="FILE",
        help="a report, an array of them, or JSON Lines (default: standard input)",
    )
    parser.add_argument(
        "--session",
        metavar="ID",
        help="for reports with no session_id (default: $CLAUDE_CODE_SESSION_ID)",
    )
    parser.add_argument("--schema", action="store_true", help="print the JSON Schema of a report")


def run(args: argparse.Namespace) -> int:
    if args.schema:
        print(schema())
        return 0
    paths = Paths.from_environment()
    session = _in_full(args.session, paths) if args.session else None
    session = session or os.environ.get("CLAUDE_CODE_SESSION_ID")
    text = read_input(args.file, "a report")
    reports, warnings = check_reports(text, input_name(args.file), session)
    send_reports(paths, reports)
    if not paths.hook_script.exists():
        _store_after_uninstall(paths)
    for warning in warnings:
        print(f"ctx-stats: {sanitize(warning)}", file=sys.stderr)
    return 0


def schema() -> str:
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "ctx-stats report"}
    encoded = msgspec.json.encode(about | msgspec.json.schema(AnyReport))
    return msgspec.json.format(encoded).decode()


def _store_after_uninstall(paths: Paths) -> None:
    """Redact and store the reports now, since no daemon will come to take them from the spool."""
    from ctxstats.hooks.install import scope

    if scope.load(paths).stopped:
        from ctxstats.daemon.client import try_to_catch_up

        try_to_catch_up(paths)


def _in_full(session: str, paths: Paths) -> str:
    """An id as our screens shorten it is completed. Any other may be of a session yet to come."""
    if _SHORT_ID.fullmatch(session) and paths.database.exists():
        from ctxstats.queries.sessions import find_session
        from ctxstats.store.database import open_for_reading

        with suppress(UserError), closing(open_for_reading(paths.database)) as db:
            return find_session(db, session)
    return session


def _refuse(message: str) -> NoReturn:
    raise UserError(
        f"{message.rstrip('.')}{'' if message.endswith('?') else '.'} See `ctx-stats emit --help`."
    )

"""`ctx-stats emit`: a plugin reports what only it knows. It runs in hooks, so it stays light."""

import argparse
import sys
from typing import NoReturn

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..daemon.emitting import emit_reports
from ..events.report_checks import REPORT_TYPES, report_schema
from .inputs import STDIN, input_name, read_input

EPILOG = f"""\
from a script:
  echo '{{"plugin": "mine", "type": "search", "results": 3}}' | ctx-stats emit

types:
  {", ".join(REPORT_TYPES[:8])},
  {", ".join(REPORT_TYPES[8:])}

It prints nothing on success. If one report is malformed it sends none, and
exits 1. docs/plugins.md describes every field."""


def configure(parser: argparse.ArgumentParser) -> None:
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


def run(args: argparse.Namespace) -> None:
    if args.schema:
        print(report_schema())
        return
    text, source = read_input(args.file, "a report"), input_name(args.file)
    for warning in emit_reports(Paths.from_environment(), text, source, args.session):
        print(f"ctx-stats: {sanitize(warning)}", file=sys.stderr)


def _refuse(message: str) -> NoReturn:
    raise UserError(
        f"{message.rstrip('.')}{'' if message.endswith('?') else '.'} See `ctx-stats emit --help`."
    )

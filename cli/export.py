"""`ctx-stats export`: sessions as a document."""

import argparse
import sys
from pathlib import Path

from ..errors import UserError
from ..signals.report import Report
from ..store.filters import Filters
from ..store.sessions import find_session, list_sessions, load_report
from ..views.documents import document, report_entry
from . import options
from .asking import answering, warn

_FORMATS = ("json", "md")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sessions",
        nargs="*",
        metavar="SESSION",
        help="default: all that the filters select or, with no filter, the latest here",
    )
    parser.add_argument(
        "--format", choices=_FORMATS, help="default: by the ending of --output, or else json"
    )
    parser.add_argument("--output", "-o", type=Path, metavar="PATH", help="default: print it")
    options.add_filters(parser)


def run(args: argparse.Namespace) -> int:
    with answering() as store:
        filters = options.filters_of(args, store.db)
        is_period = not args.sessions and filters != Filters()
        if is_period:
            ids = [session.id for session in list_sessions(store.db, filters)]
        else:
            ids = [find_session(store.db, prefix) for prefix in args.sessions]
            ids = ids or [options.chosen_session(None, args, store.db)]
        reports = [load_report(store.db, session) for session in dict.fromkeys(ids)]

    if (args.format or (args.output and args.output.suffix[1:])) == "md":
        content = _markdown(reports)
    elif is_period or len(args.sessions) > 1:
        content = document(partial=store.partial, sessions=[report_entry(r) for r in reports])
    else:
        content = document(partial=store.partial, **report_entry(reports[0]))
    _deliver(content, args.output)
    return 0


def _markdown(reports: list[Report]) -> bytes:
    from ..views.markdown import session_page

    return ("\n".join(map(session_page, reports)) or "No session matches.\n").encode()


def _deliver(content: bytes, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        output.expanduser().parent.mkdir(parents=True, exist_ok=True)
        output.expanduser().write_bytes(content)
    except OSError as error:
        raise UserError(f"Can't write {output}: {error.strerror}.") from error
    warn(f"wrote {output}")

"""`ctx-stats limits`: what drained a plan's usage limit, and how much more fits."""

import argparse
import time

from ..queries.limit_report import LimitQuestion, limit_report
from ..queries.scope import resolve_scope
from ..queries.sessions import find_session, latest_session
from ..views.limit_entries import limits_json
from . import options
from .console import new_screen, read_store

_EARLIER = 5
_CURRENT_SECONDS = 3600


def configure(parser: argparse.ArgumentParser) -> None:
    text = "count what is left in its requests (default: the current one)"
    parser.add_argument("--session", metavar="ID", help=text)
    options.add_filters(parser, "list only its sessions: a project's folder or its label")
    options.add_limit(
        parser, f"at most this many past windows (default: up to {_EARLIER}, or all of a period)"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    has_period = args.since is not None or args.until is not None
    with read_store() as store:
        filters, now = options.filters_of(args, store.db), time.time()
        if args.session is None:
            here = resolve_scope(store.db, args.project or ".", now - _CURRENT_SECONDS)
            session = latest_session(store.db, here)
        else:
            session = find_session(store.db, args.session)
        question = LimitQuestion(
            now=now,
            filters=filters,
            session=session,
            earlier=args.limit or (None if has_period else _EARLIER),
            is_brief=not (args.limit or has_period),
        )
        report = limit_report(store.db, question)
    if args.json:
        store.print_json(**limits_json(report))
        return

    from ..views.limits_screen import show_limit_report

    show_limit_report(new_screen(), report, now, in_full=has_period)

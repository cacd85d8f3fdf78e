"""`ctx-stats show`: one session."""

import argparse

from ..store.sessions import load_report
from ..views.documents import report_entry
from . import options
from .asking import answering


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument("--all", action="store_true", help="also list every signal")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with answering() as store:
        session = options.chosen_session(args.session, args, store.db)
        report = load_report(store.db, session)
        if args.json:
            store.print_json(**report_entry(report))
            return 0

        from ..views.session import show_session
        from ..views.terminal import Screen

        show_session(Screen(), report, store.short_id(session), every_signal=args.all)
    return 0

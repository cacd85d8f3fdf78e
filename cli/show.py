"""`ctx-stats show`: one session."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.signals.report import Report
from ctxstats.store.sessions import load_report
from ctxstats.views.json_output import report_entry


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    more = parser.add_mutually_exclusive_group()
    more.add_argument("--all", action="store_true", help="also list every signal")
    more.add_argument("--cost", action="store_true", help="where its dollars went")
    more.add_argument("--lost", action="store_true", help="what compactions lost, to paste back")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with read_store() as store:
        session = options.chosen_session(args.session, args, store.db)
        report = load_report(store.db, session)
        if args.json:
            store.print_json(**report_entry(report))
            return 0

        _show(report, store.short_id(session), args)
    return 0


def _show(report: Report, short_id: str, args: argparse.Namespace) -> None:
    from ctxstats.views.session_screen import show_cost, show_losses, show_session
    from ctxstats.views.terminal import Screen

    if args.cost:
        show_cost(Screen(), report)
    elif args.lost:
        show_losses(Screen(), report.signals.get("runtime.compaction_losses"))
    else:
        show_session(Screen(), report, short_id, every_signal=args.all)

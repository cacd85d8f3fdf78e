"""`ctx-stats show`: one session's cost, signals and findings."""

import argparse

from ..core.paths import Paths
from ..core.stages import Stage
from ..queries.sessions import session_detail
from ..signals.report import Report
from ..views.json_output import report_entry, request_json
from . import options
from .console import CommandStore, new_screen, read_store, say


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument(
        "--all", action="store_true", help="also list every signal, or with --at every item"
    )
    more = parser.add_mutually_exclusive_group()
    more.add_argument(
        "--at",
        metavar="REQUEST",
        help="what was in the context at a request: its number, its id, first, last or peak",
    )
    more.add_argument("--cost", action="store_true", help="where its dollars went")
    more.add_argument("--lost", action="store_true", help="what compactions lost, to paste back")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.all and (args.cost or args.lost):
        args.refuse("--all can't be combined with --cost or --lost")
    with read_store(needs=Stage.TOTALS) as store:
        session = options.chosen_session(args.session, args, store.db)
        store.complete(session)
        report, short_id = session_detail(store.db, session)
        if args.at is not None:
            _show_request(args, store, report)
            return
    if args.json:
        store.print_json(**report_entry(report))
        return

    from ..views.losses_screen import show_losses
    from ..views.session_screen import show_cost, show_session

    if args.cost:
        show_cost(new_screen(), report, short_id)
    elif args.lost:
        show_losses(new_screen(), report.signals.get("runtime.compaction_losses"), say)
    else:
        show_session(new_screen(), report, short_id, every_signal=args.all)


def _show_request(args: argparse.Namespace, store: CommandStore, report: Report) -> None:
    from ..queries.explain import request_context
    from ..views.request_screen import show_snapshot

    sent = request_context(store.db, report.session.id, args.at, Paths.from_environment())
    if args.json:
        store.print_json(**request_json(report, sent))
    else:
        show_snapshot(new_screen(), sent, every_item=args.all, is_rough=report.session.rough_split)

"""`ctx-stats sessions`: the list."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.queries.sessions import count_sessions, list_sessions
from ctxstats.store.filters import Filters
from ctxstats.views.json_output import session_entry

_ON_SCREEN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        sessions = list_sessions(
            store.db, filters, args.limit or (None if args.json else _ON_SCREEN)
        )
        if args.json:
            store.print_json(sessions=[session_entry(session) for session in sessions])
            return 0

        from ctxstats.views.listings import show_nothing, show_sessions
        from ctxstats.views.terminal import Screen

        if sessions:
            show_sessions(Screen(), sessions, count_sessions(store.db, filters), store.short_id)
        else:
            show_nothing(Screen(), recording=is_recording(), filtered=filters != Filters())
    return 0

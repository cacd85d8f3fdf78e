"""`ctx-stats sessions`: list sessions, the latest first."""

import argparse

from ..core.stages import Stage
from ..queries.sessions import session_page
from ..views.json_output import session_entry
from . import options
from .console import new_screen, read_store, show_nothing

_ON_SCREEN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    with read_store(needs=Stage.TOTALS) as store:
        filters = options.filters_of(args, store.db)
        page = session_page(store.db, filters, args.limit or (None if args.json else _ON_SCREEN))
        if args.json:
            store.print_json(sessions=[session_entry(session) for session in page.sessions])
        elif page.sessions:
            from ..views.listings import show_sessions

            show_sessions(new_screen(), page.sessions, page.total, store.short_id)
        else:
            show_nothing(filters.is_narrowed)

"""`ctx-stats plugins`: what each plugin, hook and MCP server costs."""

import argparse

from msgspec.structs import asdict

from ..store import usage
from ..store.bills import pooled_bills
from ..store.filters import Filters
from ..store.sessions import count_sessions
from ..views.documents import bound_entry
from ..views.listings import show_nothing
from ..views.plugins import sentence, show_bills
from ..views.terminal import Screen
from . import options
from .asking import answering, is_recording

_ON_SCREEN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with answering() as store:
        filters = options.filters_of(args, store.db)
        bills, spent = pooled_bills(store.db, filters), usage.totals(store.db, filters)
        sessions = count_sessions(store.db, filters)
        if args.json:
            entries = [
                asdict(bill) | {"cost_usd": bill.cost_usd, "summary": sentence(bill, spent)}
                for bill in bills[: args.limit]
            ]
            bound = bound_entry(spent.lower_bound_reasons)
            store.print_json(sessions=sessions, cost_usd=spent.cost_usd, **bound, plugins=entries)
        elif sessions:
            show_bills(Screen(), bills, spent, args.limit or _ON_SCREEN)
        else:
            show_nothing(Screen(), recording=is_recording(), filtered=filters != Filters())
    return 0

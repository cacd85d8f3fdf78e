"""`ctx-stats plugins`: what each plugin, hook and MCP server costs."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.queries import spending
from ctxstats.queries.plugins import pooled_bills
from ctxstats.queries.sessions import count_sessions
from ctxstats.store.filters import Filters
from ctxstats.views.json_output import lower_bound_entry
from ctxstats.views.listings import show_nothing
from ctxstats.views.plugins_screen import sentence, show_bills
from ctxstats.views.terminal import Screen
from msgspec.structs import asdict

_ON_SCREEN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        bills, spent = pooled_bills(store.db, filters), spending.totals(store.db, filters)
        sessions = count_sessions(store.db, filters)
        if args.json:
            entries = [
                asdict(bill) | {"cost_usd": bill.cost_usd, "summary": sentence(bill, spent)}
                for bill in bills[: args.limit]
            ]
            bound = lower_bound_entry(spent.lower_bound_reasons)
            store.print_json(sessions=sessions, cost_usd=spent.cost_usd, **bound, plugins=entries)
        elif sessions:
            show_bills(Screen(), bills, spent, args.limit or _ON_SCREEN)
        else:
            show_nothing(Screen(), recording=is_recording(), filtered=filters != Filters())
    return 0

"""`ctx-stats plugins`: what each plugin, hook and MCP server costs."""

import argparse

from ..queries.plugins import plugin_costs
from ..views.bill_text import bill_entry, details_entry
from ..views.json_output import lower_bound_entry
from ..views.plugins_screen import show_bills, show_details
from ..views.terminal import Screen
from . import options
from .console import read_store, show_nothing
from .parser import Parser

_ON_SCREEN = 10


def configure(parser: Parser) -> None:
    text = "show this one's bill in full (default: list them all)"
    parser.add_argument("name", nargs="?", metavar="NAME", help=text)
    summary = "weigh a plugin: run the client with and without it, at no cost"
    parser.reserve_word("measure", summary, f"{__name__}_measure")
    options.add_filters(parser)
    options.add_limit(parser, f"at most this many (default: {_ON_SCREEN}, or all with --json)")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        if args.name:
            from ..queries.plugin_details import plugin_details

            details = plugin_details(store.db, filters, args.name)
            if args.json:
                store.print_json(**details_entry(details))
            else:
                show_details(Screen(), details, store.short_id)
            return
        costs = plugin_costs(store.db, filters)
    if args.json:
        store.print_json(
            sessions=costs.sessions,
            cost_usd=costs.spent.cost_usd,
            **lower_bound_entry(costs.spent.lower_bound_reasons),
            plugins=[
                bill_entry(bill, costs.spent, costs.measured.get((bill.name, bill.revision or "")))
                for bill in costs.bills[: args.limit]
            ],
        )
    elif costs.sessions:
        show_bills(Screen(), costs, args.limit or _ON_SCREEN)
    else:
        show_nothing(filters.is_narrowed)

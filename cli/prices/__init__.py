"""`ctx-stats prices`: where prices come from, and a newer list."""

import argparse

from ctxstats.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)
    actions = parser.add_subparsers(dest="action")
    summary = "download the latest price list, and price past sessions again"
    update = actions.add_parser("update", help=summary, description=f"{summary.capitalize()}.")
    update.add_argument(
        "--from",
        dest="source",
        metavar="URL|FILE",
        help="a mirror or a copy of genai-prices' data.json (default: its own address)",
    )
    # With no default, it does not undo a `--json` before the action.
    update.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON object"
    )


def run(args: argparse.Namespace) -> int:
    if args.action:
        from ctxstats.cli.prices.update import update

        update(args.source, as_json=args.json)
    else:
        from ctxstats.cli.prices.listing import show_prices

        show_prices(as_json=args.json)
    return 0

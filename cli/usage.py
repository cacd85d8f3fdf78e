"""`ctx-stats usage`: where the tokens and dollars went."""

import argparse
import sys
import time

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.queries import spending
from ctxstats.signals.totals import ToolUsage, Totals
from ctxstats.views.json_output import usage_json

_ON_SCREEN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", choices=spending.GROUPINGS, default="day", help="what to group by (default: day)"
    )
    options.add_filters(parser)
    options.add_limit(
        parser, f"at most this many rows (default: {_ON_SCREEN}, or all in JSON and CSV)"
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print the rows as CSV")
    options.add_json(formats)


def run(args: argparse.Namespace) -> int:
    now = time.time()
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        usage = spending.usage_report(store.db, filters, args.by, now)
        if args.csv:
            _print_csv(usage, args.limit)
            return 0
        if args.json:
            store.print_json(**usage_json(usage, args.limit))
            return 0

        from ctxstats.views.listings import show_nothing
        from ctxstats.views.terminal import Screen
        from ctxstats.views.usage_screen import show_limits, show_usage

        screen = Screen()
        if usage.is_empty:
            show_nothing(screen, recording=is_recording(), filtered=filters.is_narrowed)
            show_limits(screen, usage.limits, now)
        else:
            show_usage(screen, usage, args.limit or _ON_SCREEN, store.short_id, now)
    return 0


def _print_csv(usage: spending.UsageReport, limit: int | None) -> None:
    from ctxstats.views.table_files import as_csv

    keys = ("key", "title") if usage.by == "session" else ("key",)
    fields = ToolUsage.__struct_fields__ if usage.by == "tool" else keys + Totals.__struct_fields__
    sys.stdout.buffer.write(as_csv(fields, usage.leading(limit)))

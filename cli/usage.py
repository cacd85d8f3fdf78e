"""`ctx-stats usage`: where the tokens and dollars went."""

import argparse
import sys
import time
from typing import TYPE_CHECKING, Any

from ctxstats.cli import options
from ctxstats.cli.console import CommandStore, is_recording, read_store
from ctxstats.queries import spending
from ctxstats.queries.limits import current_limits
from ctxstats.queries.spending import leading_rows
from ctxstats.signals.totals import ToolUsage, Totals
from ctxstats.store.filters import Filters
from ctxstats.views.limit_text import limit_block, limit_entry

if TYPE_CHECKING:
    from ctxstats.views.terminal import Screen

_ON_SCREEN = 20
_LABEL = 7


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", choices=spending.GROUPINGS, default="day", help="a row for each (default: day)"
    )
    options.add_filters(parser)
    options.add_limit(
        parser, f"at most this many rows (default: {_ON_SCREEN}, or all in JSON and CSV)"
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print the rows as CSV")
    options.add_json(formats)


def run(args: argparse.Namespace) -> int:
    with read_store() as store:
        db, filters = store.db, options.filters_of(args, store.db)
        by_tool = args.by == "tool"
        rows: list[Any] = (
            spending.usage_by_tool(db, filters)
            if by_tool
            else spending.usage_by(db, filters, args.by)
        )
        kept = leading_rows(rows, args.by, args.limit)
        if args.csv:
            from ctxstats.views.table_files import as_csv

            named = ("key", "title") if args.by == "session" else ("key",)
            fields = ToolUsage.__struct_fields__ if by_tool else named + Totals.__struct_fields__
            sys.stdout.buffer.write(as_csv(fields, kept))
        elif args.json:
            servers = {"servers": spending.by_server(rows)} if by_tool else {}
            totals = spending.totals(db, filters)
            unpriced = spending.unpriced(db, filters) if totals.has_unpriced else []
            limits = [limit_entry(each) for each in current_limits(db, time.time())]
            store.print_json(
                by=args.by, totals=totals, rows=kept, **servers, unpriced=unpriced, limits=limits
            )
        else:
            _show(store, args, filters, rows)
    return 0


def _show(store: CommandStore, args: argparse.Namespace, filters: Filters, rows: list[Any]) -> None:
    from ctxstats.views import usage_screen as view
    from ctxstats.views.listings import show_nothing
    from ctxstats.views.terminal import Screen

    screen, totals = Screen(), spending.totals(store.db, filters)
    if totals == Totals():
        show_nothing(screen, recording=is_recording(), filtered=filters != Filters())
        _show_limits(screen, store)
        return
    view.show_totals(screen, totals)
    _show_limits(screen, store)
    if args.by == "tool":
        view.show_tools(screen, rows, spending.by_server(rows), args.limit or _ON_SCREEN)
    else:
        view.show_rows(screen, args.by, rows, args.limit or _ON_SCREEN, store.short_id)
    unpriced = spending.unpriced(store.db, filters) if totals.has_unpriced else []
    view.show_footer(screen, totals, unpriced)


def _show_limits(screen: "Screen", store: CommandStore) -> None:
    """They are the account's and the present's, so no filter applies."""
    now = time.time()
    if limits := current_limits(store.db, now):
        screen.block("LIMIT", limit_block(limits, now, screen.width - _LABEL), _LABEL)
        screen.line()

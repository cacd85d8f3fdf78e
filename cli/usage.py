"""`ctx-stats usage`: where the tokens and dollars went."""

import argparse
import sys
import time
from typing import Any

from msgspec.structs import asdict, replace

from ..queries import spending
from ..queries.parts import NamedPart
from ..signals.totals import ToolUsage, Totals
from ..views.json_output import limit_entry, usage_json
from ..views.table_files import as_csv
from . import options
from .console import new_screen, read_store, show_nothing

_ON_SCREEN = 20
_CSV_KEYS = {"session": ("key", "title"), "branch": ("key", "project_label")}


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


def run(args: argparse.Namespace) -> None:
    with read_store(needs=spending.stage_for(args.by)) as store:
        filters, now = options.filters_of(args, store.db), time.time()
        if args.csv:
            rows = spending.usage_rows(store.db, filters, args.by, now)
            print_csv(args, rows, _CSV_KEYS.get(args.by, ("key",)))
            return
        usage = spending.usage_report(store.db, filters, args.by, now)
        if args.json:
            limits = list(map(limit_entry, usage.limits))
            store.print_json(**usage_json(usage, args.limit), limits=limits)
            return

        from ..views.usage_screen import show_limits, show_usage

        if usage.is_empty:
            show_nothing(filters.is_narrowed)
            show_limits(new_screen(), usage.limits, now)
        else:
            show_usage(new_screen(), usage, args.limit or _ON_SCREEN, store.short_id, now)


def print_csv(args: argparse.Namespace, rows: list[Any], keys: tuple[str, ...]) -> None:
    fields = ToolUsage.__struct_fields__ if args.by == "tool" else keys + Totals.__struct_fields__
    rows = spending.leading_rows(rows, args.by, args.limit)
    if args.by == "part":
        fields = ("key", *NamedPart.__struct_fields__)
        rows = [replace(row, **asdict(each)) for row in rows for each in row.names or [row]]
    sys.stdout.buffer.write(as_csv(fields, rows))

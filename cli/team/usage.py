"""`ctx-stats team usage`: where the team's tokens and dollars went."""

import argparse
import sys
from typing import Any

from ctxstats.cli import options
from ctxstats.cli.console import print_json, warn
from ctxstats.cli.team.server_options import add_team_filters, open_scanner, show_nothing
from ctxstats.core.formatting import counted
from ctxstats.queries.spending import by_server, leading_rows
from ctxstats.signals.totals import ToolUsage, Totals, Unpriced
from ctxstats.team.clickhouse import usage_query
from ctxstats.team.clickhouse.scanner import Scanner
from ctxstats.team.clickhouse.usage_query import Gaps
from ctxstats.views import usage_screen as view
from ctxstats.views.table_files import as_csv
from ctxstats.views.terminal import Screen

_ON_SCREEN = 20
_MOST_SESSIONS = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", choices=usage_query.GROUPINGS, default="day", help="a row for each (default: day)"
    )
    add_team_filters(parser)
    options.add_limit(
        parser,
        f"at most this many rows (default: {_ON_SCREEN}, or in JSON and CSV all but "
        f"sessions over {_MOST_SESSIONS})",
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print the rows as CSV")
    options.add_json(formats)


def run(args: argparse.Namespace) -> int:
    most = args.limit or (_MOST_SESSIONS if args.json or args.csv else _ON_SCREEN)
    with open_scanner(args) as scanner:
        whole, has_marks = usage_query.all_gaps(scanner), scanner.has_marks
        rows, totals = _ask(scanner, args.by, most + 1, whole)
        unpriced = (
            usage_query.unpriced_models(scanner) if totals.has_unpriced and not args.csv else []
        )
    is_cut = args.by == "session" and len(rows) > most
    rows = rows[:most] if is_cut else rows
    kept = leading_rows(rows, args.by, args.limit)
    if args.csv:
        by_tool = args.by == "tool"
        fields = ToolUsage.__struct_fields__ if by_tool else ("key", *Totals.__struct_fields__)
        sys.stdout.buffer.write(as_csv(fields, kept))
    elif args.json:
        servers = {"servers": by_server(rows)} if args.by == "tool" else {}
        more = is_cut or len(kept) < len(rows)
        rest = {"unpriced": unpriced, "unmarked_sessions": whole.unmarked, "more": more}
        print_json(by=args.by, totals=totals, rows=kept, **servers, **rest)
    else:
        _show(args, rows, totals, unpriced, most)
    if whole.unmarked:
        step = "upgrade each sender" if has_marks else "run `ctx-stats team init` again"
        warn(
            f"For {counted(whole.unmarked, 'session')}, the table does not say whether the cost is "
            f"a lower bound. To learn it, {step}, then `ctx-stats team push --again`."
        )
    if is_cut:
        warn(f"These are the costliest {most:,} sessions. Raise --limit for more.")
    return 0


def _ask(scanner: Scanner, grouping: str, most: int, whole: Gaps) -> tuple[list[Any], Totals]:
    if grouping == "tool":
        return usage_query._usage_by_tool(scanner), usage_query._totals(scanner, whole)
    if grouping == "session":
        return usage_query._costliest_sessions(scanner, most), usage_query._totals(scanner, whole)
    rows = usage_query._usage_by(scanner, grouping, whole)
    return rows, usage_query._sum_rows(rows, whole)


def _show(
    args: argparse.Namespace, rows: list[Any], totals: Totals, unpriced: list[Unpriced], most: int
) -> None:
    screen = Screen()
    if totals == Totals():
        show_nothing(screen, args)
        return
    view.show_totals(screen, totals)
    if args.by == "tool":
        view.show_tools(screen, rows, by_server(rows), most)
    else:
        view.show_rows(screen, args.by, rows, most, lambda session: session[:12])
    view.show_footer(screen, totals, unpriced, priced_in="each sender's config.toml")

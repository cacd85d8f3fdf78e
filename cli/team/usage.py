"""`ctx-stats team usage`: where the team's tokens and dollars went."""

import argparse
import time

from ...core.formatting import counted
from ...team.clickhouse.usage_query import GROUPINGS, team_usage
from ...views.json_output import usage_json
from ...views.terminal import Screen
from ...views.usage_screen import show_usage
from .. import options
from ..console import print_json, warn
from ..usage import print_csv
from .server_options import add_team_filters, open_scanner, show_nothing

_SCREEN_ROWS = 20
_MAX_SESSIONS = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--by", choices=GROUPINGS, default="day", help="what to group by (default: day)"
    )
    add_team_filters(parser)
    options.add_limit(
        parser,
        f"at most this many rows (default: {_SCREEN_ROWS}, or in JSON and CSV all but "
        f"sessions over {_MAX_SESSIONS})",
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--csv", action="store_true", help="print the rows as CSV")
    options.add_json(formats)


def run(args: argparse.Namespace) -> None:
    limit = args.limit or (_MAX_SESSIONS if args.json or args.csv else _SCREEN_ROWS)
    with open_scanner(args) as scanner:
        usage = team_usage(scanner, args.by, limit, list_unpriced=not args.csv)
    if args.csv:
        print_csv(args, usage.rows, ("key",))
    elif args.json:
        more = usage.has_more_sessions or len(usage.leading(args.limit)) < len(usage.rows)
        entry = usage_json(usage, args.limit)
        print_json(**entry, unmarked_sessions=usage.unmarked_sessions, more=more)
    elif usage.is_empty:
        show_nothing(Screen(), args)
    else:
        priced_in = "each sender's config.toml"
        show_usage(Screen(), usage, limit, lambda key: key[:12], time.time(), priced_in)
    if usage.unmarked_sessions:
        step = "upgrade each sender" if usage.has_gap_columns else "run `ctx-stats team init` again"
        warn(
            f"For {counted(usage.unmarked_sessions, 'session')}, the table does not say whether "
            f"the cost is a lower bound. To learn it, {step}, then `ctx-stats team push --again`."
        )
    if usage.has_more_sessions:
        warn(f"These are the costliest {limit:,} sessions. Raise --limit for more.")

"""`ctx-stats team compare`: two cohorts of the team's sessions, side by side."""

import argparse

from ...core.errors import UserError
from ...queries.times import start_of
from ...team.clickhouse import compare_query
from ...team.clickhouse.compare_query import Depth, SqlSplit, compare_team
from ...team.clickhouse.scanner import Scanner
from ...views.compare_screen import comparison_entry, show_comparison
from ...views.team_screen import show_choices
from ...views.terminal import Screen
from .. import options
from ..console import print_json
from .server_options import add_team_filters, open_scanner, show_nothing

EPILOG = """\
A model is compared with all other sessions, or with a second one.
This shows correlation, not cause. Tags and trials stay on each machine."""


def configure(parser: argparse.ArgumentParser) -> None:
    splits_by = parser.add_mutually_exclusive_group()
    add = splits_by.add_argument
    add("--plugin", type=options.name, metavar="NAME", help="with a public plugin, and without")
    add("--date", type=start_of, metavar="WHEN", help="since then, and before")
    options.add_sides(splits_by, "--model", "NAME", "on a model; a part of its name will do")
    add("--handoff", action="store_true", help="with a handoff received, and without")
    parser.add_argument("--all", action="store_true", help="every signal that has a value")
    add_team_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if len(args.model or ()) > 2:
        raise UserError("A comparison has two sides. Name one model, or two.")
    with open_scanner(args) as scanner:
        depth = Depth.ALL if args.all or args.json else Depth.LEADING
        sessions, comparison, fits = compare_team(scanner, _split(args, scanner), depth)
    if args.json:
        print_json(**comparison_entry(comparison, fits))
    elif comparison:
        show_comparison(Screen(), comparison, fits, {}, everything=args.all)
    elif sessions:
        show_choices(Screen(), sessions, fits)
    else:
        show_nothing(Screen(), args)


def _split(args: argparse.Namespace, scanner: Scanner) -> SqlSplit | None:
    if args.plugin:
        return compare_query.by_plugin(args.plugin)
    if args.date is not None:
        return compare_query.by_date(args.date)
    if args.model:
        return compare_query.by_model(scanner, args.model)
    return compare_query.by_handoff() if args.handoff else None

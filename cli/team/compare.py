"""`ctx-stats team compare`: two cohorts of the team's sessions, side by side."""

import argparse

from ...core.errors import UserError
from ...queries.compare import SplitRequest
from ...team.clickhouse.compare_query import Depth, compare_team
from ...views.compare_screen import comparison_entry, show_choices, show_comparison
from ...views.terminal import Screen
from .. import options
from ..compare import add_splits
from ..console import print_json
from .server_options import add_team_filters, open_scanner, show_nothing

EPILOG = """\
A model is compared with all other sessions, or with a second one.
This shows correlation, not cause. Tags and trials stay on each machine."""


def configure(parser: argparse.ArgumentParser) -> None:
    add_splits(parser, "a public plugin", local=False)
    add_team_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if len(args.model or ()) > 2:
        raise UserError("A comparison has two sides. Name one model, or two.")
    request = SplitRequest(
        plugin=args.plugin, date=args.date, models=args.model or (), handoff=args.handoff
    )
    depth = Depth.ALL if args.all or args.json else Depth.LEADING
    with open_scanner(args) as scanner:
        sessions, comparison, fits = compare_team(scanner, request, depth)
    if args.json:
        print_json(**comparison_entry(comparison, fits))
    elif comparison:
        show_comparison(Screen(), comparison, fits, {}, everything=args.all)
    elif sessions:
        show_choices(Screen(), sessions, fits, team=True)
    else:
        show_nothing(Screen(), args)

"""`ctx-stats team signals`: each signal, pooled over the team's sessions."""

import argparse

from ...team.clickhouse.compare_query import pool_team
from ...views.team_screen import show_pooled, signals_entry
from ...views.terminal import Screen
from .. import options
from ..console import print_json
from .server_options import add_team_filters, open_scanner, show_nothing


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    with open_scanner(args) as scanner:
        team, left_out = pool_team(scanner)
    if args.json:
        print_json(**signals_entry(team, left_out))
    elif team.sessions:
        show_pooled(Screen(), team, left_out)
    else:
        show_nothing(Screen(), args)

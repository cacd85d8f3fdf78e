"""The options that the team's commands share: which server, and which sessions."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ...core.config import load_config
from ...core.errors import UserError
from ...core.paths import Paths
from ...queries.scope import check_period
from ...team.clickhouse.address import parse_address
from ...team.clickhouse.connection import Connection
from ...team.clickhouse.scanner import Scanner, TeamFilters
from ...team.destinations import require_extra
from ...team.targets import target_at
from ...views.terminal import Screen
from .. import options


def add_server_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clickhouse", metavar="URL", help="the database (default: `clickhouse` under [team])"
    )


def add_team_filters(parser: argparse.ArgumentParser) -> None:
    add_server_option(parser)
    options.add_filters(parser, project="a project's label or hash")
    parser.add_argument("--machine", type=options.name, help="a machine's label or hash")


def server_connection(args: argparse.Namespace) -> Connection:
    """Return a connection to the server that --clickhouse or the configuration names."""
    paths = Paths.from_environment()
    settings = load_config(paths).team
    url = settings.clickhouse if args.clickhouse is None else args.clickhouse
    if url is None:
        raise UserError(
            "Name a server with --clickhouse, or set `clickhouse` under [team] in config.toml."
        )
    return Connection(
        parse_address(url), target_at("clickhouse", url, settings).apply_to(settings), paths
    )


@contextmanager
def open_scanner(args: argparse.Namespace) -> Iterator[Scanner]:
    check_period(args.since, args.until)
    with closing(server_connection(args)) as connection:
        require_extra("clickhouse")
        yield Scanner(connection, _filters(args))


def show_nothing(screen: Screen, args: argparse.Namespace) -> None:
    if _filters(args) == TeamFilters():
        screen.line("The team has sent nothing yet.")
        screen.next_step("Send this machine's sessions", "ctx-stats team push")
        return
    screen.line("Nothing matches these filters.")
    for name in ("project", "machine"):
        if getattr(args, name) is not None:
            screen.next_step(f"List each {name}", f"ctx-stats team usage --by {name}")


def _filters(args: argparse.Namespace) -> TeamFilters:
    return TeamFilters(**{name: getattr(args, name) for name in TeamFilters.__struct_fields__})

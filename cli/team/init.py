"""`ctx-stats team init`: create the team's tables, or add the columns that they lack."""

import argparse
from contextlib import closing

from ...core.formatting import counted
from ...team.clickhouse.address import checked_identifier
from ...team.clickhouse.table_setup import create_tables
from ...team.clickhouse.tables import FORMAT, all_statements
from ...team.destinations import require_extra
from ...views.terminal import Screen
from .server_options import add_server_option, server_connection


def configure(parser: argparse.ArgumentParser) -> None:
    add_server_option(parser)
    parser.add_argument("--cluster", metavar="NAME", help="spread the sessions over its shards")
    parser.add_argument(
        "--dry-run", action="store_true", help="print the SQL, and connect to nothing"
    )


def run(args: argparse.Namespace) -> None:
    cluster = None if args.cluster is None else checked_identifier(args.cluster, "cluster")
    with closing(server_connection(args)) as connection:
        address = connection.address
        if args.dry_run:
            print(*(f"{sql};" for sql in all_statements(address.database, cluster)), sep="\n")
            return
        require_extra("clickhouse")
        servers = create_tables(connection, cluster)
    where = f"{counted(len(servers), 'shard')} of '{cluster}'" if cluster else address.server
    screen = Screen()
    screen.line(f"'{address.database}' has the tables of format {FORMAT}, on {where}.")
    screen.next_step("Send sessions", f"ctx-stats team push --clickhouse {address.url}")

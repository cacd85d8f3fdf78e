"""Create the team's tables, and add the columns that they lack. It is safe to repeat."""

from contextlib import ExitStack
from itertools import product

from msgspec.structs import replace

from ...core.errors import UserError
from .address import Address
from .connection import Connection
from .tables import TABLE, additions, statements, tables_of


def create_tables(connection: Connection, cluster: str | None) -> list[Address]:
    """Create the tables, and return the shards. It avoids ON CLUSTER, which needs a ZooKeeper."""
    shards = _shards(connection, cluster) if cluster else [connection.address]
    database = connection.address.database
    with ExitStack() as stack:
        # The server that was named may be none of the shards, and needs the Distributed table too.
        servers = {each: connection.to_server(each) for each in (*shards, connection.address)}
        for server in servers.values():
            stack.callback(server.close)
        for shard in shards:
            _refuse_another_layout(servers[shard], cluster)
        for server, statement in product(servers.values(), statements(database, cluster)):
            server.query(statement)
        # Every shard first, since a Distributed table would send them its new columns.
        for table, server in product(tables_of(cluster), servers.values()):
            for statement in additions(database, table, server.columns_of(table)):
                server.query(statement)
    return shards


def _shards(connection: Connection, cluster: str) -> list[Address]:
    rows = connection.query("SELECT cluster, replica_num, host_name, port FROM system.clusters")
    own = [row[1:] for row in rows if row[0] == cluster]
    if not own:
        known = ", ".join(sorted({row[0] for row in rows})) or "none"
        raise UserError(
            f"ClickHouse at {connection.address.server} knows no cluster '{cluster}'. "
            f"Those under <remote_servers> in its configuration: {known}."
        )
    if any(replica > 1 for replica, _, _ in own):
        raise UserError(
            f"'{cluster}' has replicas, which need a Replicated engine with your own paths. "
            "`team init --dry-run` prints the statements, to adapt and run on each server."
        )
    return [replace(connection.address, host=host, port=port) for _, host, port in own]


def _refuse_another_layout(server: Connection, cluster: str | None) -> None:
    query = "SELECT engine FROM system.tables WHERE database = %(database)s AND name = %(table)s"
    database = f"'{server.address.database}' at {server.address.server}"
    for (engine,) in server.query(query, {"database": server.address.database, "table": TABLE}):
        if not cluster and engine == "Distributed":
            raise UserError(f"{database} has the tables of a cluster. Name it with --cluster.")
        if cluster and engine != "Distributed":
            fix = "Name another database for the cluster."
            raise UserError(f"{database} already has the table of a single server. {fix}")

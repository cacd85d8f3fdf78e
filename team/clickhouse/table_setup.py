"""Create the team's tables, and add the columns that they lack. It is safe to repeat."""

from contextlib import closing

from ctxstats.core.errors import UserError
from ctxstats.team.clickhouse.address import Address
from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.tables import TABLE, additions, statements, tables_of
from msgspec.structs import replace

_BY_HAND = "`team init --dry-run` prints the statements, to adapt and run on each server."


def create_tables(connection: Connection, cluster: str | None) -> list[Address]:
    """Create the tables on each server, and return the servers.

    It goes server by server, since ON CLUSTER would need a ZooKeeper.
    """
    servers = _shards(connection, cluster) if cluster else [connection.address]
    for address in servers:
        with closing(connection.to_server(address)) as server:
            _refuse_another_layout(server, cluster)
    # The server that was named may be none of the shards, and needs the Distributed table too.
    everywhere = dict.fromkeys([*servers, connection.address])
    for address in everywhere:
        with closing(connection.to_server(address)) as server:
            for statement in statements(address.database, cluster):
                server.query(statement)
    # Every shard first, since a Distributed table would send them its new columns.
    for table in tables_of(cluster):
        for address in everywhere:
            with closing(connection.to_server(address)) as server:
                for statement in additions(address.database, table, server.columns_of(table)):
                    server.query(statement)
    return servers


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
            + _BY_HAND
        )
    return [replace(connection.address, host=host, port=port) for _, host, port in own]


def _refuse_another_layout(server: Connection, cluster: str | None) -> None:
    query = "SELECT engine FROM system.tables WHERE database = %(database)s AND name = %(table)s"
    found = server.query(query, {"database": server.address.database, "table": TABLE})
    if not cluster and found and found[0][0] == "Distributed":
        raise UserError(
            f"'{server.address.database}' at {server.address.server} has the tables of a "
            "cluster. Name it with --cluster."
        )
    if cluster and found and found[0][0] != "Distributed":
        raise UserError(
            f"'{server.address.database}' at {server.address.server} already has the table of a "
            "single server. Name another database for the cluster."
        )

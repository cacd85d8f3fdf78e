"""Reading only the latest version of each session, while its earlier ones await a merge.

FINAL does that in any amount of data. But an old server copies every value of every row for it,
on one core, which doubles the time of a wide question. There, the few rows that don't count
are listed first, from narrow columns, and the questions then read the table as it lies.
"""

from typing import NamedTuple

from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.tables import table_in

QUICK_FINAL_FROM = 23
"""A major version."""
MOST_ROWS_LISTED = 10_000_000
"""Making the list takes memory for every session."""

_SETTLED_SECONDS = 60

# An older row counts unless it is listed, and a recent one only if it is. So a version that
# arrives after the list was made is never counted beside the one that it replaces.
_COUNTS = "(row_id IN exceptions) = (received >= {recent})"
_EXCEPTIONS = """
SELECT groupArray(row_id) FROM {table}
WHERE (row_id GLOBAL IN (SELECT row_id FROM {table} FINAL)) = (received >= {recent})"""


class Latest(NamedTuple):
    source: str
    where: str = "1"
    tables: tuple[object, ...] = ()
    """For the driver to send along with each query."""


def latest_rows(connection: Connection) -> Latest:
    table = table_in(connection.address.database)
    ((version, now),) = connection.ask("SELECT version(), toUInt32(now())")
    is_quick = int(version.partition(".")[0]) >= QUICK_FINAL_FROM
    if is_quick or connection.ask(f"SELECT count() FROM {table}")[0][0] > MOST_ROWS_LISTED:
        return Latest(f"{table} FINAL")
    recent = now - _SETTLED_SECONDS
    ((ids,),) = connection.ask(_EXCEPTIONS.format(table=table, recent=recent))
    listed = {"name": "exceptions", "structure": [("id", "UInt64")], "data": [(n,) for n in ids]}
    return Latest(table, _COUNTS.format(recent=recent), (listed,))

"""The team's table. A session is one row, so a new version replaces all of it at once."""

from collections.abc import Container, Iterable

FORMAT = 1
"""The format's version. It is in the table's name, the one place an insert-only user can see."""

TABLE = f"sessions_v{FORMAT}"
SHARD_TABLE = f"{TABLE}_shard"

# These are not Nullable, which doubles a column's files: an unknown name is '' and a time 0.
PLAIN = {
    "session": "String",
    "version": "UInt64",
    "forgotten": "UInt8",
    "machine": "String",
    "project": "String",
    "client": "String",
    "model": "String",
    "plugins": "Array(String)",
    "helper_of": "String",
    "started_at": "Float64",
    "last_at": "Float64",
    "requests": "UInt32",
    "tool_calls": "UInt32",
    "cost_usd": "Float64",
    "handoff": "Int8",
    "pack_strategy": "String",
    "degraded": "UInt8",
    "erring": "UInt8",
    "unpriced": "UInt8",
    "estimated": "Array(UInt64)",
}
NESTED = {
    "usage": {
        "at": "UInt32",
        "agent_type": "String",
        "model": "String",
        "requests": "UInt32",
        "tool_calls": "UInt32",
        "compactions": "UInt32",
        "input": "Int64",
        "output": "Int64",
        "cache_write": "Int64",
        "cache_read": "Int64",
        "cost_usd": "Float64",
        "unpriced_requests": "UInt32",
        "unpriced_tokens": "Int64",
    },
    "tools": {
        "at": "UInt32",
        "tool": "String",
        "tool_calls": "UInt32",
        "result_tokens": "UInt32",
        "largest_result_tokens": "UInt32",
        "carry_usd": "Float64",
        "unpriced_calls": "UInt32",
    },
    "means": {"known": "UInt8", "above": "Float64"},
    "quotients": {"known": "UInt8", "above": "Float64", "below": "Float64"},
    "gaps": {"at": "UInt32", "agent_type": "String", "model": "String", "reason": "String"},
}
NULLABLE = {"lower_bound": "UInt8", "unlogged_usd": "Float64", "unlogged_tokens": "Int64"}
"""The columns that are null in the rows of an older ctx-stats."""

COLUMNS = {
    **PLAIN,
    **{f"{nest}.{n}": f"Array({kind})" for nest in NESTED for n, kind in NESTED[nest].items()},
    **{name: f"Nullable({kind})" for name, kind in NULLABLE.items()},
}
"""The columns that a push sends, with their types."""

ADDED = [name for name in COLUMNS if name in NULLABLE or name.startswith("gaps.")]
"""The columns that a table lacks until `team init` has run again. Everything works without them."""
FIRST_COLUMNS = [name for name in COLUMNS if name not in ADDED]

_STAMPS = {"row_id": "UInt64 DEFAULT rand64()", "received": "UInt32 DEFAULT toUInt32(now())"}

# With no partitions, since only rows of one partition replace each other, and a session's times
# can change. Small granules keep a block of these wide rows in the processor's cache.
_ENGINE = "ReplacingMergeTree(version) ORDER BY session SETTINGS index_granularity = 1024"


def table_in(database: str, table: str = TABLE) -> str:
    return f"`{database}`.{table}"


def insert_into(database: str, columns: Iterable[str]) -> str:
    return f"INSERT INTO {table_in(database)} ({', '.join(map('`{}`'.format, columns))}) VALUES"


def statements(database: str, cluster: str | None) -> list[str]:
    """Return the SQL that creates the tables on one server, the same on each of a cluster's."""
    if cluster is None:
        engines = {TABLE: _ENGINE}
    else:
        # By the session alone, so that its versions and its tombstone meet on one shard.
        spread = f"Distributed('{cluster}', '{database}', '{SHARD_TABLE}', cityHash64(session))"
        engines = {SHARD_TABLE: _ENGINE, TABLE: spread}
    first = {name: COLUMNS[name] for name in FIRST_COLUMNS} | _STAMPS
    columns = ",\n".join(f"    `{name}` {kind}" for name, kind in first.items())
    return [f"CREATE DATABASE IF NOT EXISTS `{database}`"] + [
        f"CREATE TABLE IF NOT EXISTS {table_in(database, name)} (\n{columns}\n) ENGINE = {engine}"
        for name, engine in engines.items()
    ]


def all_statements(database: str, cluster: str | None) -> list[str]:
    """Return all that `team init` runs on a new server: the tables, then their later columns."""
    added = [each for table in tables_of(cluster) for each in additions(database, table)]
    return statements(database, cluster) + added


def tables_of(cluster: str | None) -> list[str]:
    return [TABLE] if cluster is None else [SHARD_TABLE, TABLE]


def additions(database: str, table: str, present: Container[str] = ()) -> list[str]:
    """Return the SQL that adds the columns which the table lacks. It rewrites no row."""
    lacking = [f"    ADD COLUMN `{name}` {COLUMNS[name]}" for name in ADDED if name not in present]
    return [f"ALTER TABLE {table_in(database, table)}\n" + ",\n".join(lacking)] if lacking else []

"""The team's questions on a million sessions in a real ClickHouse, and what those cost to keep.

Some hundred varied sessions are recorded and pushed for real. The server then copies them, giving
each copy its own key, machine, project, day and size, so that no two rows share their numbers.

Times are of the whole command, the median of three. The server shares the machine with it.
"""

import os
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from clickhouse import HOW_TO_GET, find_server, servers
from ctxstats.core.config import TeamSettings
from ctxstats.team.clickhouse.address import parse_address
from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.tables import COLUMNS, TABLE, insert_into
from harness import Figure, run_ms
from recording import ask
from rig import wait_until
from varied import varied_story

NEEDS = None if find_server() else HOW_TO_GET
SESSIONS, RECORDED, CALLS, A_BATCH = 1_000_000, 200, 40, 50_000
MACHINES, PROJECTS, QUARTERS = 5_000, 1_000, 325 * 96
ROUNDS = 3
QUESTIONS = (
    *(f"usage --by {name}" for name in ("day", "project", "machine", "model", "agent")),
    "usage --by session",
    "usage --by tool",
    "usage --by session --since 2026-10-01",
    "signals",
    "compare --plugin context-mode",
    "compare --plugin context-mode --json",
    "compare --date 2026-09-01",
    "compare --model opus sonnet",
)

_SCALED = "if(x <= 1 AND x = floor(x), x, if(x = floor(x), round(x * size), x * size))"


def measure(wheel):
    with (
        tempfile.TemporaryDirectory() as folder,
        servers(Path(folder)) as (server,),
        wheel.home() as home,
    ):
        home.env["PYTHONPATH"] = _driver_beside(Path(folder))
        pushed = _record_and_push(home, server)
        _multiply(server)
        yield from _costs(home, server, pushed)
        yield from _questions(home, server)


def _driver_beside(folder):
    """Add the ClickHouse driver, since the wheel is installed with no extras."""
    import clickhouse_driver

    packages = Path(clickhouse_driver.__file__).parent.parent
    (folder / "driver").mkdir()
    for name in ("clickhouse_driver", "pytz", "tzlocal"):
        os.symlink(packages / name, folder / "driver" / name)
    return str(folder / "driver")


def _record_and_push(home, server):
    dice = random.Random(1)
    for _ in range(RECORDED):
        varied_story(dice, calls=CALLS).spool(home)
    home.run("import")
    ask(home, "usage")
    for database in ("seed", "team", "scratch"):
        home.run("team", "init", "--clickhouse", server.url(database))
    push = ("team", "push", "--project-label", "shop", "--clickhouse", server.url("seed"))
    return RECORDED / run_ms(home, home.command, *push) * 1000


def _copied(name, kind):
    fixed = {
        "session": "lower(hex(sipHash128(toString(dice))))",
        "machine": f"lower(hex(intHash64(dice % {MACHINES} + 1)))",
        "project": f"lower(hex(intHash64(dice % {PROJECTS} + {MACHINES})))",
        "started_at": "started_at + later",
        "last_at": "last_at + later",
        "cost_usd": "cost_usd * size",
    }
    if name.endswith(".at"):
        return f"arrayMap(x -> toUInt32(x + later), {name})"
    if kind == "Array(Float64)":
        return f"arrayMap(x -> {_SCALED}, {name})"
    if kind == "Array(Int64)" or name.endswith("result_tokens"):
        return f"arrayMap(x -> to{kind[6:-1]}(x * size), {name})"
    return fixed.get(name, name)


def _multiply(server):
    """Copy the sessions on the server. The last batch repeats the first, to replace rows."""
    columns = ", ".join(_copied(name, kind) for name, kind in COLUMNS.items())
    for batch in (*range(SESSIONS // A_BATCH), 0):
        server.sql(
            f"INSERT INTO team.{TABLE} ({', '.join(COLUMNS)}, row_id, received) "
            f"WITH cityHash64(session, copy, {batch}) AS dice, "
            f"0.5 + intHash32(dice) / 4294967296 AS size, "
            f"900 * (intHash64(dice) % {QUARTERS}) AS later SELECT {columns}, "
            f"rand64(), toUInt32(now() - 3600) FROM seed.{TABLE} "
            f"ARRAY JOIN range({A_BATCH // RECORDED}) AS copy SETTINGS max_block_size = 8"
        )
    wait_until(lambda: not server.sql("SELECT 1 FROM system.merges"), 600)
    assert server.sql(f"SELECT count() FROM team.{TABLE} FINAL") == [(SESSIONS,)]


def _costs(home, server, pushed):
    ((size, rows, parts),) = server.sql(
        "SELECT sum(bytes_on_disk), sum(rows), count() FROM system.parts "
        "WHERE active AND database = 'team'"
    )
    ((calls, quarters, tools),) = server.sql(
        f"SELECT avg(tool_calls), avg(length(usage.at)), avg(length(tools.at)) FROM seed.{TABLE}"
    )
    beside = (
        f"{rows:,} rows in {parts} parts on ClickHouse {server.sql('SELECT version()')[0][0]}; a "
        f"session has {calls:.0f} calls, {quarters:.1f} usage and {tools:.1f} tool entries"
    )
    yield Figure("on disk, a session", size / rows / 1000, " kB", 4, beside)
    some = server.sql(f"SELECT {', '.join(COLUMNS)} FROM team.{TABLE} LIMIT 2000")
    address = parse_address(server.url("scratch"))
    with closing(Connection(address, TeamSettings(), home.paths)) as connection:
        for each, inserts in ((1, 200), (2000, 5)):
            began, busy = time.perf_counter(), _cpu_seconds(server)
            for number in range(inserts):
                connection.insert(insert_into("scratch", COLUMNS), some[number : number + each])
            seconds, busy = time.perf_counter() - began, _cpu_seconds(server) - busy
            beside = (
                f"{each * inserts / seconds:,.0f} rows a second from one client, and "
                f"{1000 * busy / inserts:.1f} ms of the server's CPU an insert; a whole "
                f"`team push` sends {pushed:.0f} sessions a second"
            )
            yield Figure(f"an insert of {each} rows", seconds / inserts, " s", 2, beside)


def _questions(home, server):
    for question in QUESTIONS:
        command = (home.command, "team", *question.split(), "--clickhouse", server.url("team"))
        busy = _cpu_seconds(server)
        seconds = median(run_ms(home, *command) for _ in range(ROUNDS)) / 1000
        beside = f"{(_cpu_seconds(server) - busy) / ROUNDS:.2f} s of the server's CPU"
        yield Figure(f"team {question}", seconds, " s", 2, beside)


def _cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

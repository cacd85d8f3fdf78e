"""Addresses, rows and failures, none of which needs ClickHouse."""

import socket
import threading
from contextlib import contextmanager

import pytest
from clickhouse import free_ports
from ctxstats.core.errors import UserError
from ctxstats.signals.catalogue import SHARED
from ctxstats.stats import cohort_figures as figures
from ctxstats.stats.amounts import READING_IDS
from ctxstats.team.clickhouse.address import parse_address
from ctxstats.team.clickhouse.destination import row_of
from ctxstats.team.clickhouse.positions import MEANS, QUOTIENTS
from ctxstats.team.clickhouse.tables import COLUMNS
from ctxstats.team.record import LAST_VERSION, Tombstone
from ctxstats.team.secrets import PASSWORD_VARIABLE
from recording import configure


@pytest.mark.parametrize(
    ("given", "spelled"),
    [
        ("clickhouse://Stats.Example/team", "clickhouse://stats.example:9000/team"),
        ("clickhouse://default@h:9000/team/", "clickhouse://h:9000/team"),
        ("clickhouses://ci%40x@[::1]/team", "clickhouses://ci%40x@[::1]:9440/team"),
    ],
)
def test_an_address_has_one_spelling(given, spelled):
    assert parse_address(given).url == spelled


@pytest.mark.parametrize(
    "url",
    [
        "",
        "http://h/team",
        "clickhouse://h",
        "clickhouse://h:hunter2/team",
        "clickhouse://me:hunter2@h/team",
        "clickhouse://h/team?verify=false",
        "clickhouse://h/te`am",
        "clickhouse://a..b/team",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url):
    with pytest.raises(UserError) as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)


def test_every_figure_has_one_place():
    own = {v for k, v in vars(figures).items() if k[0] != "_" and k.isupper() and type(v) is str}
    shared = tuple(signal.id for signal in SHARED)
    readings = [name for name in READING_IDS if name in shared or name.rpartition(".")[0] in shared]
    assert sorted(MEANS + QUOTIENTS) == sorted({*readings, *own})
    assert figures._POOLED.isdisjoint(MEANS)


def test_a_tombstone_holds_only_its_key():
    row = row_of(Tombstone(session="a" * 32))
    assert list(row) == list(COLUMNS)
    kept = {name: value for name, value in row.items() if value}
    assert kept == {"session": "a" * 32, "version": LAST_VERSION, "forgotten": 1}


ANSWERS = {
    "http": b"HTTP/1.0 400 Bad Request\r\n\r\n",
    "hangs up": b"",
    "a name of 2**56 bytes": b"\0" + b"\x80" * 8 + b"\x01",
}


@contextmanager
def not_clickhouse(kind):
    if kind == "down":
        yield free_ports(1)[0]
        return

    def answer():
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(ANSWERS[kind])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        if kind != "slow":
            threading.Thread(target=answer, daemon=True).start()
        yield listener.getsockname()[1]


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("down", "Connection refused"),
        ("slow", "0.3 s"),
        ("hangs up", "closed"),
        ("http", "protocol"),
        ("a name of 2**56 bytes", "closed"),
    ],
)
def test_a_failure_is_one_clear_line(quick, kind, words):
    configure(quick, f"[team]\ntimeout_seconds = {0.3 if kind == 'slow' else 60}")
    with not_clickhouse(kind) as port:
        command = ("team", "usage", "--clickhouse", f"clickhouse://me@127.0.0.1:{port}/team")
        done = quick.run(*command, env={PASSWORD_VARIABLE: "hunter2"}, check=False)
    assert done.returncode == 1
    assert f"127.0.0.1:{port}" in done.stderr and words in done.stderr
    assert done.stderr.count("\n") == 1
    assert "hunter2" not in done.stderr


def test_a_dry_run_of_init_prints_the_statements(quick):
    url = f"clickhouse://127.0.0.1:{free_ports(1)[0]}/team"
    sql = quick.run("team", "init", "--clickhouse", url, "--cluster", "main", "--dry-run").stdout
    assert sql.count(";") == 5
    assert "Distributed('main', 'team', 'sessions_v1_shard', cityHash64(session));" in sql

"""A real daemon pushing to a real ClickHouse that comes and goes."""

import time
from pathlib import Path

import clickhouse
import pytest
from ctxstats.daemon.ingest import spool
from ctxstats.team.clickhouse.tables import statements, table_in
from ctxstats.team.record import LAST_VERSION
from recording import configure, drop, eventually, files_holding, imported, totals
from story import Story

pytestmark = pytest.mark.skipif(not clickhouse.find_server(), reason=clickhouse.HOW_TO_GET)


@pytest.fixture
def server(tmp_path):
    with clickhouse.servers(tmp_path) as [made]:
        yield made


def team_checks(home):
    checks = home.json("doctor", check=False)["checks"]
    return [(each["status"], each["detail"]) for each in checks if each["name"] == "team"]


def while_busy(home, condition):
    """Wait while changing the store, since an idle daemon checks only every five seconds."""

    def met():
        if not any(home.paths.spool.iterdir()):
            drop(home, spool.CHECK_PREFIX + f'"{time.time_ns()}"}}'.encode())
        return condition()

    assert eventually(met)


@pytest.mark.parametrize("command", ["push", "usage"])
def test_the_stored_password_goes_only_to_the_configured_server(quick, server, command):
    for statement in statements("alone", None):
        server.sql(statement)
    imported(quick, Story(live=False).prompt().reply())
    url = server.url("alone", clickhouse.LAPTOP)

    def run(configured, env=None):
        own = f'clickhouse = "{configured}"' if configured else ""
        configure(quick, f'[team]\n{own}\npassword_file = "password"\nsalt = "{"s" * 16}"')
        password = quick.paths.config_dir / "password"
        password.touch(0o600)
        password.write_text(clickhouse.PASSWORD)
        return quick.run("team", command, "--clickhouse", url, check=False, env=env)

    other_port = url.replace(f":{server.port}/", ":1/")
    with_tls = url.replace("clickhouse:", "clickhouses:")
    for configured in (url.replace("127.0.0.1", "localhost"), other_port, with_tls, None):
        done = run(configured)
        assert done.returncode == 1
        assert "no password" in done.stderr
    assert run(other_port, {"CTX_STATS_CLICKHOUSE_PASSWORD": clickhouse.PASSWORD}).returncode == 0
    assert run(server.url("other")).returncode == 0


def test_the_daemon_pushes_and_catches_up_after_an_outage(quick, server):
    def versions():
        return sorted(v for (v,) in server.sql(f"SELECT version FROM {table_in('alone')} FINAL"))

    for statement in statements("alone", None):
        server.sql(statement)
    url = server.url("alone", clickhouse.LAPTOP)
    settings = f'password_file = "password"\nsalt = "{"s" * 16}"\nevery_seconds = 1'
    configure(quick, f'[team]\nclickhouse = "{url}"\n{settings}')
    quick.paths.create()
    password = quick.paths.config_dir / "password"
    password.touch(0o600)
    password.write_text("not it")
    [(status, detail)] = team_checks(quick)
    assert status == "failed" and "login" in detail

    password.write_text(f"{clickhouse.PASSWORD}\n")
    first = Story(live=False).prompt().reply()
    imported(quick, first)
    quick.run("daemon", "start", env={"CTX_STATS_CLICKHOUSE_PASSWORD": "for one command"})
    assert eventually(versions)

    server.kill()
    Story().prompt().reply().end().spool(quick)
    assert totals(quick, "requests") == 2
    assert f":{server.port}" in quick.run("store", "forget", first.id).stderr
    while_busy(quick, lambda: "will be tried again" in quick.paths.log.read_text())
    assert [status for status, _ in team_checks(quick)] == ["failed", "warning"]

    server.start()
    server.wait()
    while_busy(quick, lambda: [each == LAST_VERSION for each in versions()] == [False, True])
    assert files_holding(quick, clickhouse.PASSWORD) == []
    if (maps := Path(f"/proc/{quick.paths.lease.read_text().strip()}/maps")).exists():
        assert "clickhouse_driver" not in maps.read_text()

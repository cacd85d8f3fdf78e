"""What a push sends and remembers, seen by a destination that keeps all that it is given."""

import json
import shutil
import socket
import sys
import time

import msgspec
import pytest
from busy_story import busy_story
from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError
from ctxstats.daemon.listeners import team_push
from ctxstats.doctor import team_checks
from ctxstats.events.remotes import normalize_remote
from ctxstats.team import background_push, outbox, sender
from ctxstats.team.record import LAST_VERSION, Tombstone
from ctxstats.team.secrets import clickhouse_password
from planting import MARK, marked, one_of_each, plant
from recording import QuickHome, ask, configure, files_holding, imported
from repository import Repository
from story import START, Story

URL, OTHER = "clickhouse://127.0.0.1:1/team", "clickhouse://127.0.0.1:1/other"
OTLP = "http://127.0.0.1:1"
SALT = 'salt = "0123456789abcdef"'


class FakeDestination:
    def __init__(self, name):
        self.name, self.got = name, []
        self.replaces = name != OTLP
        self.wants_timeline = name == OTLP
        self.on_send = self.check = self.close = lambda: None

    def preview(self, records):
        return records

    def send(self, records):
        self.got += records
        self.on_send()

    def take(self):
        got, self.got = self.got, []
        return got


def refuse():
    raise UserError("It is down.")


@pytest.fixture
def servers(monkeypatch):
    made = {name: FakeDestination(name) for name in (URL, OTHER, OTLP)}
    for module in (sender, team_checks):
        monkeypatch.setattr(module, "open_destination", lambda target, *_: made[target.url])
    return made


@pytest.fixture
def server(servers, quick):
    configure(quick, f'[team]\nclickhouse = "{URL}"\n{SALT}')
    return servers[URL]


def short(**options):
    return Story(live=False, **options).prompt().reply()


def test_a_marker_in_every_private_field_is_sent_nowhere(quick, servers, monkeypatch):
    busy_story(f"{MARK}-told", MARK).spool(quick)
    ask(quick, "sessions")
    suffixed = [marked(event) for event in busy_story(f"{MARK}-suffixed").events()]
    plant(quick, {f"{MARK}-suffixed": suffixed, f"{MARK}-both": suffixed + one_of_each()})
    assert MARK in quick.run("export", "--all").stdout

    quick.run("team", "push", "--clickhouse", URL, "--otlp", OTLP)
    rows, traces = servers[URL].got, servers[OTLP].got
    assert len(rows) == len(traces) == 3
    assert all(each.timeline and each.usage and each.tools for each in traces)
    assert MARK.encode() not in msgspec.json.encode(rows + traces).lower()
    assert "sent.db" not in files_holding(quick, MARK)

    totals = ask(quick, "usage")["totals"]
    for name in ("requests", "input", "output", "cache_read", "tool_calls", "compactions"):
        assert sum(getattr(part, name) for row in rows for part in row.usage) == totals[name]

    # The real destinations, with no driver to import and no way to connect.
    monkeypatch.undo()
    monkeypatch.setitem(sys.modules, "clickhouse_driver", None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    for words in (("--clickhouse", URL), ("--otlp", OTLP)):
        printed = quick.run("team", "push", *words, "--dry-run", "--again").stdout
        assert "claude-sonnet-4-5" in printed and MARK not in printed.lower()
    refused = quick.run("team", "push", "--clickhouse", URL, check=False)
    assert "clickhouse-driver" in refused.stderr


def test_a_dry_run_needs_no_server_and_a_push_does(quick, monkeypatch):
    imported(quick, short())
    monkeypatch.setattr(socket, "getaddrinfo", None)
    dry_run = quick.run("team", "push", "--dry-run")
    assert len(dry_run.stdout.splitlines()) == 1
    assert "1 session" in dry_run.stderr and "server.invalid" not in dry_run.stderr
    assert "--clickhouse" in quick.run("team", "push", check=False).stderr
    assert not files_holding(quick, "server.invalid")


def test_a_dry_run_prints_what_is_then_sent_and_each_destination_is_remembered(
    quick, server, servers
):
    imported(quick, short(), short(cwd="/code/blog", at=START + 9 * 86_400))
    printed = quick.run("team", "push", "--dry-run").stdout
    assert server.got == []
    printed_result = quick.run("team", "push").stdout
    assert "2 sessions" in printed_result and URL in printed_result
    first = server.take()
    assert list(map(json.loads, printed.splitlines())) == json.loads(msgspec.json.encode(first))

    quick.run("store", "prune", "--older-than", "0d")
    quick.run("store", "rebuild")
    assert "--again" in quick.run("team", "push").stdout
    assert (server.got, quick.run("team", "push", "--dry-run").stdout) == ([], "")
    quick.run("team", "push", "--again")
    assert server.take() == first

    quick.run("team", "push", "--clickhouse", OTHER, "--project", "blog")
    quick.run("team", "push", "--clickhouse", OTHER, "--until", "2026-03-05")
    assert [each.session for each in servers[OTHER].got] == [first[1].session, first[0].session]
    assert server.got == []


def test_versions_grow_though_the_clock_goes_back_or_the_ledger_is_lost(quick, server):
    story = short()
    imported(quick, story)
    quick.run("team", "push")
    imported(quick, story.wait(-3600).prompt().reply())
    quick.run("team", "push")
    quick.run("team", "push", "--machine-label", "ci", env={"CTX_STATS_TEAM_SALT": "x" * 16})
    shutil.rmtree(quick.paths.team)
    imported(quick, story.wait(7200).prompt().reply())
    quick.run("team", "push")
    assert [each.summary.requests for each in server.got] == [1, 2, 2, 3]
    assert len({each.session for each in server.got}) == 1
    versions = [each.version for each in server.got]
    assert versions == sorted(set(versions))


def test_a_push_that_fails_midway_resumes_at_the_batch_that_failed(quick, server, monkeypatch):
    monkeypatch.setattr(outbox, "_BATCH", 1)
    imported(quick, short(), short(), short())
    server.on_send = lambda: len(server.got) == 2 and refuse()
    failed = quick.run("team", "push", check=False)
    assert failed.returncode == 1 and "1 session" in failed.stdout
    assert "It is down." in failed.stderr
    [check] = team_checks.check_servers(quick.paths, TeamSettings(clickhouse=URL, salt="x" * 16))
    assert (check.status, check.detail.endswith("It is down.")) == ("warning", True)

    quick.run("team", "push")
    assert len(server.got) == 4 and server.got[1] == server.got[2]


def test_forgetting_sends_a_tombstone_wherever_the_session_may_have_arrived(quick, server, servers):
    sent, unsent = short(), short(cwd="/code/blog")
    imported(quick, sent, unsent)
    quick.run("team", "push", "--project", "shop", "--clickhouse", OTHER, "--otlp", OTLP)
    server.on_send = refuse
    quick.run("team", "push", "--project", "shop", check=False)
    tombstone = Tombstone(session=server.take()[0].session, version=LAST_VERSION)

    done = quick.run("store", "forget", sent.id, unsent.id)
    assert "It is down." in done.stderr
    assert OTHER in done.stdout
    assert (servers[OTHER].got[1:], servers[OTLP].got[1:]) == ([tombstone], [])
    assert quick.paths.team_tombstones_pending.exists()

    server.got, server.on_send = [], lambda: None
    assert background_push.push(quick.paths, "tombstones") == background_push.DONE
    quick.run("team", "push")
    assert server.got == [tombstone]
    assert not quick.paths.team_tombstones_pending.exists()


def test_the_daemon_sends_no_trace_of_a_session_that_still_runs(quick, servers):
    configure(quick, f'[team]\notlp = "{OTLP}"')
    imported(quick, short(), short(at=time.time() - 10))
    assert background_push.push(quick.paths, "otlp") == background_push.MORE_LATER
    assert [each.summary.started_at < START + 60 for each in servers[OTLP].got] == [True]


def test_one_repository_has_one_hash_on_every_machine_under_one_salt(tmp_path, servers):
    def pushed(name, origin, settings):
        home, clone = QuickHome(tmp_path / name), Repository(tmp_path / f"{name}-clone")
        clone.git("remote", "add", "origin", origin)
        configure(home, f'[team]\nclickhouse = "{URL}"\n{settings}')
        imported(home, short(cwd=str(clone.path)))
        home.run("team", "push")
        shutil.rmtree(clone.path)
        assert home.json("team", "push")["destinations"][0]["sessions"] == 0
        return servers[URL].got[-1]

    ssh, https = "git@example.com:Acme/shop.git", "https://me:token@example.com/acme/shop"
    one, two = pushed("a", ssh, SALT), pushed("b", https, SALT)
    assert one.project == two.project and one.machine != two.machine
    assert pushed("c", ssh, SALT.replace("0", "z")).project != one.project
    labelled = pushed("d", ssh, 'machine_label = "desk"\nproject_labels = { d-clone = "shop" }')
    assert (labelled.machine, labelled.project) == ("desk", "shop")


@pytest.mark.parametrize(
    ("remote", "plain"),
    [
        ("ssh://git@example.com:2222/acme/shop.git/", "example.com/acme/shop"),
        ("example.com:/acme/shop", "example.com/acme/shop"),
        ("/srv/git/shop.git", None),
        ("file:///srv/git/shop.git", None),
    ],
)
def test_a_remote_is_read_in_any_spelling(remote, plain):
    assert normalize_remote(remote) == plain


@pytest.mark.parametrize(
    "url",
    [
        f"clickhouse://me:{MARK}@127.0.0.1/team",
        f"clickhouse://me:a/b#{MARK}@127.0.0.1/team",
        f"clickhouse://127.0.0.1/team?password={MARK}",
    ],
)
def test_a_password_in_an_address_is_refused_and_not_repeated(quick, url):
    given = quick.run("team", "push", "--clickhouse", url, check=False)
    configure(quick, f'[team]\nclickhouse = "{url}"')
    for done in (given, quick.run("team", "push", check=False), quick.run("config", check=False)):
        assert done.returncode == 1 and "password_file" in done.stderr
        assert MARK not in done.stdout + done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_comes_from_a_private_file_or_the_environment(quick, monkeypatch, encoding):
    configure(quick, "")
    file, settings = quick.paths.config_dir / "password", TeamSettings(password_file="password")
    file.write_bytes("pä ss \r\n \r\n".encode(encoding))
    file.chmod(0o640)
    with pytest.raises(UserError, match="chmod 600"):
        clickhouse_password(settings, quick.paths)
    file.chmod(0o600)
    assert clickhouse_password(settings, quick.paths) == "pä ss"
    file.write_text("\n")
    with pytest.raises(UserError, match="is empty"):
        clickhouse_password(settings, quick.paths)
    monkeypatch.setenv("CTX_STATS_CLICKHOUSE_PASSWORD", "once")
    assert clickhouse_password(settings, quick.paths) == "once"


def test_retries_slow_down_to_half_an_hour():
    assert team_push.next_delay(300, 0) == 300
    for failures, longest in ((1, 15), (2, 30), (5, 240), (5000, 1800)):
        assert longest / 2 <= team_push.next_delay(300, failures) <= longest


def test_an_address_that_never_answered_gets_no_tombstone(quick):
    story = short()
    imported(quick, story)
    assert quick.run("team", "push", "--clickhouse", URL, check=False).returncode == 1
    assert quick.run("store", "forget", story.id).stderr == ""
    assert not quick.paths.team_tombstones_pending.exists()


def test_an_excluded_project_is_sent_neither_by_hand_nor_by_the_daemon(quick, server):
    private = ("/code/Diary", "/code/diary/notes", f"{quick.path}/own/taxes")
    others = ("/code/diary-app", f"{quick.path}/owner")
    imported(quick, *(short(cwd=folder) for folder in (*private, *others)))
    labels = 'project_labels = { diary-app = "app", owner = "owner" }'
    excluded = f'exclude_projects = ["diary", "{quick.path}/own/"]'
    configure(quick, f'[team]\nclickhouse = "{URL}"\n{excluded}\n{labels}')
    assert "taxes, 1 session" in quick.run("team", "push", "--project", "taxes").stderr
    assert background_push.push(quick.paths, "clickhouse") == background_push.DONE
    assert sorted(each.project for each in server.got) == ["app", "owner"]


def test_a_retired_server_is_left_alone_until_it_is_pushed_to_again(quick, server, servers):
    imported(quick, story := short())
    quick.run("team", "push", "--clickhouse", OTHER)
    servers[OTHER].on_send = refuse
    quick.run("store", "forget", story.id)
    [warning] = team_checks.check_servers(quick.paths, TeamSettings())
    assert "team retire" in warning.fix
    assert "config.toml" in quick.run("team", "retire", "--clickhouse", URL, check=False).stderr

    assert "1 forgotten session" in quick.run("team", "retire", "--clickhouse", OTHER).stdout
    assert not list(team_checks.check_servers(quick.paths, TeamSettings()))
    assert background_push.push(quick.paths, "tombstones") == background_push.DONE
    assert not quick.paths.team_tombstones_pending.exists()
    servers[OTHER].on_send = lambda: None
    assert "1 tombstone" in quick.run("team", "push", "--clickhouse", OTHER).stdout


def test_the_plan_to_forget_mentions_a_server_only_for_what_was_sent(quick, server):
    imported(quick, sent := short(), unsent := short(cwd="/code/blog"))

    def mentions_server(story):
        return "team's server" in quick.run("store", "forget", story.id, "--dry-run").stdout

    quick.run("team", "push", "--dry-run")
    assert not mentions_server(sent)
    quick.run("team", "push", "--project", "shop")
    assert (mentions_server(sent), mentions_server(unsent)) == (True, False)

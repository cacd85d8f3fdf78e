"""Three machines push to real servers, whose answers must be those of one store with it all."""

import json
import random
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from busy_story import busy_story
from clickhouse import CLUSTER, HOW_TO_GET, LAPTOP, PASSWORD, READER, find_server, servers
from ctxstats.core.config import TeamSettings
from ctxstats.team.clickhouse import scanner
from ctxstats.team.clickhouse.address import parse_address
from ctxstats.team.clickhouse.connection import Connection
from ctxstats.team.clickhouse.destination import ClickHouse
from ctxstats.team.clickhouse.tables import SHARD_TABLE, TABLE
from ctxstats.team.secrets import PASSWORD_VARIABLE
from recording import QuickHome, configure
from rig import wait_until
from story import START, Story
from varied import DAY, varied_story

pytestmark = pytest.mark.skipif(not find_server(), reason=HOW_TO_GET)

FIRST_TABLE = Path(__file__).parents[2] / "promises/experiments/table.sql"
EXAMPLE_SQL = Path(__file__).parents[3] / "examples/team/clickhouse.sql"
ODD_LABEL = "o'hare \\ %(x)s; DROP--"
SETTINGS = f"""[team]
salt = "0123456789abcdef"
project_labels = {{ shop = "shop", blog = {json.dumps(ODD_LABEL)} }}
"""
# Half an hour off UTC, and the clocks change on 8 March.
ZONE = {"TZ": "NST3:30NDT,M3.2.0,M11.1.0"}
PERIOD = ("--since", "2026-03-05", "--until", "2026-03-25")
SPLITS = (
    ("--plugin", "context-mode"),
    ("--plugin", "context-mode", *PERIOD),
    ("--date", "2026-03-20"),
    ("--model", "opus"),
    ("--model", "opus", "sonnet", "--project", "shop"),
    ("--handoff",),
)


@dataclass
class Team:
    machines: list
    whole: QuickHome
    """One store with all their sessions."""
    stories: list

    def push(self, url):
        for machine in self.machines:
            machine.run("team", "push", "--clickhouse", url)


def odd_stories():
    unpriced = Story(at=START + 9 * DAY).prompt().bash("ls")
    unpriced.model = "in-house-model"
    midnight = Story(at=START + 18.4 * 3600).prompt().read("a.py").wait(900).reply()
    degraded = Story().with_context_mode().prompt().bash("ls").report("degraded", reason="x")
    # Its placeholders for tokens fall on three days of two weeks.
    old = Story(at=START + 5 * DAY).prompt()
    old.version = "2.1.40"
    old.reply().wait(DAY).reply().wait(DAY).reply()
    total = {"inputTokens": 5000, "outputTokens": 90, "webSearchRequests": 1, "costUSD": 0.02635}
    searched = Story(at=START + 10 * DAY).prompt().search().reply().client_total(sonnet=total)
    fees = Story(at=START + 11 * DAY).prompt().search(2).reply()
    return [
        old,
        searched,
        fees,
        unpriced.reply(),
        midnight,
        degraded.reply(),
        Story().prompt(),
        busy_story("busy"),
    ]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    dice = random.Random(10)
    stories = [varied_story(dice, calls=5, project=p) for p in ("shop", "shop", "blog") * 7]
    stories += odd_stories()
    with ExitStack() as stack:
        homes = [stack.enter_context(QuickHome(tmp_path_factory.mktemp("home"))) for _ in range(4)]
        for number, story in enumerate(stories):
            payloads = story.payloads
            story.spool(homes[number % 3]).payloads = payloads
            story.spool(homes[3])
        for home in homes:
            configure(home, SETTINGS)
            home.run("import")
        yield Team(homes[:3], homes[3], stories)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clickhouse")
    with servers(folder, 2, secure=True) as made:
        yield made


def alike(value):
    """Return the value with approximate floats, since their sums depend on the order."""
    if isinstance(value, dict):
        return {key: alike(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(alike, value))
    return pytest.approx(value, rel=1e-6, abs=1e-8) if isinstance(value, float) else value


def both(team, url, *question):
    theirs = team.whole.json("team", *question, "--clickhouse", url, env=ZONE)
    return theirs, team.whole.json(*question, env=ZONE)


def assert_same_totals_and_ratios(team, url):
    theirs, ours = both(team, url, "usage")
    assert ours["totals"]["requests"] > 100
    assert ours["totals"]["unlogged_usd"] and len(ours["totals"]["lower_bound_reasons"]) > 2
    assert (theirs["totals"], theirs["rows"]) == (alike(ours["totals"]), alike(ours["rows"]))
    assert_same_comparison(team, url, SPLITS[0])


def assert_same_comparison(team, url, split):
    theirs, ours = both(team, url, "compare", *split)
    del ours["partial"]
    for answer in (theirs, ours):
        for cohort in answer["cohorts"].values():
            # There they are labels and hashes, and a private model has no name.
            cohort["projects"] = sorted(cohort["projects"].values())
            cohort["models"] = sorted(cohort["models"].values())
    assert theirs == alike(ours)
    return theirs


def assert_same_usage(team, url):
    for question in (("week",), ("month",), ("day", *PERIOD), ("day", "--project", "shop")):
        theirs, ours = both(team, url, "usage", "--by", *question)
        assert (theirs["totals"], theirs["rows"]) == (alike(ours["totals"]), alike(ours["rows"]))
    for question in (("model",), ("project",), ("agent",), ("session",), ("session", *PERIOD)):
        theirs, ours = both(team, url, "usage", "--by", *question)
        names = dict.fromkeys(("key", "title", "project_label"))
        nameless = [[row | names for row in each["rows"]] for each in (theirs, ours)]
        assert (theirs["totals"], nameless[0]) == (alike(ours["totals"]), alike(nameless[1]))
    assert theirs["unpriced"] == [{"model": "other model", "requests": 1, "tokens": 110}]
    theirs, ours = both(team, url, "usage", "--by", "tool", *PERIOD)
    built_in = [[row for row in each["rows"] if not row["server"]] for each in (theirs, ours)]
    assert built_in[0] == alike(built_in[1])
    assert sum(row["tool_calls"] for row in theirs["rows"]) == ours["totals"]["tool_calls"]


def assert_signals_are_pooled(team, url):
    answer = team.whole.json("team", "signals", "--clickhouse", url)
    pooled = {entry["id"]: entry for entry in answer["signals"]}
    assert list(pooled) == [entry["id"] for entry in team.whole.json("signals")["signals"]]
    assert all((entry["value"] is None) == bool(entry["reason"]) for entry in pooled.values())
    assert (answer["sessions"], answer["left_out"]) == (len(team.stories) - 1, {"empty": 1})
    name = "usage.prompt_cache_hit_rate"
    readings = [r for story in team.stories if (r := story.reading(name)).denominator]
    above, below = map(sum, zip(*(reading.fraction for reading in readings), strict=True))
    found = [pooled[name][key] for key in ("value", "numerator", "denominator", "n")]
    assert found == [above / below, above, below, len(readings)]


def on_one_server(team, server):
    url = server.url("alone")
    for _ in range(2):
        team.whole.run("team", "init", "--clickhouse", url)
    server.sql("SYSTEM STOP MERGES")
    team.push(url)
    team.machines[0].run("team", "push", "--clickhouse", url, "--again")
    assert server.sql(f"SELECT count() FROM alone.{TABLE}")[0][0] > len(team.stories)
    assert_same_totals_and_ratios(team, url)
    assert_same_usage(team, url)
    assert_signals_are_pooled(team, url)
    answers = [assert_same_comparison(team, url, split) for split in SPLITS]
    assert sum(bool(delta["ci95"]) for delta in answers[0]["deltas"].values()) > 40
    assert answers[0]["signals"]["derived.context_fit_by_strategy"]["value"]
    assert sum(cohort["degraded"] for cohort in answers[2]["cohorts"].values())


def by_each_way_of_reading(team, url, monkeypatch):
    """Ask again with every row treated as old, and then with the server treated as new."""
    team.push(url)
    for name, value in (("_RECENT_SECONDS", -60), ("QUICK_FINAL_FROM", 0)):
        with monkeypatch.context() as patch:
            patch.setattr(scanner, name, value)
            assert_same_totals_and_ratios(team, url)


def the_screens_and_labels(team, url):
    def screen(*words):
        shown = team.whole.run(*words, env=ZONE).stdout.replace("in-house-model", "other model")
        return shown.replace("in config.toml", "in each sender's config.toml")

    by_day = ("usage", "--project", "shop")
    assert screen("team", *by_day, "--clickhouse", url) == screen(*by_day)
    assert "each sender" in team.whole.run("team", "usage", "--clickhouse", url).stdout
    for flags in ([], ["--all"]):
        split = ("compare", *SPLITS[0], "--project", "shop", *flags)
        assert screen("team", *split, "--clickhouse", url) == screen(*split)
    for question in (["signals"], ["compare"], ["usage", "--by", "machine"]):
        assert max(map(len, screen("team", *question, "--clickhouse", url).splitlines())) <= 80
    command = ("team", "usage", "--by", "project", "--clickhouse", url, "--project")
    assert [row["key"] for row in team.whole.json(*command, ODD_LABEL)["rows"]] == [ODD_LABEL]
    assert "Nothing matches" in screen(*command, "' OR 1 OR ''='")


def on_two_shards(team, pair):
    first, second = (server.url("spread") for server in pair)
    team.whole.run("team", "init", "--clickhouse", first, "--cluster", CLUSTER)
    team.push(first)
    team.push(second)
    assert_same_totals_and_ratios(team, second)
    assert_same_usage(team, first)

    # A later version and a tombstone find the earlier row's shard, through either server.
    grown, gone = team.stories[0].prompt().bash("ls").reply(), team.stories[3]
    payloads = grown.payloads
    for home in (team.machines[0], team.whole):
        grown.payloads = payloads
        grown.spool(home)
        home.run("import")
        home.run("store", "forget", gone.id)
    team.machines[0].run("team", "push", "--clickhouse", second)
    assert_same_totals_and_ratios(team, first)
    keys = [set(s.sql(f"SELECT session FROM spread.{SHARD_TABLE}")) for s in pair]
    assert all(keys) and not keys[0] & keys[1]
    left = pair[0].sql(f"SELECT machine, requests FROM spread.{TABLE} FINAL WHERE forgotten")
    assert left == [("", 0)]


def after_a_kill_in_mid_push(team, server, monkeypatch):
    url = server.url("killed")
    team.whole.run("team", "init", "--clickhouse", url)
    send = ClickHouse.send

    def send_and_lose_the_server(destination, records):
        send(destination, records[: len(records) // 2])
        server.kill()
        send(destination, records[len(records) // 2 :])

    with monkeypatch.context() as patch:
        patch.setattr(ClickHouse, "send", send_and_lose_the_server)
        broken = team.machines[1].run("team", "push", "--clickhouse", url, check=False)
    assert broken.returncode == 1
    assert f"ClickHouse at 127.0.0.1:{server.port}" in broken.stderr
    server.start()
    server.wait()
    assert server.sql(f"SELECT count() FROM killed.{TABLE}")[0][0] > 0
    team.push(url)
    assert_same_totals_and_ratios(team, url)


def on_the_first_release_s_table(team, server):
    """It takes pushes and questions as it is, and `team init` adds the marks' columns."""
    url = server.url("team")

    def marks(*question):
        answer = team.whole.json("team", "usage", *question, "--clickhouse", url)
        return answer["totals"]["lower_bound"], answer["unmarked_sessions"]

    def assert_old_rows_are_unknown():
        for by in ("day", "agent", "session"):
            assert marks("--by", by, "--until", "2026-03-09")[0] is None
            assert marks("--by", by)[0] is True  # What had no price was always sent.
        theirs, ours = both(team, url, "usage")
        assert theirs["totals"]["cost_usd"] == pytest.approx(ours["totals"]["cost_usd"])
        compared = team.whole.json("team", "compare", *SPLITS[0], "--clickhouse", url)
        assert all(word in compared["warnings"][-1] for word in ("table", "lower bound"))

    for statement in FIRST_TABLE.read_text().split(";")[:-1]:
        server.sql(statement)
    team.push(url)
    assert_old_rows_are_unknown()
    assert "team init" in team.whole.run("team", "usage", "--clickhouse", url).stderr
    team.whole.run("team", "init", "--clickhouse", url)
    assert_old_rows_are_unknown()
    assert server.sql(f"SELECT DISTINCT lower_bound, unlogged_usd FROM team.{TABLE}") == [
        (None, None)
    ]
    for machine in team.machines:
        machine.run("team", "push", "--clickhouse", url, "--again")
    for _ in range(2):
        assert marks() == (True, 0)
        assert_same_totals_and_ratios(team, url)
        server.sql(f"OPTIMIZE TABLE team.{TABLE} FINAL")


def by_the_example_sql(team, server):
    """Run the manual's statements on the database `team`. 18.16 has no users or grants in SQL."""
    statements = re.sub(r"--.*", "", EXAMPLE_SQL.read_text()).split(";")[:-1]
    select, optimize, copy, delete = (s for s in statements if "laptop" not in s)
    url, grown = server.url("team"), server.url("new_team")
    usage = team.whole.json("team", "usage", "--by", "project", "--clickhouse", url)
    assert server.sql(select)[0][::2] == (
        usage["rows"][0]["key"],
        pytest.approx(usage["rows"][0]["cost_usd"]),
    )
    server.sql(optimize)
    [(rows, sessions)] = server.sql(f"SELECT count(), uniqExact(session) FROM team.{TABLE}")
    assert rows == sessions
    team.whole.run("team", "init", "--clickhouse", grown)
    server.sql(copy)
    copied = team.whole.json("team", "usage", "--by", "project", "--clickhouse", grown)
    assert copied == alike(usage)

    ages = [("old", 1e9, 0), ("recent", 4e9, 0), ("tombstone", 0.0, 1)]
    server.sql(f"INSERT INTO team.{TABLE} (session, last_at, forgotten) VALUES", ages)
    server.sql(delete)
    left = f"SELECT session FROM team.{TABLE} WHERE length(session) < 32 ORDER BY session"
    wait_until(lambda: server.sql(left) == [("recent",), ("tombstone",)], 60)


def a_wrong_login_or_table(home, server):
    def push(database, password):
        words = ("team", "push", "--clickhouse", server.url(database, LAPTOP))
        done = home.run(*words, env={PASSWORD_VARIABLE: password}, check=False)
        assert password not in done.stdout + done.stderr
        return done

    assert "refused the login of 'laptop'" in push("alone", "not-the-one").stderr
    assert "team init" in push("absent", PASSWORD).stderr
    assert push("alone", PASSWORD).returncode == 0
    assert "does not allow 'laptop'" in push("spread", PASSWORD).stderr
    creating = ("team", "init", "--clickhouse", server.url("absent", LAPTOP))
    refusal = home.run(*creating, env={PASSWORD_VARIABLE: PASSWORD}, check=False)
    assert "does not allow 'laptop'" in refusal.stderr
    command = ("team", "init", "--clickhouse", server.url("alone"), "--cluster")
    assert "'other'" in home.run(*command, "other", check=False).stderr
    without = ("team", "init", "--clickhouse", server.url("spread"))
    assert "--cluster" in home.run(*without, check=False).stderr
    assert "single server" in home.run(*command, CLUSTER, check=False).stderr


def a_reader_and_an_answer_past_the_limit(home, server, monkeypatch):
    command = ("team", "usage", "--clickhouse")
    read = home.json(*command, server.url("alone", READER))
    assert read == alike(home.json(*command, server.url("alone")))
    with monkeypatch.context() as patch:
        patch.setattr("ctxstats.team.clickhouse.connection.MAX_ROWS", 3)
        assert "3 rows" in home.run(*command, server.url("alone"), check=False).stderr


def over_tls(home, server):
    def ask(host):
        url = f"clickhouses://{host}:{server.secure_port}/alone"
        return home.run("team", "usage", "--clickhouse", url, check=False)

    assert "ca_file" in ask("127.0.0.1").stderr
    configure(home, f"{SETTINGS}ca_file = {json.dumps(str(server.certificate))}")
    assert "requests" in ask("127.0.0.1").stdout
    assert "mismatch" in ask("localhost").stderr


def nobody_is_named(home, server):
    address = parse_address(server.url("alone"))
    with closing(Connection(address, TeamSettings(), home.paths)) as connection:
        assert connection.query("SELECT os_user, client_hostname FROM system.processes") == [
            ("", "")
        ]


def test_the_team_s_answers_are_those_of_one_store(team, pair, monkeypatch):
    """One test, so that a run starts the servers once, however many workers it has."""
    on_one_server(team, pair[0])
    the_screens_and_labels(team, pair[0].url("alone"))
    on_the_first_release_s_table(team, pair[1])
    on_two_shards(team, pair)
    by_the_example_sql(team, pair[1])
    for database in ("alone", "spread"):
        by_each_way_of_reading(team, pair[0].url(database), monkeypatch)
    after_a_kill_in_mid_push(team, pair[1], monkeypatch)
    a_wrong_login_or_table(team.machines[2], pair[0])
    a_reader_and_an_answer_past_the_limit(team.whole, pair[0], monkeypatch)
    over_tls(team.whole, pair[0])
    nobody_is_named(team.whole, pair[0])

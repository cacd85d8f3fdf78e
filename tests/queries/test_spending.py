"""`usage`: groupings, local days, prices and CSV."""

import csv

import pytest
from recording import QuickHome, ask, configure, imported, totals
from story import START, Story

MIDNIGHT = START + 15 * 3600


@pytest.fixture(scope="module")
def spent(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("spent"))
    shop = Story("shop", live=False).prompt("=SUM(A1)").bash("ls").compact().reply(cache_read=900)
    with shop.subagent():
        shop.grep("x")
    blog = Story("blog", live=False, cwd="/code/blog").wait(34 * 86_400)
    blog.model = "claude-haiku-4-5"
    blog.prompt('One, "two"').call("mcp__github__issue", {}, "x" * 4000).reply(cache_write=50)
    imported(home, shop, blog)
    return home


@pytest.mark.parametrize(
    ("grouping", "keys"),
    [
        ("day", ["2026-03-02", "2026-04-05"]),
        ("week", ["2026-03-02", "2026-03-30"]),
        ("month", ["2026-03", "2026-04"]),
        ("project", ["/code/shop", "/code/blog"]),
        ("model", ["claude-sonnet-4-5", "claude-haiku-4-5"]),
        ("session", ["shop", "blog"]),
        ("agent", ["claude-code/main", "claude-code/subagent"]),
    ],
)
def test_each_grouping_adds_up_to_the_totals(spent, grouping, keys):
    answer = ask(spent, "usage", "--by", grouping)
    assert [row["key"] for row in answer["rows"]] == keys
    assert (answer["totals"]["requests"], answer["totals"]["compactions"]) == (5, 1)
    for name in ("lower_bound", "lower_bound_reasons"):
        total = answer["totals"].pop(name)
        assert [row[name] for row in answer["rows"] if row[name]] == [total]
    for name, total in answer["totals"].items():
        assert sum(row[name] or 0 for row in answer["rows"]) == pytest.approx(total or 0), name
    screen = spent.run("usage", "--by", grouping).stdout
    assert "█" in screen
    assert "list prices" in screen
    assert max(map(len, screen.splitlines())) <= 80


def test_tools_and_servers_get_sizes_and_carry_cost(spent):
    answer = ask(spent, "usage", "--by", "tool")
    assert sum(row["tool_calls"] for row in answer["rows"]) == answer["totals"]["tool_calls"] == 3
    [server] = answer["servers"]
    assert (server["key"], server["result_tokens"] > 500) == ("github", True)
    assert server["carry_usd"] > 0
    assert "issue (github)" in spent.run("usage", "--by", "tool").stdout


def test_csv_quotes_and_runs_no_formula(spent):
    rows = csv.DictReader(spent.run("usage", "--by", "session", "--csv").stdout.splitlines())
    assert [(row["title"], row["requests"]) for row in rows] == [
        ("'=SUM(A1)", "3"),
        ('One, "two"', "2"),
    ]


def days(home, *filters, zone="UTC"):
    rows = ask(home, "usage", *filters, env={"TZ": zone})["rows"]
    return {row["key"]: row["requests"] for row in rows}


def test_days_are_local_days(quick):
    imported(quick, Story(live=False, at=MIDNIGHT - 3600).reply().wait(7200).reply())
    assert days(quick) == {"2026-03-02": 1, "2026-03-03": 1}
    assert days(quick, zone="JST-9") == {"2026-03-03": 2}
    assert days(quick, "--until", "2026-03-02", zone="PST8") == {"2026-03-02": 2}
    assert days(quick, "--since", "2026-03-03", zone="PST8") == {}


def test_a_reply_across_midnight_belongs_to_its_first_line(quick):
    story, text = Story(live=False, at=MIDNIGHT - 1), {"type": "text", "text": "Hi"}
    imported(quick, story.assistant(text, message="m").wait(5).assistant(text, message="m"))
    assert days(quick) == {"2026-03-02": 1}


@pytest.mark.parametrize("daemon", ["start", "stop"])
def test_an_unknown_model_is_named_until_the_config_prices_it(quick, history, daemon):
    history.reply().model = "house-model"
    [transcript] = imported(quick, history.reply())
    transcript.unlink()
    quick.run("daemon", daemon)
    assert totals(quick, "cost_usd", "unpriced_tokens") == (0.00045, 110)
    assert "house-model, 110 tokens" in quick.run("usage").stdout
    prices = "[prices.{}]\ninput = {}\noutput = 0\n"
    configure(quick, prices.format("house-model", 1000) + prices.format("claude-sonnet-4-5", 10))
    assert totals(quick, "cost_usd", "unpriced_tokens") == (0.101, 0)
    assert ask(quick, "sessions")["sessions"][0]["cost_usd"] == pytest.approx(0.101)

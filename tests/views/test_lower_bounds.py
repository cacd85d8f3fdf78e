"""A cost that is a lower bound keeps its mark, and its reasons, in every total."""

import csv
import json
import re
import time

import pytest
from ctxstats.signals.gaps import REASONS, Gap
from ctxstats.views.cost_text import UNLOGGED, marked_money
from recording import QuickHome, ask, imported
from story import Story

DAY = 86_400
NOT_FINAL = REASONS[Gap.USAGE_NOT_FINAL]


def placeholders(session, at):
    """Return a session of a client that logs no final count of its output."""
    story = Story(session, live=False, cwd="/code/old", at=at).prompt()
    story.version = "2.1.40"
    return story


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """$3 that are complete, and $0.60 and $0.30 that are not."""
    home, start = QuickHome(tmp_path_factory.mktemp("mixed")), time.time() - 3 * DAY
    tokens = {"input": 100_000, "output": 0}
    whole = Story("whole", live=False, at=start - DAY).prompt().reply(input=100_000, output=180_000)
    long = placeholders("long", start).reply(**tokens).wait(DAY).reply(**tokens)
    imported(home, whole, long, placeholders("short", start).reply(**tokens))
    return home


def reasons(entry):
    assert entry["lower_bound"] is bool(entry["lower_bound_reasons"])
    return {each["reason"]: each["sessions"] for each in entry["lower_bound_reasons"]}


def words(home, *command):
    return " ".join(home.run(*command).stdout.split())


@pytest.mark.parametrize(
    ("grouping", "sessions"),
    [("day", [0, 2, 1]), ("project", [0, 2]), ("session", [0, 1, 1]), ("model", [2])],
)
def test_each_row_counts_its_own_sessions_once(mixed, grouping, sessions):
    answer = ask(mixed, "usage", "--by", grouping, env={"TZ": "UTC"})
    assert answer["totals"]["lower_bound_reasons"] == [
        {"reason": "usage_not_final", "text": NOT_FINAL, "sessions": 2}
    ]
    assert [reasons(row).get("usage_not_final", 0) for row in answer["rows"]] == sessions


@pytest.mark.parametrize(
    "command",
    [
        "usage",
        "usage --by tool",
        "advise",
        "",
        "export --all --format md",
        "export --all --format md --share",
        "export --all --format html",
        "export --all --format html --share",
    ],
)
def test_a_total_has_the_mark_and_one_note(mixed, command):
    shown = words(mixed, *command.split())
    assert "$3.90+" in shown
    assert shown.count(f"{NOT_FINAL} (2 sessions)") == 1


@pytest.mark.parametrize(
    "command",
    [
        "show long",
        "show long --cost",
        "export long --format md --share",
        "export long --format html",
    ],
)
def test_a_session_has_the_mark_and_says_why(mixed, command):
    shown = words(mixed, *command.split())
    assert "$0.60+" in shown
    assert NOT_FINAL in shown


@pytest.mark.parametrize("command", ["usage", "sessions", "advise", "", "export --format md"])
def test_a_complete_total_has_no_mark_and_no_note(mixed, command):
    shown = words(mixed, *command.split(), "--project", "shop")
    assert "$3.00" in shown
    assert "+" not in shown
    assert "lower bound" not in shown


def test_the_overview_explains_a_mark_that_only_its_total_has(quick):
    old = placeholders("old", time.time() - 30 * DAY).reply(input=100_000, output=0)
    new = Story("new", live=False, at=time.time() - DAY).prompt().reply(input=100_000, output=0)
    imported(quick, old, new)
    shown = words(quick)
    assert "TOTAL $0.60+" in shown
    assert f"{NOT_FINAL} (1 session)" in shown


def test_an_import_marks_its_closing_total(mixed):
    assert "$3.90+" in words(mixed, "import")


def test_documents_and_tables_carry_it(mixed):
    expected = [{"usage_not_final": 1}, {"usage_not_final": 1}, {}]
    assert list(map(reasons, ask(mixed, "sessions")["sessions"])) == expected
    shared = json.loads(mixed.run("export", "--all", "--share").stdout)["sessions"]
    assert list(map(reasons, shared)) == expected
    for question in (ask(mixed, "advise"), ask(mixed, "plugins"), ask(mixed)["week"]):
        assert reasons(question) == {"usage_not_final": 2}

    def cells(*command):
        rows = csv.DictReader(mixed.run(*command).stdout.splitlines())
        return [(row["lower_bound"], row["lower_bound_reasons"]) for row in rows]

    by_project = cells("usage", "--by", "project", "--csv")
    assert by_project == [("False", ""), ("True", "usage_not_final:2")]
    for flags in ([], ["--share"]):
        exported = cells("export", "--all", "--format", "csv", *flags)
        assert exported == [("True", "usage_not_final")] * 2 + [("False", "")]


def test_a_receiver_is_told_how_many_sessions_are_lower_bounds(mixed):
    printed = mixed.run("team", "push", "--otlp", "http://127.0.0.1:1", "--dry-run").stdout
    *_, sums = (each for each in map(json.loads, printed.splitlines()) if "points" in each)
    assert {
        (point["series"]["name"], point["series"]["attributes"].get("ctx_stats.reason")): value
        for point in sums["points"]
        if "lower_bound" in point["series"]["name"] and (value := point["value"])
    } == {
        ("ctx_stats.lower_bound.sessions", None): 2,
        ("ctx_stats.lower_bound.reasons", "usage_not_final"): 2,
    }


def test_a_headline_sets_no_cost_against_requests_that_have_no_price(quick):
    story = Story("mostly", live=False).prompt().reply().reply()
    story.model = "house-model"
    for _ in range(50):
        story.reply()
    imported(quick, story)

    assert re.match(r"\$0\.0009\+ \D+ 2 priced \D+ 50 ", words(quick, "usage"))
    assert re.search(r"\$0\.0009\+ \D+ priced \D+ 52 ", words(quick, "show", "mostly"))
    for command in ("usage", "sessions", "show mostly"):
        assert "<$" not in words(quick, *command.split())
    assert reasons(ask(quick, "usage")["totals"]) == {"unpriced": 1}


@pytest.mark.parametrize(
    ("dollars", "shown"),
    [(1234.5, "$1,234.50+"), (0.00045, "$0.00045+"), (0.001, "$0.001+"), (0, "$0.00+")],
)
def test_the_mark_never_follows_an_upper_bound(dollars, shown):
    assert marked_money(dollars, True) == shown


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """Two requests of $0.00045, and $0.13 for a search that only the client's total holds."""
    home = QuickHome(tmp_path_factory.mktemp("searched"))
    total = {"inputTokens": 40_200, "outputTokens": 20, "webSearchRequests": 1, "costUSD": 0.1309}
    story = Story("web", live=False, at=time.time() - 3600).prompt().search().reply()
    imported(home, story.client_total(sonnet=total))
    return home


def test_what_was_billed_outside_the_transcript_has_a_row_and_is_no_request(searched):
    answer = ask(searched, "usage", "--by", "agent")
    names = ("requests", "input", "cost_usd", "unlogged_usd", "unlogged_tokens", "lower_bound")
    assert [[row[name] for name in names] for row in (answer["totals"], *answer["rows"])] == [
        [2, 40_200, 0.1309, 0.13, 40_000, False],
        [0, 40_000, 0.13, 0.13, 40_000, False],
        [2, 200, 0.0009, None, 0, False],
    ]
    assert answer["rows"][0]["key"] == "claude-code/unlogged"
    [exported] = csv.DictReader(
        searched.run("export", "--all", "--format", "csv", "--share").stdout.splitlines()
    )
    assert float(exported["unlogged_usd"]) == 0.13


@pytest.mark.parametrize(
    "command",
    ["usage", "", "show web", "export --all --format html", "export web --format md --share"],
)
def test_a_total_names_its_unlogged_part(searched, command):
    assert re.search(rf"\$0\.13 [a-z ]*{UNLOGGED}", words(searched, *command.split()))


def test_the_unlogged_part_is_not_taken_for_output(searched):
    shown = words(searched, "show", "web", "--cost")
    assert "output <$0.01" in shown
    assert f"{UNLOGGED} $0.13 99%" in shown


@pytest.mark.parametrize("flags", [[], ["--share"]])
def test_exported_events_add_up_and_carry_the_mark(searched, mixed, flags):
    def events(home):
        return json.loads(home.run("export", "--all", "--events", *flags).stdout)["events"]

    assert sum(row["cost_usd"] or 0 for row in events(searched)) == pytest.approx(0.1309)
    marks = {row["session_id"]: row["lower_bound"] for row in events(mixed)}
    assert list(marks.values()) == [True, True, False]


def test_a_session_that_kept_no_log_makes_the_total_a_lower_bound(quick):
    imported(quick, Story(live=False).prompt().reply(input=100_000, output=0))
    unkept = Story("unkept").wait(DAY).prompt().reply().end()
    unkept.logs = {"": []}
    unkept.spool(quick)

    answer = ask(quick, "usage")
    assert (answer["totals"]["cost_usd"], reasons(answer["totals"])) == (0.3, {"no_log": 1})
    assert [row["cost_usd"] for row in answer["rows"]] == [0.3, None]
    assert words(quick, "usage").startswith("$0.30+")
    assert "unknown" in words(quick, "sessions")

"""Each filter of each command is applied or refused, whatever goes with it."""

import shlex
import time

import pytest
from ctxstats.cli.parser import FILTERS
from interface.declarations import parsers
from recording import QuickHome, ask, imported
from status import told_of_limit
from story import Story

DAY = 86_400
MATCHING_NOTHING = {
    "--since": "2049-01-01",
    "--until": "2021-01-01",
    "--project": "nowhere",
    "--file": "nothing.py",
}

# Every way to run a command that takes a filter. Its answer must change with each of them.
APPLIES = {
    "ctx-stats": ["", "--json"],
    "sessions": ["", "--json"],
    "show": ["", "--json", "--all", "--cost", "--lost"],
    "explain": ["api_cost_usd", "api_cost_usd --json"],
    "search": ["cart", "cart --json", "cart --kind prompt"],
    "read": ["", "--json", "--full"],
    "usage": ["", "--json", "--csv", "--by tool", "--by tool --csv", "--by session --json"],
    "plugins": ["", "--json"],
    "limits": ["", "--json"],
    "export": ["", "--all", "--all --events", "--all --share", "--all --format md"],
    "compare": ["", "--handoff --json", "--model sonnet"],
    "whatif": ["", "--json", "--cache 1h --json"],
    "advise": ["", "--json", "--plugin recipes --json"],
    "runtime plan": ["", "--json"],
    "runtime handoff": ["", "--json"],
    "eval judge": ["--dry-run", "--all --dry-run"],
    "team push": ["--dry-run"],
}
REFUSES = {
    "read": ["one", "one --json"],
    "show": ["one", "one --json", "one --cost"],
    "explain": ["api_cost_usd one"],
    "export": ["one", "one two"],
    "advise": ["--from shared.json --plugin recipes"],
    "runtime plan": ["one"],
    "runtime handoff": ["one"],
    "eval judge": ["one --dry-run"],
}
# These need a server or a terminal, and their own tests filter them.
TESTED_ELSEWHERE = {"team usage", "team signals", "team compare", "watch"}
# Here --project is no filter: it names what is to be changed.
NAMES_A_TARGET = {
    *("install", "uninstall", "store forget", "fix apply", "fix undo"),
    *(f"{part} {a}" for part in ("runtime", "guard") for a in ("enable", "disable", "status")),
    *(f"runtime memory {action}" for action in ("list", "add", "forget")),
}
LIMITED = {
    "sessions": "sessions",
    "search cart": "hits",
    "usage": "rows",
    "usage --by tool": "rows",
    "plugins": "plugins",
    "limits": "windows",
    "advise": "advice",
    "whatif": "scenarios",
    "explain cache_write_tokens": "evidence",
}

OPTIONS = {name: set(parser._option_string_actions) for name, parser in parsers()}


def runs(table):
    return [
        (f"{command} {words}".removeprefix("ctx-stats"), option)
        for command, modes in table.items()
        for words in modes
        for option in sorted(OPTIONS[command] & MATCHING_NOTHING.keys())
    ]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    home = QuickHome(tmp_path_factory.mktemp("shop"))
    stories = [Story(name, at=time.time() - days * DAY) for name, days in (("one", 3), ("two", 2))]
    for story in stories:
        story.prompt("Fix the cart").offer("mcp__a__find", "mcp__b__find").read("cart.py")
        story.call("mcp__a__find", {}, "found").call("mcp__b__find", {}, "found")
        story.bash("npm ci", "added a package\n" * 9_000)
        for _ in range(4):
            story.bash("make", "error: no rule\n" * 3_000, exit_code=2)
        for _ in range(12):
            story.reply(cache_write=150_000)
        told_of_limit(home, story.id, 40, story.now + 3600, time.time() - story.now)
    imported(home, *stories)
    ask(home, "sessions")
    return home


def test_an_answer_that_the_filters_emptied_names_a_next_step(shop):
    assert "ctx-stats sessions" in shop.run("usage", "--since", "2049-01-01").stdout


def test_every_command_that_takes_a_filter_is_listed_here():
    filtered = {name for name, options in OPTIONS.items() if options.intersection(FILTERS)}
    assert filtered == APPLIES.keys() | TESTED_ELSEWHERE | NAMES_A_TARGET
    limited = {name for name, options in OPTIONS.items() if "--limit" in options}
    assert limited == {words.split()[0] for words in LIMITED} | {"team usage"}


def test_every_command_that_takes_a_session_and_a_period_refuses_them_together():
    both = {
        name
        for name, parser in parsers()
        if "--since" in OPTIONS[name] and any(a.metavar == "SESSION" for a in parser._actions)
    }
    assert both == REFUSES.keys() - {"advise"}


@pytest.mark.parametrize(("line", "option"), runs(APPLIES))
def test_a_filter_changes_the_answer(shop, line, option):
    words = shlex.split(line)
    whole = shop.run(*words).stdout
    filtered = shop.run(*words, option, MATCHING_NOTHING[option], check=False)
    assert filtered.returncode == 0 or "ctx-stats sessions" in filtered.stderr
    assert filtered.stdout != whole


@pytest.mark.parametrize(("line", "option"), runs(REFUSES))
def test_a_filter_that_cannot_be_applied_is_refused(shop, line, option):
    done = shop.run(*shlex.split(line), option, MATCHING_NOTHING[option], check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert option in done.stderr or "filters" in done.stderr


@pytest.mark.parametrize(("line", "key"), LIMITED.items())
def test_a_limit_holds_in_json_too(shop, line, key):
    assert len(shop.json(*line.split())[key]) > 1
    assert len(shop.json(*line.split(), "--limit", 1)[key]) == 1


def test_a_limit_keeps_the_latest_days_and_the_whole_total(shop):
    whole, limited = shop.json("usage"), shop.json("usage", "--limit", 1)
    assert (limited["rows"], limited["totals"]) == (whole["rows"][-1:], whole["totals"])
    header, *_, last = shop.run("usage", "--csv").stdout.splitlines()
    assert shop.run("usage", "--csv", "-n", 1).stdout.splitlines() == [header, last]


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("usage --project shop --project blog", "--project"),
        ("sessions --since 1d --since 2d", "--since"),
        ("store forget --project shop --project blog", "--project"),
        ("store forget one --project ''", "--project"),
        ("search cart --file ''", "--file"),
        ("advise --plugin recipes --limit 1", "--limit"),
    ],
)
def test_a_filter_that_would_be_dropped_is_refused(shop, line, option):
    done = shop.run(*shlex.split(line), check=False)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert option in done.stderr


def test_with_an_empty_store_the_filters_are_not_blamed(quick):
    assert "Nothing is recorded yet" in quick.run("usage", "--since", "7d").stdout

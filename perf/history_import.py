"""The first import of 500 MB and the questions after it, beside a report of ccusage.

`import` fills an empty store with the daemon running, in turn with `ccusage claude daily --offline
--json`: the median of 3, with the logs in the page cache. Questions are the median of 7, and the
slowest form of `usage` counts. Searches are for an error, an identifier, two common words, and
words that are nowhere. The run fails unless our token totals, ccusage's and the generator's are
equal.
"""

import json
import subprocess
from contextlib import contextmanager
from functools import partial
from statistics import median

from ctxstats.queries.spending import GROUPINGS
from harness import TOKENS, Figure, check_totals, interleaved, run_ms
from history import generated
from rig.packages import NODE, Package

MEGABYTES = 500
IMPORT_ROUNDS, QUESTION_ROUNDS = 3, 7
CCUSAGE = Package("ccusage", "20.0.24")
REPORT = (CCUSAGE.bin / "ccusage", "claude", "daily", "--offline", "--json")
THEIR_TOKENS = ("inputTokens", "outputTokens", "cacheCreationTokens", "cacheReadTokens")
SEARCHES = {
    "an error": "KeyError",
    "an identifier": "session_state",
    "common words": "test failed",
    "words that are nowhere": "quixotic zebra",
}


def measure(wheel):
    NODE.install()
    CCUSAGE.install()
    with generated(MEGABYTES) as (logs, totals), home_with(wheel, logs) as home:
        check_ccusage(home, totals)
        yield first_import(wheel, home, logs, totals)
        home.run("import", timeout=900)
        check_totals(home, totals)
        yield from usage(home)
        yield from search(home)
        home.run("daemon", "stop")
        stored = sum(file.stat().st_size for file in home.paths.state.rglob("*") if file.is_file())
    beside = f"{stored / 1e6:.0f} MB for {totals['bytes'] / 1e6:.0f} MB"
    yield Figure("store over logs", 100 * stored / totals["bytes"], "%", 40, beside)


@contextmanager
def home_with(wheel, logs):
    with wheel.home() as home:
        home.env["CLAUDE_CONFIG_DIR"] = str(logs)
        home.run("daemon", "start")
        yield home


def check_ccusage(home, expected):
    theirs = json.loads(subprocess.check_output(REPORT, env=home.env))["totals"]
    counted = [theirs[name] for name in THEIR_TOKENS]
    assert counted == [expected[name] for name in TOKENS], f"ccusage counts {counted}"


def first_import(wheel, home, logs, totals):
    def import_ms():
        with home_with(wheel, logs) as new:
            return run_ms(new, wheel.command, "import")

    ours, theirs = map(median, interleaved(IMPORT_ROUNDS, import_ms, lambda: run_ms(home, *REPORT)))
    beside = (
        f"{ours / 1000:.1f} s against {theirs / 1000:.2f} s, for {totals['bytes'] / 1e6:.0f} MB, "
        f"{totals['sessions']:,} sessions and {totals['tool_calls']:,} calls"
    )
    return Figure("first import over a ccusage report", ours / theirs, "×", 12, beside)


def usage(home):
    arms = [partial(run_ms, home, home.command, "usage", "--by", by, "--json") for by in GROUPINGS]
    arms += [partial(run_ms, home, home.command, "usage"), partial(run_ms, home, *REPORT)]
    *in_json, on_screen, theirs = map(median, interleaved(QUESTION_ROUNDS, *arms))
    slowest, by = max(zip(in_json, GROUPINGS, strict=True))
    for what, ms in ((f"usage --by {by} --json, the slowest", slowest), ("usage", on_screen)):
        yield Figure(what, ms / theirs, "×", 0.25, f"{ms:.0f} ms against ccusage's {theirs:.0f} ms")


def search(home):
    show = partial(run_ms, home, home.command, "show", latest(home), "--json")
    arms = [partial(run_ms, home, home.command, "search", q, "--json") for q in SEARCHES.values()]
    shown, *searched = map(median, interleaved(QUESTION_ROUNDS, show, *arms))
    for what, ms in zip(SEARCHES, searched, strict=True):
        yield Figure(f"search for {what}", ms / shown, "×", 2, f"{ms:.0f} ms; show {shown:.0f} ms")


def latest(home):
    return home.json("sessions")["sessions"][0]["id"]

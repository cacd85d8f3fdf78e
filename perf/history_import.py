"""The first import of a history, later questions and the store, beside ccusage and agentsview.

The logs are those in CTX_PERF_LOGS, or else 500 MB of generated ones, and are in the page cache.
Each import fills a new store, with no daemon of either tool: the median of 5, in turn. Questions
are the median of 11, with both daemons running. For each search, the quicker of agentsview's two
kinds counts. The run fails unless our tokens equal ccusage's, after `--totals` and in the end.

agentsview has a server that looks for prices, so all runs in a network namespace.
"""

import json
import subprocess
import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import median

if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "tests/support"))

from harness import TOKENS, Figure, Wheel, interleaved, run_ms
from history import peers
from history.peers import AGENTSVIEW, REPORT, home_with
from rig import network

IMPORT_ROUNDS, QUESTION_ROUNDS = 5, 11
THEIR_TOKENS = ("inputTokens", "outputTokens", "cacheCreationTokens", "cacheReadTokens")
THEIR_USAGE = (AGENTSVIEW, "usage", "daily", "--all", "--offline")
SEARCHES = {
    "a rare word": "timeout",
    "common words": "test failed",
    "words that are nowhere": "quixotic zebra",
}


def measure(wheel):
    peers.install()
    if not network.can_isolate():
        print("  skipped: no network namespace can be made here")
        return
    with peers.chosen_logs(500) as logs:
        command = [
            sys.executable,
            network.__file__,
            sys.executable,
            __file__,
            *astuple(wheel),
            logs,
        ]
        for line in subprocess.check_output(command).splitlines():
            yield Figure(*json.loads(line))


def figures(wheel, logs):
    size = size_of(logs / "projects")
    with home_with(wheel, logs, daemon=False) as home:
        theirs = json.loads(subprocess.check_output(REPORT, env=home.env))["totals"]
        for stage in (["--totals"], []):
            home.run("import", *stage, timeout=900)
            ours = home.json("usage")["totals"]
            assert [ours[n] for n in TOKENS] == [theirs[n] for n in THEIR_TOKENS], (ours, theirs)
        yield from imports(wheel, logs, f"for {size / 1e6:.0f} MB")
        home.run("daemon", "start")
        with peers.agentsview_serving(home):
            yield from questions(home)
        home.run("daemon", "stop")
        stored, their_size = size_of(home.paths.state), size_of(home.path / ".agentsview")
    megabytes = f"{stored / 1e6:.1f} MB"
    yield Figure("the store over the logs", 100 * stored / size, "%", 20, megabytes)
    beside = f"{megabytes} against {their_size / 1e6:.1f} MB"
    yield Figure("the store over agentsview's", stored / their_size, "×", 0.5, beside)


def imports(wheel, logs, amount):
    def from_empty(*commands):
        with home_with(wheel, logs, daemon=False) as home:
            home.env["AGENTSVIEW_NO_DAEMON"] = "1"
            return sum(run_ms(home, *command) for command in commands)

    ours = wheel.command
    arms = (
        partial(from_empty, (ours, "import", "--totals"), (ours, "usage", "--json")),
        partial(from_empty, REPORT),
        partial(from_empty, (ours, "import")),
        partial(from_empty, (AGENTSVIEW, "sync")),
    )
    totals, report, whole, sync = map(median, interleaved(IMPORT_ROUNDS, *arms))
    yield ratio("exact totals over a ccusage report", totals, report, 3, amount)
    yield ratio("the whole import over agentsview's sync", whole, sync, 0.5, amount)


def questions(home):
    for form in (["--json"], []):
        suffix = " as JSON" if form else " as a screen"
        arms = ((home.command, "usage"), THEIR_USAGE, (*THEIR_USAGE, "--no-sync"))
        yield beside_the_quickest(home, f"a later usage{suffix}", arms, form)
        for what, words in SEARCHES.items():
            theirs = (AGENTSVIEW, "session", "search", words)
            arms = ((home.command, "search", words), theirs, (*theirs, "--fts"))
            yield beside_the_quickest(home, f"a search for {what}{suffix}", arms, form)


def beside_the_quickest(home, what, commands, options):
    arms = (partial(run_ms, home, *command, *options) for command in commands)
    ours, *theirs = map(median, interleaved(QUESTION_ROUNDS, *arms))
    slowest = f"its slower way takes {max(theirs):,.0f} ms"
    return ratio(f"{what}, over agentsview's", ours, min(theirs), 0.333, slowest)


def ratio(what, ours, theirs, at_most, more):
    return Figure(
        what, ours / theirs, "×", at_most, f"{ours:,.0f} ms against {theirs:,.0f}; {more}"
    )


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


if __name__ == "__main__":
    *installed, folder = map(Path, sys.argv[1:])
    for figure in figures(Wheel(*installed), folder):
        print(json.dumps(astuple(figure)))

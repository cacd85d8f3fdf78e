"""Each question through each interface, on the logs in CTX_PERF_LOGS or 100 MB of generated ones.

The daemon runs, and a question about one session asks about that with the most calls. Each figure
is the median of 3, after a first that warms up. A web view is timed without a browser: for that,
see web_latency.py. Whatever replays the history gets longer.
"""

import time
from functools import partial
from statistics import median

import anyio
from event_to_watch import read_until, watching
from harness import Figure, interleaved, milliseconds, run_ms
from history import peers
from mcp import Client, StdioServerParameters
from web_app import serving

ROUNDS = 3
QUESTION_MS, REPLAY_MS = 1_000, 3_000
COMMANDS = (
    *("--json", "sessions", "usage", "usage --by part", "usage --by tool", "usage --by branch"),
    *("search timeout", "search quixotic", "plugins", "limits", "projects", "prices"),
    *("show {id}", "show {id} --cost", "show {id} --lost", "show {id} --at 5", "read {id}"),
    *("read {id} --full", "explain cache_breaks {id}", "export {id} --format html"),
    *("export --since 2020-01-01 --format md", "export --since 2020-01-01 --format csv"),
    *("compare --date 2026-01-25", "store prune --dry-run --max-megabytes 1", "fix list"),
)
REPLAYS = ("whatif", "whatif --compact-at 150k", "advise")
TOOLS = {
    "list_sessions": {"project": "all"},
    "usage_totals": {"project": "all"},
    "search_history": {"project": "all", "text": "timeout"},
    "session_report": {"session": "{id}"},
    "signal_evidence": {"session": "{id}", "signal": "cache_breaks"},
    "usage_limits": {},
}
VIEWS = (
    *("", "spend?since=all", "sessions", "plugins?since=all", "parts/hits?q=timeout", "whatif"),
    *("session/{id}", "details/{id}", "parts/history"),
)


def measure(wheel):
    with peers.chosen_logs(100) as logs, peers.home_with(wheel, logs) as home:
        home.run("import", timeout=900)
        longest = max(home.json("sessions")["sessions"], key=lambda each: each["tool_calls"])
        for interface in (commands, tools, watch, views):
            for what, ms, at_most in interface(home, longest["id"]):
                yield Figure(what, ms, " ms", at_most, interface.__name__)


def typical(arm):
    return median(interleaved(ROUNDS, arm)[0])


def commands(home, session):
    for command in (*COMMANDS, *REPLAYS):
        ms = typical(partial(run_ms, home, home.command, *command.format(id=session).split()))
        yield command, ms, REPLAY_MS if command in REPLAYS else QUESTION_MS


def tools(home, session):
    async def timed():
        server = StdioServerParameters(command=str(home.command), args=["mcp"], env=home.env)
        figures = []
        async with Client(server) as client:
            for tool, given in TOOLS.items():
                arguments, times = {k: v.format(id=session) for k, v in given.items()}, []
                for _ in range(ROUNDS + 1):
                    began = time.perf_counter()
                    result = await client.call_tool(tool, arguments)
                    times.append((time.perf_counter() - began) * 1000)
                    assert not result.is_error, result
                figures.append((tool, median(times[1:]), QUESTION_MS))
        return figures

    return anyio.run(timed)


def watch(home, _):
    def first_screen():
        with watching(home) as terminal:
            read_until(terminal, "No session")

    yield "its first screen", typical(partial(milliseconds, first_screen)), QUESTION_MS


def views(home, session):
    def get(address):
        assert app.get(address)[0] == 200, address

    with serving(home) as app:
        for view in VIEWS:
            ms = typical(partial(milliseconds, partial(get, view.format(id=session))))
            yield f"/{view}", ms, QUESTION_MS

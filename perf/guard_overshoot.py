"""How many requests the real client makes past the guard's cap, for each running agent.

The model answers at once, so the client's log lags by several requests. The request that crosses
the cap counts as past it. Each run starts with no guard's server, and every other run has a busy
process on each core. The figure is the worst run.
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from guarding import REQUEST_USD, RUNAWAY_AGENTS, loop, replace_server, requests_past, runaway
from harness import Figure
from real_sessions import USAGE
from rig import Model, Tokens, step, wait_until

RUNS = 6
_QUIET_SECONDS = 4
# Costly, but too small to set off a compaction.
_COSTLY, _COSTLY_USD = Tokens(input=1_000, output=40_000), 0.603


def measure(wheel):
    for what, run in (
        ("a loop with three subagents, in `claude -p`", _in_a_script),
        ("the same in a terminal", _in_a_terminal),
        ("cheap requests, then only costly ones", _after_a_jump),
    ):
        past = []
        for number in range(RUNS):
            with wheel.home() as home, _busy_cores(os.cpu_count() * (number % 2)):
                past.append(run(home, number))
        assert min(past) > 0, "the cap was not reached"
        yield Figure(what, max(past), " requests an agent", 2, f"each run: {past}")


def _enable(home, cap):
    home.run("guard", "enable", "--max-cost", cap)
    replace_server(home)
    return cap


def _in_a_script(home, number):
    cap, model = _enable(home, 0.1 + 0.05 * number), runaway()
    home.claude(model, "Work")
    return requests_past(model, cap) / RUNAWAY_AGENTS


def _in_a_terminal(home, number):
    cap, model = _enable(home, 0.1 + 0.05 * number), runaway()
    with home.claude_in_terminal(model, "--allowedTools", "Bash Agent") as terminal:
        terminal.submit("Work")
        terminal.sees("guard allow")
        assert wait_until(lambda: time.monotonic() - model.requests[-1].at > _QUIET_SECONDS, 60)
    return requests_past(model, cap) / RUNAWAY_AGENTS


def _after_a_jump(home, number):
    cap, cheap = _enable(home, 1 + 4 * number), 10
    costly = [step(*each.blocks, usage=_COSTLY) for each in loop()]
    model = Model([*loop(cheap), *costly], usage=USAGE)
    home.claude(model, "Work")
    return len(model.requests) - cheap - int((cap - cheap * REQUEST_USD) / _COSTLY_USD)


@contextmanager
def _busy_cores(count):
    with ExitStack() as stack:
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        yield

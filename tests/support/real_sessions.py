"""What the tests and benchmarks that run the real client have in common."""

import json
import re
import shutil
import sys

from rig import FULL_CONTEXT, Model, Tokens, say, step, tool, wait_until

# $0.0078 a request, at Sonnet 4.5's list prices.
USAGE = Tokens(input=100, output=50, cache_read=10_000, cache_write=1_000)
# On a busy machine the client would send its first request before a server has started.
WAIT_FOR_SERVERS = {"CLAUDE_CODE_MCP_STARTUP_WAIT_MS": 60_000, "MCP_TIMEOUT": 60_000}

_SESSION = "11111111-2222-4333-8444-555555555555"
_NEW_EACH_RUN = re.compile(r"toolu_\w+|\ba[0-9a-f]{16}\b|duration_ms: \d+")


def bash(command, **options):
    return step(tool("Bash", command=command), **options)


def subagent(prompt):
    return step(tool("Agent", description="Help", prompt=prompt, run_in_background=False))


def with_loaded_coin(side):
    """The command `ctx-stats`, with a trial's coin that lands as it is told."""
    program = (
        "import secrets, sys; from ctxstats.cli.main import main; "
        "secrets.choice = lambda _: sys.argv[1]; sys.exit(main(sys.argv[2:]))"
    )
    return [sys.executable, "-c", program, side]


def readings(home, *session):
    """`show --json` in brief: a ratio as its two parts, and a latency as its count."""
    done = home.run("show", *session, "--json", check=False)
    if done.returncode:
        return {}
    shown = json.loads(done.stdout)
    return shown["session"] | {name: _brief(each) for name, each in shown["signals"].items()}


def _brief(reading):
    value = reading["value"]
    if isinstance(value, dict) and "n" in value:
        return {"n": value["n"]}
    if isinstance(value, float) and reading["denominator"]:
        return reading["numerator"], reading["denominator"]
    return round(value, 6) if isinstance(value, float) else value


def settled(home, expected, *session):
    """The readings that `expected` names, once they equal it or the time is up.

    The client's hooks and its transcript both lag behind its requests.
    """
    latest = {}

    def as_expected():
        found = readings(home, *session)
        latest.update({name: found.get(name, "absent") for name in expected})
        return latest == expected

    wait_until(as_expected)
    return latest


def requests_without_and_with_us(home):
    """All that the model is sent in one session, run before `install` and again after it."""
    without = requests_of_a_fixed_session(home)
    # Both runs have one session id, so the daemon must never see the first.
    shutil.rmtree(home.path / ".claude/projects")
    home.run("install")
    return without, requests_of_a_fixed_session(home)


def requests_of_a_fixed_session(home):
    script = [bash("echo hi"), bash("exit 3"), subagent("Count"), bash("true", usage=FULL_CONTEXT)]
    model = Model(script, subagents={"Count": [bash("echo 3"), step(say("3"))]}, usage=USAGE)
    home.claude(model, "Say hello", "--session-id", _SESSION)
    return [_NEW_EACH_RUN.sub("", json.dumps(each.body, indent=1)) for each in model.requests]

"""How long each interface takes to start, beside an earlier commit's in the same run.

BASE in the environment names that commit. The default is the last release. The target allows 5%
for noise.
"""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from harness import Figure, Session, Wheel, interleaved, milliseconds
from installing import CHECKOUT, Environment

LAST_RELEASE = "6620137"
CALLS, ROUNDS = 20, 21
REPORT = {"plugin": "mine", "type": "search", "results": 3}
# A command, and its standard input. The servers end when that closes.
COMMANDS = {
    "--version": "",
    "--help": "",
    "statusline": "{}",
    "emit": json.dumps(REPORT),
    "": "",
    "show": "",
    "show --json": "",
    "sessions --json": "",
    "usage --json": "",
    "search order --json": "",
    "daemon status": "",
    "runtime serve": "",
    "mcp": "",
}


def measure(wheel):
    base = os.environ.get("BASE", LAST_RELEASE)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        wheels = (install_commit(base, Path(folder)), wheel)
        homes = [stack.enter_context(each.recording_home()) for each in wheels]
        for home in homes:
            session = Session(home)
            session.fast_forward(CALLS)
            home.env["CLAUDE_CODE_SESSION_ID"] = session.id
        timers = {f"ctx-stats {words}": partial(command_ms, words) for words in COMMANDS}
        for what, timer in (timers | {"the daemon's start": daemon_start_ms}).items():
            then, now = map(median, interleaved(ROUNDS, *(partial(timer, h) for h in homes)))
            yield Figure(what, now / then, "×", 1.05, f"{now:.0f} ms against {then:.0f} at {base}")


def check_out(commit, folder):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder


def install_commit(commit, folder):
    source = check_out(commit, folder / "source")
    environment = Environment(folder / "environment")
    environment.install("--compile-bytecode", source)
    return Wheel(environment.command, environment.python)


def command_ms(words, home):
    return milliseconds(lambda: home.run(*words.split(), input=COMMANDS[words]))


def daemon_start_ms(home):
    home.run("daemon", "stop")
    return milliseconds(lambda: home.run("daemon", "start"))

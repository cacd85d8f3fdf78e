"""Kills `install`, `uninstall` and install.sh: the settings stay whole, and a rerun repairs."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

from harness import Figure
from installing import copy_source, lighten
from rig import Home, index_env

SETTINGS = (
    '{\n  "env": {"KEY": "dummy"},\n  "statusLine": {"type": "command", "command": "date"}\n}\n'
)
CLIENT_STATE = '{\n  "numStartups": 3\n}\n'
INSTALL = ("install", "--statusline", "--mcp")
SCRIPT_KILLS = 6
# Random moments would seldom fall between two writes, so this dies before the Nth change to a file.
DYING = """
import os, sys
from ctxstats.cli.main import main
left = int(sys.argv[1])
def count(event, args):
    global left
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "subprocess.Popen"):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
sys.exit(main(sys.argv[2:]))
"""


def measure(wheel):
    with wheel.home() as home:
        original = _furnish(home)
        home.run(*INSTALL)
        installed = _texts(home)
        home.run("uninstall")
        for words, before, after in (
            (INSTALL, original, installed),
            (("uninstall",), installed, original),
        ):
            faults = 0
            for step in count():
                home.run(*(("uninstall",) if words == INSTALL else INSTALL))
                dying = [wheel.python, "-c", DYING, str(step), *words]
                done = subprocess.run(dying, env=home.env, cwd=home.project, capture_output=True)
                if done.returncode != -signal.SIGKILL:
                    break
                whole = all(text in (before[f], after[f]) for f, text in _texts(home).items())
                home.run(*words)
                faults += not whole or _texts(home) != after or bool(_drafts(home))
            beside = f"killed before each of its {step} steps, and run again"
            yield Figure(f"{words[0]}, failures", faults + bool(done.returncode), "", 0, beside)
    yield _kill_install_sh()


def _kill_install_sh():
    dice, faults = random.Random(11), 0
    with Home() as home:
        _furnish(home)
        home.command = home.path / ".local/bin/ctx-stats"
        script = lighten(copy_source(home.path / "checkout")) / "install.sh"
        env = home.env | index_env() | {"PYTHON": sys.executable}
        options = {"env": env, "stdout": subprocess.DEVNULL, "start_new_session": True}
        began = time.monotonic()
        subprocess.run([script], check=True, **options)
        seconds, installed = time.monotonic() - began, _texts(home)
        python = home.path / ".local/share/ctx-stats-env/current/bin/python"
        subprocess.run(["uv", "pip", "install", "-q", "-p", python, "clickhouse-driver"], **options)
        for _ in range(SCRIPT_KILLS):
            with subprocess.Popen([script], **options) as upgrade:
                with suppress(subprocess.TimeoutExpired):
                    upgrade.wait(dice.uniform(0, seconds))
                with suppress(ProcessLookupError):
                    os.killpg(upgrade.pid, signal.SIGKILL)
            faults += _texts(home) != installed or bool(
                home.run("sessions", check=False).returncode
            )
        subprocess.run([script], check=True, **options)
        environments = list(home.path.glob(".local/share/ctx-stats-env/env-*"))
        faults += len(environments) != 1 or not home.json("doctor", check=False)["ok"]
        faults += bool(subprocess.run([python, "-c", "import clickhouse_driver"]).returncode)
    beside = f"{SCRIPT_KILLS} upgrades killed at random moments; the next ends, and keeps an extra"
    return Figure("install.sh, failures", faults, "", 0, beside)


def _furnish(home):
    (home.path / ".claude").mkdir()
    (home.path / ".claude/settings.json").write_text(SETTINGS)
    (home.path / ".claude.json").write_text(CLIENT_STATE)
    return _texts(home)


def _texts(home):
    names = (".claude/settings.json", ".claude.json")
    return {name: (home.path / name).read_text() for name in names}


def _drafts(home):
    return [*home.path.glob(".*-draft"), *home.path.glob(".claude/.*-draft")]

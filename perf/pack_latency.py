"""A prompt's wait for its pack, through the installed hook, in a project of 5,000 real files.

`git grep` for the task's longer words is the peer: an agent's usual first step. It ranks nothing.

The figure is the median of 9 prompts, each in a new session and a second after its start. A prompt
that comes at once, as in `claude -p`, competes with the check of the index.
"""

import json
import re
import shutil
import subprocess
import time
import uuid
from statistics import median

from ctxstats.hooks.install.script_files import runtime_hook_command
from harness import Figure, interleaved, milliseconds
from index_build import fill_project

_ROUNDS = 9
_TYPING_SECONDS = 1
"""The check of the index that a start begins is over by then. A `claude -p` competes with it."""
_TASKS = {
    "one line": "A redirect drops the Authorization header when the host stays the same",
    "a long issue": " ".join(subprocess.__doc__.split() + shutil.copytree.__doc__.split()),
}


def measure(wheel):
    with wheel.home() as home:
        fill_project(home.project)
        for words in (["init", "--quiet"], ["add", "--all"]):
            subprocess.run(["git", *words], cwd=home.project, env=home.env, check=True)
        home.run("runtime", "enable", "packs")

        start = milliseconds(lambda: _fire(home, "SessionStart", "cold"))
        prompt = _TASKS["one line"]
        cold = milliseconds(lambda: _fire(home, "UserPromptSubmit", "cold", prompt=prompt))
        beside = f"it gets no pack; starting the index took the session's start {start:.0f} ms"
        yield Figure("a prompt during the first index", cold, " ms", 1_000, beside)

        best = home.json("pack", _TASKS["one line"], timeout=300)["files"][0]["path"]
        trace = f'Traceback (most recent call last):\n  File "{best}", line 30, in run\nKeyError'
        for name, task in (_TASKS | {"a stack trace": trace}).items():
            ours, grep = interleaved(
                _ROUNDS, lambda task=task: _pack_ms(home, task), lambda task=task: _grep(home, task)
            )
            beside = (
                f"the slowest of {_ROUNDS}: {max(ours):.0f} ms; git grep: {median(grep):.0f} ms"
            )
            yield Figure(f"pack for {name}", median(ours), " ms", 300, beside)


def _fire(home, event, session, **fields):
    payload = {"hook_event_name": event, "session_id": session, "cwd": str(home.project)}
    command = ["/bin/sh", "-c", runtime_hook_command(home.paths, event)]
    env = home.env | {"CLAUDE_PROJECT_DIR": str(home.project)}
    return subprocess.check_output(command, input=json.dumps(payload | fields).encode(), env=env)


def _pack_ms(home, task):
    printed, session = [], str(uuid.uuid4())
    _fire(home, "SessionStart", session)
    time.sleep(_TYPING_SECONDS)
    took = milliseconds(
        lambda: printed.append(_fire(home, "UserPromptSubmit", session, prompt=task))
    )
    assert b"<ctx-stats-pack" in printed[0], f"no pack after {took:.0f} ms for: {task[:40]}"
    return took


def _grep(home, task):
    patterns = [f"-e{word}" for word in list(dict.fromkeys(re.findall(r"\w{6,}", task)))[:5]]
    options = {"cwd": home.project, "env": home.env, "capture_output": True, "check": True}
    return milliseconds(lambda: subprocess.run(["git", "grep", "-il", *patterns], **options))

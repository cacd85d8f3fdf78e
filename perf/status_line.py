"""The status line over 100 MB of history, beside a bare start of Python and ccusage's.

The figure is the median of 40 refreshes, in turn with `python -c pass` and with `ccusage statusline
--offline`, whose cache is on. Each refresh has a new usage limit to spool.
"""

import json
import subprocess
import time
from functools import partial
from itertools import count
from statistics import median

from harness import Figure, Session, interleaved, milliseconds
from history import generated
from history.peers import CCUSAGE
from rig.packages import NODE

MEGABYTES, CALLS, ROUNDS = 100, 200, 40


def measure(wheel):
    NODE.install()
    CCUSAGE.install()
    with generated(MEGABYTES) as (logs, _), wheel.home() as home:
        home.run("install", "--statusline")
        home.run("import", logs, timeout=900)
        session = Session(home)
        session.fast_forward(CALLS)
        settings = json.loads((home.path / ".claude/settings.json").read_text())
        home.env["CLAUDE_CONFIG_DIR"] = f"{home.path / '.claude'},{logs}"
        run = partial(refresh_ms, home, inputs(home, session))
        arms = (
            partial(run, "", wheel.python, "-c", "pass"),
            partial(run, "61%", "/bin/sh", "-c", settings["statusLine"]["command"]),
            partial(run, "61%", wheel.command, "statusline"),
            # With its own cache on, as it is by default.
            partial(run, "Sonnet", CCUSAGE.bin / "ccusage", "statusline", "--offline"),
        )
        bare, installed, command, theirs = map(median, interleaved(ROUNDS, *arms))
    for what, ms in (("as installed", installed), ("ctx-stats statusline", command)):
        yield Figure(f"{what}, over a bare start", ms / bare, "×", 3, f"{ms:.1f} ms; {bare:.1f} ms")
        yield Figure(f"{what}, over ccusage's", ms / theirs, "×", 1, f"ccusage {theirs:.1f} ms")


def inputs(home, session):
    """Yield inputs, each with a new share of the limit so that every refresh has to spool."""
    now = int(time.time())
    for number in count():
        window = {"used_percentage": number / 10, "resets_at": now + 7200}
        yield {
            "session_id": session.id,
            "transcript_path": str(home.path / f".claude/projects/project/{session.id}.jsonl"),
            "cwd": str(home.project),
            "model": {"id": "claude-sonnet-4-5", "display_name": "Sonnet 4.5"},
            "workspace": {"current_dir": str(home.project), "project_dir": str(home.project)},
            "cost": {"total_cost_usd": 2.67},
            "context_window": {
                "total_input_tokens": 122_000,
                "context_window_size": 200_000,
                "used_percentage": 61,
            },
            "prompt_cache": {"expires_at": now + 300},
            "rate_limits": {"five_hour": window},
        }


def refresh_ms(home, inputs, expected, *command):
    options = {"input": json.dumps(next(inputs)).encode(), "env": home.env, "cwd": home.project}
    printed = []
    ms = milliseconds(lambda: printed.append(subprocess.check_output(command, **options)))
    assert expected.encode() in printed[0], printed
    # The daemon takes the reading meanwhile, and so does not slow whichever comes next.
    time.sleep(0.05)
    return ms

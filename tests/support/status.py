"""What Claude Code gives its status line."""

import json
import subprocess
import time

from recording import drop


def status(session="s1", percent=None, resets_at=None, **fields):
    window = {"used_percentage": percent, "resets_at": resets_at or int(time.time()) + 7200}
    limits = {} if percent is None else {"rate_limits": {"five_hour": window}}
    context = {"context_window_size": 200_000, "used_percentage": 61}
    common = {"session_id": session, "context_window": context, "cost": {"total_cost_usd": 1.5}}
    return common | limits | fields


def told_of_limit(home, session, percent, resets_at, age=0, window="five_hour"):
    """As the status line spooled it `age` seconds ago."""
    limits = {window: {"used_percentage": percent, "resets_at": resets_at}}
    drop(home, {"ctx_stats_status": {"session_id": session, "rate_limits": limits}}, age)


def refresh(home, command, given):
    """Run a status line as the client does. Returns what it printed."""
    data = given if isinstance(given, bytes) else json.dumps(given).encode()
    env = home.env | {"NO_COLOR": "1"}
    done = subprocess.run(["/bin/sh", "-c", command], input=data, capture_output=True, env=env)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()

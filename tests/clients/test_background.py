"""The real Claude Code's background tasks, slash commands and renames."""

import json
import re

import pytest
from real_sessions import bash, settled
from rig import Model, claude, step, tool

pytestmark = pytest.mark.clients


@pytest.mark.parametrize("hooked", [False, True])
def test_each_background_task_gets_its_real_outcome(quick, hooked):
    def stop_the_last(body):
        return step(tool("TaskStop", task_id=re.findall(r"ID: (\w+)", json.dumps(body))[-1]))

    script = [
        step(tool("Bash", command="exit 1", run_in_background=True)),
        step(tool("Bash", command="echo slow; sleep 3; exit 2", timeout=1000)),
        step(tool("Bash", command="sleep 60", run_in_background=True)),
        stop_the_last,
        step(tool("Monitor", command="exit 3", description="Watch", timeout_ms=60_000)),
        bash("true"),
    ]
    # With the hook and no transcript, or with the transcript and no hook.
    options = ["--no-session-persistence"] if hooked else []
    if hooked:
        quick.run("install")
    quick.claude(Model(script), "Go", *options, allow=f"{claude.ALLOWED_TOOLS} Monitor TaskStop")
    quick.run("import", check=False)

    expected = {"derived.tool_error_rate": (3, 6)}
    assert settled(quick, expected) == expected


def test_a_slash_commands_task_is_the_title_until_the_last_rename(quick):
    quick.run("install")
    (quick.project / ".claude/commands").mkdir(parents=True)
    (quick.project / ".claude/commands/fix.md").write_text("Fix this: $ARGUMENTS")
    session = quick.claude(Model(), "/fix the zebra total")["session_id"]

    expected = {"title": "/fix the zebra total", "requests": 1}
    assert settled(quick, expected) == expected
    assert [hit["kind"] for hit in quick.json("search", "zebra")["hits"]] == ["prompt"]

    for name in ("Cart", "Tax", "Cart"):
        quick.claude(Model(), f"/rename {name}", "--resume", session)
        assert settled(quick, {"title": name}) == {"title": name}
